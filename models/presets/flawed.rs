//! The real core with one assumption broken from outside, to show that each check can fail.

use super::{THREE, established, fire, is_sync, leave_behind};
use crate::models::Budget::Most;
use crate::models::Property::{
    Agreement, AllAckBeforeCommit, CommittedStays, LogMatching, MeetsGuards, NoSplitVote, Recovers,
    SingleLeader, SiteDurable,
};
use crate::models::{Act, Bounds, Flaw, Properties, Scope, Watchdog};
use crate::protocol::{Index, Message, Term, Timer};

pub fn all() -> Vec<Scope> {
    vec![lying_disk(), forgotten_term(), forgotten_vote(), forged_ack(), wrong_site(), lost_timer()]
}

fn lying_disk() -> Scope {
    let summary = "Flaw: b1's disk reports flushes that it has not done. Only a1 and b1 are in sync, and a1 has died just after sending an entry.";
    let (mut scope, [a1, b1, c1]) = established("lying-disk", summary, THREE);
    scope.opening.extend(leave_behind(c1, &[a1, b1]));
    scope.opening.extend([Act::Propose(a1), Act::Settle(vec![a1])]);
    Scope {
        bounds: Bounds { terms: Term(2), crashes: Most(1), ..Bounds::default() },
        dead: vec![a1],
        flaw: Some(Flaw::LyingDisk(vec![b1])),
        breaks: Properties::of(&[AllAckBeforeCommit, Agreement, CommittedStays]),
        ..scope
    }
}

fn forgotten_term() -> Scope {
    let summary = "Flaw: c1 restarts with its term forgotten. It has just helped to elect b1 in term 2, unknown to a1, and has none of b1's entries yet.";
    let (mut scope, [_, b1, c1]) = established("forgotten-term", summary, THREE);
    scope.opening.extend([b1, c1].map(|node| fire(node, Timer::NoSequencer)));
    scope.opening.extend([Act::SettleWithout(vec![b1, c1], is_sync), Act::Lose]);
    Scope {
        bounds: Bounds {
            terms: Term(2),
            entries: 1,
            rosters: 1,
            crashes: Most(1),
            ..Bounds::default()
        },
        flaw: Some(Flaw::ForgottenTerm(vec![c1])),
        breaks: Properties::of(&[SingleLeader, NoSplitVote, LogMatching]),
        ..scope
    }
}

fn forgotten_vote() -> Scope {
    let summary = "Flaw: c1 restarts with its term forgotten, just after it voted for b1 in term 2. The proof's guards show that at the restart, before any harm is done.";
    let (name, summary) = ("forgotten-vote".into(), summary.into());
    Scope { name, summary, breaks: MeetsGuards.into(), ..forgotten_term() }
}

fn forged_ack() -> Scope {
    let summary = "Flaw: the processor b1 is handed an Ack for entry 1:2 that c1 never sent.";
    let (mut scope, [_, b1, c1]) = established("forged-ack", summary, THREE);
    scope.opening.push(Act::Lose);
    let message = Message::Ack { term: Term(1), index: Index(2), aside: false };
    Scope {
        bounds: Bounds { entries: 1, ..Bounds::default() },
        flaw: Some(Flaw::Forged { from: c1, to: b1, message }),
        breaks: AllAckBeforeCommit.into(),
        ..scope
    }
}

fn wrong_site() -> Scope {
    let summary = "Flaw: the nodes are told that a2 is in site b, and it is in site a.";
    let (mut scope, [_, _, a2]) = established("wrong-site", summary, ["a1", "b1", "a2"]);
    scope.opening.push(Act::Lose);
    let timers = vec![Watchdog::Silence];
    Scope {
        bounds: Bounds { rosters: 1, heartbeats: Most(1), timers, ..Bounds::default() },
        flaw: Some(Flaw::WrongSite(a2, "b".into())),
        breaks: SiteDurable.into(),
        ..scope
    }
}

fn lost_timer() -> Scope {
    let summary =
        "Flaw: the timer that ends a failed round never fires. The sequencer of three is dead.";
    let (mut scope, [a1, _, _]) = established("lost-timer", summary, THREE);
    scope.opening.push(Act::Lose);
    Scope {
        bounds: Bounds { terms: Term(2), ..Bounds::default() },
        dead: vec![a1],
        flaw: Some(Flaw::LostTimer(Timer::Retry)),
        breaks: Recovers.into(),
        ..scope
    }
}
