//! Each reduction reaches the same combinations of node states, and the same verdicts, as none.

use diarchy::models::{self, Control, Property, Reductions, Scope, Verdict};
use diarchy::protocol::NodeId;

const FOLD: Reductions = Reductions { fold: true, ..Reductions::NONE };
const FORGET: Reductions = Reductions { forget: true, ..FOLD };
const HASTEN: Reductions = Reductions { hasten: true, ..FOLD };
const COVER: Reductions = Reductions { cover: true, ..FOLD };

fn scope(name: &str, dead: &[u8], bounds: &str) -> Scope {
    let mut scope = models::scope(name).unwrap();
    scope.dead.extend(dead.iter().copied().map(NodeId::new));
    bounds.split(' ').for_each(|bound| scope.bounds.set(bound).unwrap());
    scope
}

/// `saving` are the reductions that must have something to do in this scope.
fn compare(scope: &Scope, found: Property, saving: &[Reductions]) {
    let census = |reductions| Scope { reductions, ..scope.clone() }.census().unwrap();
    let (plain, folded) = (census(Reductions::NONE), census(FOLD));
    assert!(plain.found.contains(found), "{:?}", plain.found);
    assert!(folded.states < plain.states);
    for reductions in [FOLD, FORGET, HASTEN, COVER, Reductions::ALL] {
        let reduced = census(reductions);
        println!("{reductions:?}: {} states for {}", reduced.states, plain.states);
        assert_eq!(reduced.found, plain.found, "{reductions:?}");
        let sizes = (reduced.clusters.len(), plain.clusters.len());
        assert!(reduced.clusters == plain.clusters, "{reductions:?}: {sizes:?}");
        assert!(reduced.states < folded.states || !saving.contains(&reductions), "{reductions:?}");
    }
}

#[test]
fn in_a_failover_with_crashes() {
    compare(
        &scope("failover", &[2], "entries=0"),
        Property::SecondTermCommits,
        &[FORGET, HASTEN, COVER],
    );
}

#[test]
fn in_an_election_among_three() {
    let scope = scope("failover", &[], "entries=0 crashes=0 echoes=no");
    compare(&scope, Property::SecondTermCommits, &[FORGET, COVER]);
}

#[test]
fn over_three_terms() {
    let scope = scope("failover", &[0], "entries=0 terms=3 crashes=0 echoes=no");
    compare(&scope, Property::SecondTermCommits, &[FORGET, COVER]);
}

#[test]
fn with_resends_and_snapshots() {
    let scope = scope("snapshot", &[1], "crashes=1 heartbeats=3");
    compare(&scope, Property::SnapshotRestored, &[]);
}

/// The witness makes a step of a message that `forget` takes to give none, as a bug would.
#[test]
fn a_stale_message_that_turns_out_to_matter_is_not_forgotten() {
    let scope = models::scope("stale-ack").unwrap();
    assert!(scope.reductions.forget);
    let scope = Scope { expects: Property::StaleAckArrives.into(), ..scope };
    assert!(!scope.census().unwrap().found.contains(Property::StaleAckArrives));
    assert_eq!(scope.model().unwrap().check(&Control::default()).verdict, Verdict::Holds);
}

#[test]
fn in_bursts() {
    compare(&scope("bursts", &[], "crashes=0 bursts=1 echoes=no"), Property::CommandCommits, &[]);
}

#[test]
fn when_a_node_goes_back_in_time() {
    compare(&scope("forgotten-term", &[1], "entries=0"), Property::SingleLeader, &[]);
}
