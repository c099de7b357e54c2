//! Networks that are only partly connected.

use diarchy::protocol::{Order, Term};

use crate::story::{FIVE, MOMENT, ROUND, SITES, Story, T, T0, THREE};

#[test]
fn a_follower_cut_from_the_sequencer_is_dropped_and_deposes_nobody() {
    let mut story = Story::running(SITES);
    story.cut("a1", "b2");
    story.submit("x");

    story.within(T + T / 4, |story| story.committed() == "x");
    story.throughout(T0, |story| story.term() == Term(1) && story.in_sync() == "a1 a2 b1");
}

#[test]
fn a_follower_cut_from_the_processor_costs_no_pause() {
    let mut story = Story::running(SITES);
    story.cut("b1", "a2");
    story.commit("x");
    assert_eq!(story.applied("b1"), "x", "the sequencer told it");
    assert_eq!(story.applied("b2"), "x", "and it told the rest");

    story.throughout(T0, |story| story.term() == Term(1) && story.in_sync() == "a1 a2 b1 b2");
    assert!(story.all_applied("x"));
}

#[test]
fn a_cut_between_sequencer_and_processor_moves_one_role_once() {
    let mut story = Story::running(SITES);
    story.cut("a1", "b1");
    story.submit("x");

    story.within(T + T / 4, |story| story.applied("b2") == "x");
    story.throughout(T0, |story| story.term() == Term(1) && story.processor() == "b2");
    story.heal();
    story.throughout(2 * T, |story| story.processor() == "b2");
    assert_eq!(story.in_sync(), "a1 a2 b1 b2");
}

#[test]
fn a_node_that_missed_several_terms_helps_to_elect_at_once() {
    let mut story = Story::running(THREE);
    story.settings.resizing = false;
    story.isolate("a3");
    for term in 1..4 {
        let sequencer = story.sequencer().to_owned();
        story.crash(&sequencer);
        story.restart(&sequencer);
        story.elect_after(term);
    }
    let winner = story.sequencer().to_owned();
    story.crash(&winner);
    story.heal();

    assert!(story.elect_after(4) < T + ROUND);
    assert_eq!(story.term(), Term(5));
}

const NODES: [&str; 5] = ["a1", "a2", "b1", "b2", "c1"];

/// One of the 1,024 ways to link five nodes: a bit for each pair.
#[derive(Clone, Copy, Debug)]
struct Network(u16);

impl Network {
    fn links(self, one: usize, other: usize) -> bool {
        let (low, high) = (one.min(other), one.max(other));
        low == high || self.0 >> (high * (high - 1) / 2 + low) & 1 == 1
    }

    /// Whether some node has two-way links to a majority, which here always spans two sites.
    fn has_a_hub(self) -> bool {
        (0..5).any(|hub| (0..5).filter(|&peer| self.links(hub, peer)).count() >= 3)
    }

    fn impose(self, story: &mut Story) {
        story.heal();
        for (one, other) in (0..5).flat_map(|one| (0..one).map(move |other| (one, other))) {
            if !self.links(one, other) {
                story.cut(NODES[one], NODES[other]);
            }
        }
    }
}

/// Whether a command that is offered again every round commits within T and ten rounds.
fn recovers(story: &mut Story) -> bool {
    (0..T.div_duration_f32(ROUND).ceil() as u32 + 10).any(|_| {
        if story.has_sequencer() {
            story.submit("again");
        }
        story.comes_to(ROUND, |story| story.committed().ends_with("again"))
    })
}

fn try_every_network(start: &Story) {
    for network in (0..1024).map(Network) {
        let mut story = start.clone();
        network.impose(&mut story);
        assert_eq!(recovers(&mut story), network.has_a_hub(), "{network:?}");
    }
}

#[test]
fn every_network_recovers_if_some_node_reaches_a_quorum() {
    try_every_network(&Story::running(SITES));
}

#[test]
fn every_network_recovers_though_the_nodes_that_reach_a_quorum_are_behind() {
    let mut story = Story::running(SITES);
    // No two logs are equally long, and the networks put the hub in every place among them.
    for (behind, word) in ["c1", "b2", "b1", "a2"].into_iter().zip(["w", "x", "y", "z"]) {
        story.cut("a1", behind);
        story.submit(word);
        story.wait(MOMENT);
    }
    story.crash("a1");
    story.restart("a1");
    try_every_network(&story);
}

#[test]
fn only_the_side_with_a_majority_commits_or_shrinks() {
    let mut story = Story::running(FIVE);
    story.isolate("a1 a2");
    story.submit("minority");
    let removal = Order::Remove(story.id("a5"));
    story.order(removal).unwrap();
    story.elect_after(1);
    story.commit("majority");

    story.within(T0 + T, |story| story.voters() == "a3 a4 a5");
    assert_eq!(story.applied("a1"), "");
    story.heal();
    story.within(3 * T, |story| story.has_sequencer() && story.voters() == FIVE);
    assert!(story.all_applied("majority"));
}
