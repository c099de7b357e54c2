//! Quick scopes in which something from an earlier term or roster meets a later one.

use super::{FOUR, THREE, crashing, elect, established, failing_over, fire, is_sync, leave_behind};
use crate::models::Budget::{Any, Most};
use crate::models::Property::{
    CommandCommits, EndorsedAfterChanges, LogCut, OldEntryAcknowledged, RelayEndorsed,
    RivalChanges, RosterGrows, SecondTermCommits, SnapshotCrossesTerm, SnapshotOutrun,
    SnapshotRestored, StaleAckArrives, VoterLeaves, WaiverCommits, WaiverEnds,
};
use crate::models::{Act, Bounds, Choosing, Properties, Scope, Watchdog};
use crate::protocol::{Credential, Index, Input, NodeId, Order, Term, Timer, Txid};

pub fn all() -> Vec<Scope> {
    vec![
        old_entry(),
        rival_changes(),
        two_changes(),
        snapshot_election(),
        late_snapshot(),
        stale_ack(),
        waiver_end(),
        relayed(),
    ]
}

fn remove(node: NodeId) -> Input {
    Input::Order(Order::Remove(node))
}

/// Up to this term, with one candidate in each, and no crash.
fn agreed(terms: u64) -> Bounds {
    Bounds { terms: Term(terms), endorse: Choosing::Agreed, echoes: false, ..Bounds::default() }
}

/// Raft's figure 8.
fn old_entry() -> Scope {
    let summary = "The sequencers of terms 1 and 2 each hold an entry that no other has; terms 3 and 4 follow, and entries are resent one at a time.";
    let (mut scope, [a1, b1, c1]) = established("old-entry", summary, THREE);
    scope.settings.limits.batch = 1;
    scope.opening.extend([fire(a1, Timer::Silence(b1)), fire(a1, Timer::Heartbeat)]);
    scope.opening.extend([Act::Settle(vec![a1, b1, c1]), Act::Propose(a1), Act::Settle(vec![a1])]);
    scope.opening.extend([b1, c1].map(|node| Act::Endorse(node, b1)));
    scope.opening.extend([Act::SettleWithout(vec![a1, b1, c1], is_sync), Act::Lose]);
    let expects = Properties::of(&[OldEntryAcknowledged, CommandCommits, LogCut]);
    Scope { bounds: agreed(4), expects, ..scope }
}

fn rival_changes() -> Scope {
    let summary = "The sequencer of four has removed a voter, unknown to the rest, who have elected another; that one may remove any voter, and term 3 follows.";
    let (mut scope, nodes @ [a1, a2, b1, b2]) = established("rival-changes", summary, FOUR);
    scope.opening.extend([Act::Give(a1, remove(b2)), Act::Settle(vec![a1]), Act::Lose]);
    scope.opening.extend([a2, b1, b2].map(|node| Act::Endorse(node, a2)));
    scope.opening.push(Act::SettleWithout(nodes.into(), is_sync));
    scope.orders.extend([a1, b1, b2].map(|node| (a2, remove(node))));
    Scope { bounds: agreed(3), expects: Properties::of(&[RivalChanges, VoterLeaves]), ..scope }
}

fn two_changes() -> Scope {
    let summary = "Three of five have elected the sequencer of term 2, and the other two may yet endorse anyone, while it removes any two voters.";
    let nodes = ["a1", "a2", "a3", "a4", "a5"];
    let (mut scope, [a1, a2, a3, a4, a5]) = established("two-changes", summary, nodes);
    scope.opening.push(Act::Lose);
    scope.opening.extend(elect(a1, &[a1, a2, a3]));
    scope.orders.extend([a2, a3, a4, a5].map(|node| (a1, remove(node))));
    let bounds = Bounds { rosters: 2, overlap: Any, endorse: Choosing::Anyone, ..crashing(2) };
    Scope { bounds, expects: Properties::of(&[EndorsedAfterChanges, VoterLeaves]), ..scope }
}

fn snapshot_election() -> Scope {
    let summary = "One of three is behind, and is offered a snapshot, while term 2 is elected and any node may compact its log.";
    let (mut scope, [a1, b1, c1]) = established("snapshot-election", summary, THREE);
    scope.opening.extend(leave_behind(c1, &[a1, b1]));
    let bounds = Bounds { heartbeats: Most(1), resends: Most(1), snapshots: true, ..agreed(2) };
    Scope { bounds, expects: failing_over(&[SnapshotCrossesTerm]), ..scope }
}

fn late_snapshot() -> Scope {
    let summary = "Two entries are on their way to a replica of three, which may fetch a snapshot of either before, between or after them.";
    let (mut scope, [a1, b1, c1]) = established("late-snapshot", summary, THREE);
    scope.opening.extend([Act::Lose, fire(a1, Timer::Silence(c1)), fire(a1, Timer::Heartbeat)]);
    scope.opening.extend([Act::Propose(a1), Act::Settle(vec![b1])]);
    let (heartbeats, resends) = (Most(1), Most(1));
    let bounds = Bounds { heartbeats, resends, snapshots: true, echoes: false, ..crashing(1) };
    let expects = Properties::of(&[SnapshotOutrun, SnapshotRestored]);
    Scope { bounds, dead: vec![b1], expects, ..scope }
}

fn stale_ack() -> Scope {
    let summary = "A replica of three has acknowledged two entries that their sequencer lost in a crash; the Acks may arrive in term 2, while it is taken back in sync.";
    let (mut scope, [a1, b1, c1]) = established("stale-ack", summary, THREE);
    scope.opening.extend([Act::Lose, Act::Propose(a1), Act::Propose(a1), Act::Settle(vec![c1])]);
    scope.opening.extend([a1, b1].map(Act::Crash));
    scope.opening.extend(elect(a1, &[a1, b1]));
    let bounds = Bounds { rosters: 1, heartbeats: Most(1), echoes: true, ..agreed(2) };
    Scope { bounds, expects: Properties::of(&[StaleAckArrives, RosterGrows, LogCut]), ..scope }
}

fn waiver_end() -> Scope {
    let summary = "Two nodes of one site commit under a waiver; the third, elsewhere, comes back, and may fall silent again.";
    let (mut scope, [a1, a2, b1]) = established("waiver-end", summary, ["a1", "a2", "b1"]);
    scope.opening.extend([Act::Lose, Act::Give(a1, Input::Order(Order::Waive))]);
    scope.opening.extend([fire(a1, Timer::Silence(b1)), fire(a1, Timer::Heartbeat)]);
    scope.opening.extend([Act::Settle(vec![a1, a2]), fire(a1, Timer::Penalty(b1))]);
    let timers = vec![Watchdog::Silence];
    let bounds = Bounds {
        entries: 1,
        rosters: 2,
        heartbeats: Most(2),
        timers,
        echoes: false,
        ..crashing(1)
    };
    Scope { bounds, expects: Properties::of(&[WaiverCommits, WaiverEnds]), ..scope }
}

fn relayed() -> Scope {
    let summary = "Three nodes, one of them behind, elect the sequencer of term 2; each may be relayed the credential of any other.";
    let (mut scope, nodes @ [a1, b1, c1]) = established("relayed", summary, THREE);
    scope.opening.extend(leave_behind(c1, &[a1, b1]));
    for from in nodes {
        let txid = Txid { term: Term(1), index: Index(if from == c1 { 1 } else { 2 }) };
        let (round, preferred) = (Term(2), from == a1);
        let credential =
            Credential { round, txid, backed: false, standby: false, faults: 0, preferred };
        let others = nodes.into_iter().filter(|&to| to != from);
        scope.orders.extend(others.map(|to| (to, Input::Relayed(from, credential))));
    }
    Scope {
        bounds: crashing(2),
        expects: Properties::of(&[RelayEndorsed, SecondTermCommits]),
        ..scope
    }
}
