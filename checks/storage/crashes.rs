//! Recovery from a failure at any point gives the state before the step in hand, or after it.

use diarchy::{
    simulation::SimDisk,
    storage::{Disk, Recovered},
};
use proptest::{collection::vec, prelude::*};

use crate::{
    model::{Model, Step, step},
    samples::{named, recover, seeded},
};

#[derive(Clone, Copy, Debug)]
enum Fault {
    StopAfter(u64),
    Write,
    Flush,
    Full(u64),
}

/// How a run ends: with a power cut of this seed, or with only the process dying.
type Ending = Option<u64>;

#[derive(Clone, Debug)]
struct Run {
    sound: Vec<Step>,
    fault: Fault,
    doomed: Vec<Step>,
    ending: Ending,
    /// Recoveries that are themselves cut short.
    relapses: Vec<(u64, Ending)>,
}

fn run() -> impl Strategy<Value = Run> {
    let fault = prop_oneof![
        6 => (0..30u64).prop_map(Fault::StopAfter),
        1 => Just(Fault::Write),
        2 => Just(Fault::Flush),
        1 => (0..9000u64).prop_map(Fault::Full),
    ];
    let ending = || prop::option::weighted(0.7, any::<u64>());
    let relapses = vec((0..14u64, ending()), 0..3);
    (vec(step(), 0..15), fault, vec(step(), 1..12), ending(), relapses).prop_map(
        |(sound, fault, doomed, ending, relapses)| Run { sound, fault, doomed, ending, relapses },
    )
}

fn end(disk: &SimDisk, ending: Ending) {
    disk.set_capacity(None);
    match ending {
        Some(seed) => disk.crash(seed),
        None => disk.heal(),
    }
}

/// Takes steps until one fails, and gives the states that recovery may then find.
fn take_until_failure(model: &Model, steps: &[Step], mut node: Recovered<SimDisk>) -> Vec<Model> {
    let mut model = model.clone();
    for step in steps {
        let before = model.clone();
        if model.take(step, &mut node).is_err() {
            return vec![before, model];
        }
    }
    vec![model]
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_failure_anywhere_loses_nothing_that_was_flushed(runs in vec(run(), 1..5), seed: u64) {
        let disk = SimDisk::new(seed);
        let (mut model, mut node) = (Model::new(), recover(&disk).unwrap());
        for run in runs {
            for step in &run.sound {
                model.take(step, &mut node).unwrap();
                prop_assert!(model.is_loaded_by(&mut node));
            }
            match run.fault {
                Fault::StopAfter(changes) => disk.fail_after(changes),
                Fault::Write => disk.fail_next_write(),
                Fault::Flush => disk.fail_next_flush(),
                Fault::Full(bytes) => disk.set_capacity(Some(bytes)),
            }
            let allowed = take_until_failure(&model, &run.doomed, node);
            end(&disk, run.ending);
            for (changes, ending) in run.relapses {
                disk.fail_after(changes);
                drop(recover(&disk));
                end(&disk, ending);
            }

            node = recover(&disk).unwrap();
            model = allowed
                .into_iter()
                .find(|model| model.is_recovered_as(&mut node))
                .expect("neither the state before the failed step, nor the one after");

            let copy = disk.fork();
            copy.crash(seed);
            let mut again = recover(&copy).unwrap();
            prop_assert!(model.is_recovered_as(&mut again), "recovery used what was not flushed");
            prop_assert_eq!(again.notices, []);
            if let [.., _, newest] = &named(&copy, ".log")[..] {
                copy.remove(newest).unwrap();
                prop_assert!(recover(&copy).is_err(), "the loss of the newest segment went unseen");
            }
        }
    }
}

#[test]
fn a_crash_while_the_journal_is_first_made_leaves_a_new_node() {
    for (changes, seed) in itertools::iproduct!(0..25, 0..10) {
        let disk = SimDisk::new(seed);
        disk.fail_after(changes);
        drop(recover(&disk));
        disk.crash(seed);
        let mut node = recover(&disk).unwrap();
        assert!(Model::new().is_recovered_as(&mut node));
        assert_eq!(node.notices, []);
    }
}
