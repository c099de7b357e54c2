//! Scopes in which nodes read, at any moment, while the roles, the voters or the disks change.

use super::{FOUR, THREE, established, fire, leave_behind};
use crate::models::Budget::Most;
use crate::models::Property::{
    CommandCommits, FreshReads, ReadAnswered, SecondTermCommits, VoterLeaves, WaiverCommits,
};
use crate::models::{Act, Bounds, Choosing, Flaw, Properties, Property, Scope};
use crate::protocol::{Input, Order, Term, Timer};

pub fn quick() -> Vec<Scope> {
    vec![commit(), failover("sequencer", 0), failover("processor", 1), voters(), waiver(), disks()]
}

fn reading(more: &[Property]) -> Properties {
    [FreshReads, ReadAnswered].iter().chain(more).copied().collect()
}

fn commit() -> Scope {
    let summary = "The sequencer of three reads twice, while the processor commits an entry.";
    let (mut scope, [a1, ..]) = established("read-commit", summary, THREE);
    scope.opening.push(Act::Lose);
    let bounds = Bounds { entries: 1, ..Bounds::default() };
    Scope { bounds, readers: vec![a1, a1], expects: reading(&[CommandCommits]), ..scope }
}

/// A read changes no node, so a second reader would only multiply the states.
fn failover(role: &str, reader: usize) -> Scope {
    let summary = format!(
        "The {role} of three reads, while an entry is on its way and term 2 may depose it unawares."
    );
    let (mut scope, nodes @ [a1, ..]) = established(&format!("read-{role}"), &summary, THREE);
    scope.opening.extend([Act::Lose, Act::Propose(a1)]);
    let bounds =
        Bounds { endorse: Choosing::Agreed, echoes: false, terms: Term(2), ..Bounds::default() };
    let expects = reading(&[CommandCommits, SecondTermCommits]);
    Scope { bounds, readers: vec![nodes[reader]], expects, ..scope }
}

fn voters() -> Scope {
    let summary = "A replica of four reads, while the sequencer removes it and another replica, in either order.";
    let (mut scope, [a1, a2, b1, _]) = established("read-voters", summary, FOUR);
    scope.settings.min_sites = 1;
    scope.opening.push(Act::Lose);
    scope.orders.extend([a2, b1].map(|node| (a1, Input::Order(Order::Remove(node)))));
    let bounds = Bounds { entries: 1, rosters: 2, ..Bounds::default() };
    Scope { bounds, readers: vec![b1], expects: reading(&[VoterLeaves]), ..scope }
}

fn waiver() -> Scope {
    let summary = "The processor of three, alone in its site, reads while the other two waive the site clause and go on without it.";
    let (mut scope, [a1, _, b1]) = established("read-waiver", summary, ["a1", "a2", "b1"]);
    scope.opening.extend([Act::Lose, Act::Give(a1, Input::Order(Order::Waive))]);
    scope.opening.push(fire(a1, Timer::Silence(b1)));
    let bounds = Bounds { entries: 1, rosters: 1, heartbeats: Most(1), ..Bounds::default() };
    Scope { bounds, readers: vec![b1], expects: reading(&[WaiverCommits]), ..scope }
}

fn disks() -> Scope {
    let summary = "A replica of three that is out of sync reads, while an entry commits and the other replica's disk may be emptied, damaged or put back in time.";
    let (mut scope, [a1, b1, c1]) = established("read-disks", summary, THREE);
    scope.opening.extend([fire(a1, Timer::Silence(c1)), fire(a1, Timer::Heartbeat)]);
    scope.opening.extend([Act::Settle(vec![a1, b1, c1]), Act::Lose]);
    (scope.wiped, scope.damaged, scope.rolled_back) = (vec![b1], vec![b1], vec![b1]);
    let bounds = Bounds { entries: 1, ..Bounds::default() };
    Scope { bounds, readers: vec![c1], expects: reading(&[CommandCommits]), ..scope }
}

pub fn flawed() -> Scope {
    let summary = "Flaw: b1's disk reports flushes that it has not done. Only a1 and b1 are in sync, and c1 reads.";
    let (mut scope, [a1, b1, c1]) = established("stale-read", summary, THREE);
    scope.opening.extend(leave_behind(c1, &[a1, b1, c1]));
    Scope {
        bounds: Bounds { entries: 1, crashes: Most(1), ..Bounds::default() },
        readers: vec![c1],
        flaw: Some(Flaw::LyingDisk(vec![b1])),
        breaks: FreshReads.into(),
        ..scope
    }
}
