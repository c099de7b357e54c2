//! Quick scopes for changes of members and roles, and for lost data.

use super::{FOUR, THREE, crashing, established, failing_over, fire, leave_behind};
use crate::models::Budget::{Any, Most};
use crate::models::Property::{
    CommandCommits, CopiedFromPeer, DamageRepaired, EntriesResent, HandedOver, RosterShrinks,
    SnapshotRestored, ThirdTermCommits, VoterJoins, VoterLeaves, WaiverCommits,
};
use crate::models::{Act, Bounds, Choosing, Lane, Properties, Scope, Watchdog};
use crate::protocol::{Input, Newcomer, NodeId, Order, Timer};

pub fn all() -> Vec<Scope> {
    vec![
        resize(),
        replace(),
        promote(),
        switchover(),
        stand_aside(),
        canvass(),
        waiver(),
        wiped_disk(),
        damaged_log(),
        snapshot(),
        snapshot_entry(),
        peer_catch_up(),
    ]
}

pub fn resize() -> Scope {
    let summary = "The sequencer of four retires a silent voter, racing the election of term 2.";
    let (mut scope, [a1, _, _, b2]) = established("resize", summary, FOUR);
    scope.opening.extend([fire(a1, Timer::Silence(b2)), fire(a1, Timer::Absence(b2))]);
    let endorse = Choosing::Agreed;
    let bounds = Bounds { rosters: 1, heartbeats: Most(1), echoes: false, endorse, ..crashing(2) };
    Scope { bounds, expects: failing_over(&[VoterLeaves]), ..scope }
}

/// Three nodes, a spare, and the order to put it in place of the third.
fn with_spare(name: &str, summary: &str) -> (Scope, [NodeId; 4], Input) {
    let (mut scope, [a1, b1, c1]) = established(name, summary, THREE);
    scope.spares.push(Lane::new("c2", "c"));
    let (name, site, address) = ("c2".into(), "c".into(), "c2".into());
    let order = Order::Replace(c1, Newcomer { name, site, address, standby: false });
    (scope, [a1, b1, c1, NodeId::new(3)], Input::Order(order))
}

fn replace() -> Scope {
    let summary = "One of three is replaced while it still runs, racing the election of term 2.";
    let (mut scope, [a1, ..], order) = with_spare("replace", summary);
    scope.orders.push((a1, order));
    let bounds = Bounds { rosters: 1, echoes: false, ..crashing(2) };
    Scope { bounds, expects: failing_over(&[VoterLeaves]), ..scope }
}

fn promote() -> Scope {
    let summary =
        "A replacement that has caught up is made the third voter, racing the election of term 2.";
    let (mut scope, [a1, b1, c1, c2], order) = with_spare("promote", summary);
    scope.opening.extend([Act::Give(a1, order), Act::Settle(vec![a1, b1, c2])]);
    let bounds = Bounds { rosters: 1, heartbeats: Most(1), echoes: false, ..crashing(2) };
    Scope { bounds, dead: vec![c1], expects: failing_over(&[VoterJoins]), ..scope }
}

fn switchover() -> Scope {
    let summary = "The sequencer of three hands over, or gives that up, while it takes an entry.";
    let (mut scope, [a1, b1, _]) = established("switchover", summary, THREE);
    scope.orders.push((a1, Input::Order(Order::Switchover(b1))));
    let (endorse, timers) = (Choosing::Told, vec![Watchdog::Handover]);
    let bounds = Bounds { entries: 1, rosters: 1, endorse, timers, ..crashing(2) };
    Scope { bounds, expects: failing_over(&[HandedOver, CommandCommits]), ..scope }
}

fn stand_aside() -> Scope {
    let summary = "The sequencer and the processor of three give up their roles.";
    let (mut scope, [a1, b1, _]) = established("stand-aside", summary, THREE);
    scope.orders.extend([a1, b1].map(|node| (node, Input::StandAside(true))));
    let bounds = Bounds { rosters: 1, endorse: Choosing::Told, ..crashing(2) };
    Scope { bounds, expects: failing_over(&[HandedOver, RosterShrinks]), ..scope }
}

fn canvass() -> Scope {
    let summary = "The sequencer of three is outside the preferred site, and hands over to a node there that finds that it reaches a quorum.";
    let (mut scope, nodes @ [a1, b1, _]) = established("canvass", summary, THREE);
    scope.opening.push(Act::Give(a1, Input::Order(Order::Prefer("b".into()))));
    scope.opening.extend([Act::Settle(nodes.into()), fire(a1, Timer::Steady(b1))]);
    let bounds =
        Bounds { heartbeats: Most(1), endorse: Choosing::Told, echoes: false, ..crashing(2) };
    Scope { bounds, expects: failing_over(&[HandedOver]), ..scope }
}

fn waiver() -> Scope {
    let summary = "The two nodes of one site may waive the site clause while the third, elsewhere, lives on; term 2 follows.";
    let (mut scope, [a1, a2, b1]) = established("waiver", summary, ["a1", "a2", "b1"]);
    scope.orders.extend([a1, a2].map(|node| (node, Input::Order(Order::Waive))));
    scope.orders.push((a1, Input::Timer(Timer::Silence(b1))));
    let bounds =
        Bounds { rosters: 1, heartbeats: Most(1), endorse: Choosing::Anyone, ..crashing(2) };
    Scope { bounds, expects: failing_over(&[WaiverCommits]), ..scope }
}

fn wiped_disk() -> Scope {
    let summary = "Two of three hold a committed entry; one of them may restart with an empty disk around the election of term 2.";
    let (mut scope, [a1, b1, c1]) = established("wiped-disk", summary, THREE);
    scope.opening.extend(leave_behind(c1, &[a1, b1]));
    Scope { bounds: crashing(2), wiped: vec![b1], expects: failing_over(&[]), ..scope }
}

fn damaged_log() -> Scope {
    let summary = "Two of three hold a committed entry; damage may cut the log of one of them around the election of term 2.";
    let (mut scope, [a1, b1, c1]) = established("damaged-log", summary, THREE);
    scope.opening.extend(leave_behind(c1, &[a1, b1]));
    let bounds = Bounds { resends: Any, ..crashing(2) };
    Scope { bounds, damaged: vec![b1], expects: failing_over(&[DamageRepaired]), ..scope }
}

fn snapshot() -> Scope {
    let summary = "One of three is behind, and gets entries read from disk or a snapshot, while any node may compact its log.";
    let (mut scope, [a1, b1, c1]) = established("snapshot", summary, THREE);
    scope.settings.limits.cache = 0;
    scope.opening.extend(leave_behind(c1, &[a1, b1]));
    let bounds =
        Bounds { heartbeats: Any, overlap: Any, resends: Any, snapshots: true, ..crashing(1) };
    Scope { bounds, expects: Properties::of(&[SnapshotRestored, EntriesResent]), ..scope }
}

fn snapshot_entry() -> Scope {
    let scope = snapshot();
    let (heartbeats, resends) = (Most(1), Most(1));
    Scope {
        name: "snapshot-entry".into(),
        summary: "As snapshot, while the sequencer takes an entry.".into(),
        bounds: Bounds {
            entries: 1,
            heartbeats,
            resends,
            echoes: false,
            snapshots: true,
            ..crashing(1)
        },
        expects: scope.expects.with(CommandCommits),
        ..scope
    }
}

fn peer_catch_up() -> Scope {
    let summary = "The sequencer of three is dead; the survivor that is behind may copy the other's log, one entry at a time, and stand.";
    let (mut scope, [a1, b1, c1]) = established("peer-catch-up", summary, THREE);
    scope.settings.limits.batch = 1;
    scope.opening.push(Act::Propose(a1));
    scope.opening.push(Act::Settle(vec![a1, c1]));
    scope.opening.extend(leave_behind(b1, &[a1, c1]));
    let bounds = Bounds { endorse: Choosing::Retried, ..crashing(3) };
    Scope {
        bounds,
        dead: vec![a1],
        expects: failing_over(&[CopiedFromPeer, ThirdTermCommits]),
        ..scope
    }
}
