//! Seeded runs of all the faults together, after which the cluster must become whole again.

use std::ops::Range;

use diarchy::protocol::{Input, Order};

use crate::story::{FIVE, HOP, SITES, Story, T, T0, THREE};

struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % sides
    }
}

fn random_fault(story: &mut Story, cast: &str, dice: &mut Dice) {
    let names: Vec<_> = cast.split(' ').collect();
    let (name, other) = (names[dice.roll(names.len())], names[dice.roll(names.len())]);
    if !story.is_running(name) {
        return story.restart(name);
    }
    let successor = story.id(other);
    match dice.roll(16) {
        0 => story.crash(name),
        1 => story.isolate(name),
        2 => story.cut(name, other),
        3 => story.cut_one_way(name, other),
        4 => story.trap(name, cast, |_| true),
        5 => story.deliver_trapped(),
        6 | 7 => story.heal(),
        8 => story.slow_flushes(name, T / 10 * dice.roll(15) as u32),
        9 => story.release_flushes(cast),
        10 if !story.node(name).is_flushing() => story.compact(name, 0),
        11 => _ = story.give(name, [Input::Order(Order::Switchover(successor))]),
        12 => _ = story.give(name, [Input::StandAside(dice.roll(2) == 0)]),
        _ if story.has_sequencer() => {
            let sequencer = story.sequencer().to_owned();
            _ = story.submit_to(&sequencer, "x y z");
        }
        _ => {}
    }
}

/// A folder goes back to how it was at some earlier moment, or any folder is moved.
fn copy_a_folder(
    story: &mut Story,
    earlier: &mut Story,
    cast: &str,
    goes_back: bool,
    dice: &mut Dice,
) {
    let names: Vec<_> = cast.split(' ').collect();
    match dice.roll(12) {
        0 => *earlier = story.clone(),
        1 if goes_back => story.put_back(names[0], earlier),
        1 => story.put_back(names[dice.roll(names.len())], &story.clone()),
        _ => {}
    }
}

#[test]
fn every_run_of_random_faults_is_safe_and_ends_with_the_cluster_whole() {
    run(0..60, false);
}

#[test]
fn so_is_every_run_in_which_folders_are_moved_or_one_goes_back() {
    run(0..24, true);
}

fn run(seeds: Range<u64>, copies_folders: bool) {
    for seed in seeds {
        let mut dice = Dice(seed);
        let written = [THREE, FIVE, SITES, "a1 a2 a3 b1 b2 b3 c1*"][seed as usize % 4];
        let (mut story, cast) = (Story::running(written), written.replace('*', ""));
        story.settings.recovery_time = 2 * T;
        story.settings.limits.batch = 1 << dice.roll(10);
        story.settings.limits.window = 1 << dice.roll(12);
        story.settings.limits.cache = 1 << dice.roll(12);
        let mut earlier = story.clone();
        for _ in 0..100 {
            if copies_folders {
                copy_a_folder(&mut story, &mut earlier, &cast, seed / 4 % 2 == 0, &mut dice);
            }
            random_fault(&mut story, &cast, &mut dice);
            story.wait(HOP * (1 << dice.roll(11)) / 2);
        }

        story.heal();
        story.release_flushes(&cast);
        for name in cast.split(' ') {
            if !story.is_running(name) {
                story.restart(name);
            }
            story.give(name, [Input::StandAside(false)]).unwrap();
        }
        story.wait(T0);
        assert!(story.is_led() && story.voters() == cast, "seed {seed}");
        story.commit("end");
        assert!(story.all_applied(&story.committed()), "seed {seed}");
    }
}
