//! Quick scopes for the pre-election, the election and replication.

use super::{THREE, cluster, crashing, established, failing_over, five, leave_behind};
use crate::models::Property::{
    CommandCommits, EntryCommits, LogCut, Recovers, RosterGrows, RosterShrinks,
};
use crate::models::Watchdog::{Lag, Penalty, Silence, SlowFlush};
use crate::models::{Bounds, Choosing, Properties, Reductions, Scope};
use crate::{
    models::Budget::{Any, Most},
    protocol::Term,
};

pub fn all() -> Vec<Scope> {
    vec![
        cold_start(),
        failover(),
        roster_change(),
        five_election(),
        slow_disk(),
        bursts(),
        batches(),
        recovers_election(),
        recovers_replication(),
        recovers_failover(),
    ]
}

fn cold_start() -> Scope {
    let summary = "Three nodes in three sites, from empty disks through two terms.";
    let (scope, _) = cluster("cold-start", summary, THREE);
    Scope { bounds: crashing(2), expects: failing_over(&[]), ..scope }
}

fn failover() -> Scope {
    let summary = "Three nodes in term 1 take an entry and elect the sequencer of term 2.";
    let (scope, _) = established("failover", summary, THREE);
    let bounds = Bounds { entries: 1, ..crashing(2) };
    Scope { bounds, expects: failing_over(&[CommandCommits, LogCut]), ..scope }
}

fn roster_change() -> Scope {
    let summary =
        "Three nodes in term 1 take an entry while a replica is dropped for silence or lag.";
    let (scope, _) = established("roster-change", summary, THREE);
    let timers = vec![Silence, Lag];
    let bounds = Bounds { entries: 1, rosters: 1, heartbeats: Any, timers, ..crashing(1) };
    Scope { bounds, expects: Properties::of(&[CommandCommits, RosterShrinks]), ..scope }
}

fn five_election() -> Scope {
    let summary = "Two sites of two and a standby hold the pre-election and election of term 2.";
    let bounds = Bounds { echoes: false, ..crashing(2) };
    Scope { bounds, expects: failing_over(&[]), ..five("five-election", summary) }
}

fn slow_disk() -> Scope {
    let summary =
        "Three nodes in term 1 elect the sequencer of term 2, taking input while they flush.";
    let (scope, _) = established("slow-disk", summary, THREE);
    let bounds = Bounds { overlap: Any, timers: vec![SlowFlush], ..crashing(2) };
    Scope { bounds, expects: failing_over(&[]), ..scope }
}

fn bursts() -> Scope {
    let summary = "Three nodes in term 1 take an entry, with input in bursts of any length. No reduction is used.";
    let (scope, _) = established("bursts", summary, THREE);
    let bounds =
        Bounds { entries: 1, crashes: Most(1), bursts: Any, overlap: Any, ..Bounds::default() };
    Scope { bounds, expects: CommandCommits.into(), reductions: Reductions::NONE, ..scope }
}

fn batches() -> Scope {
    let (bursts_of_two, overlap) = (Most(1), Most(1));
    Scope {
        name: "batches".into(),
        summary:
            "Three nodes in term 1 take two entries, in one batch or two. No reduction is used."
                .into(),
        bounds: Bounds {
            entries: 2,
            bursts: bursts_of_two,
            overlap,
            echoes: false,
            ..Bounds::default()
        },
        ..bursts()
    }
}

fn recovers_election() -> Scope {
    let summary = "The sequencer of three is dead, and one survivor is behind; from every state of their election they recover.";
    let (mut scope, [a1, b1, c1]) = established("recovers-election", summary, THREE);
    scope.opening.extend(leave_behind(b1, &[a1, c1]));
    let bounds = Bounds {
        terms: Term(2),
        crashes: Most(1),
        endorse: Choosing::Retried,
        ..Bounds::default()
    };
    Scope { bounds, dead: vec![a1], expects: failing_over(&[Recovers]), ..scope }
}

fn recovers_replication() -> Scope {
    let summary = "Three nodes in term 1 take a dropped replica back; from every state they recover over any links that leave a quorum.";
    let (mut scope, [a1, b1, c1]) = established("recovers-replication", summary, THREE);
    scope.opening.extend(leave_behind(c1, &[a1, b1]));
    let timers = vec![Penalty];
    let bounds =
        Bounds { rosters: 1, heartbeats: Most(2), resends: Any, timers, ..Bounds::default() };
    Scope { bounds, expects: Properties::of(&[Recovers, EntryCommits, RosterGrows]), ..scope }
}

fn recovers_failover() -> Scope {
    let summary = "Three live nodes, one of them dropped and behind, elect the sequencer of term 2; from every state they recover over any links that leave a quorum.";
    let timers = vec![Penalty];
    Scope {
        name: "recovers-failover".into(),
        summary: summary.into(),
        bounds: Bounds { terms: Term(2), heartbeats: Most(1), timers, ..Bounds::default() },
        expects: failing_over(&[Recovers]),
        ..recovers_replication()
    }
}
