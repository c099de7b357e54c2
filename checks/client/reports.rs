//! What is made of the nodes' statuses, in states that real nodes pass through too briefly to catch.

use std::sync::Arc;

use diarchy::client::{Hindrance, Report};
use diarchy::protocol::{Incarnation, Index, Member, NodeSet, Roster, Term, Txid};
use diarchy::service::{Busy, NodeStatus, View};

use crate::nodes::{NODES, contact, view};

/// Three healthy nodes in three sites, changed by `change`. The first two hold the roles.
fn report(change: impl FnOnce(&mut Vec<NodeStatus>)) -> Report {
    let (all, incarnation) = (NodeSet::from_iter(NODES), Incarnation(1));
    let members = NODES.map(contact).map(|(id, name, address)| {
        let site = name.clone();
        Member { id, name, site, address, standby: false, incarnation: Some(incarnation) }
    });
    let founding = Roster::founding(members.into(), 2, "n1".into());
    let roster = Arc::new(Roster { in_sync: all, processor: NODES[1], ..founding.clone() });
    let status = |id| NodeStatus {
        id,
        incarnation,
        view: view((Term(2), Index(5)), NODES[0], NODES[1]),
        roster: Arc::clone(&roster),
        min_sites: 2,
        last: Txid { term: Term(2), index: Index(9) },
        flushed: Index(9),
        commit: Index(9),
        applied: Index(9),
        faults: 0,
        round: None,
        in_touch: all,
        linked: all.without(id),
        mismatched: NodeSet::EMPTY,
        repairing: false,
        flush_overdue: false,
        busy: None,
        sessions: 0,
        stage: Default::default(),
        dropped: Vec::new(),
    };
    let mut statuses = NODES.map(status).into();
    change(&mut statuses);
    Report::new(&founding.into(), statuses)
}

#[test]
fn a_replaced_disk_is_named_and_makes_no_majority() {
    let report = report(|nodes| {
        nodes.remove(0);
        nodes.iter_mut().for_each(|node| node.view = View::default());
        nodes[1].incarnation = Incarnation(2);
    });
    assert_eq!(report.replaced(), NodeSet::of(NODES[2]));
    let missing = NodeSet::of(NODES[0]).with(NODES[2]);
    assert_eq!(report.hindrance(), Some(Hindrance::TooFewVoters { missing }));
    assert_eq!(report.survivable_failures(), None);
}

#[test]
fn a_deposed_sequencer_is_not_believed() {
    let report = report(|nodes| {
        nodes.pop();
        nodes[1].view = view((Term(3), Index(10)), NODES[2], NODES[1]);
    });
    assert_eq!((report.sequencer(), report.hindrance()), (None, Some(Hindrance::NoSequencer)));
}

#[test]
fn a_sequencer_is_not_enough() {
    let awaiting = |place: usize| Some(Hindrance::Awaiting(NodeSet::of(NODES[place])));
    assert_eq!(report(|nodes| nodes[1].view.current = false).hindrance(), awaiting(1));
    assert_eq!(report(|nodes| nodes[2].flush_overdue = true).hindrance(), awaiting(2));
    let busy = |why| report(|nodes| nodes[0].busy = Some(why)).hindrance();
    assert_eq!(busy(Busy::NoSpace), Some(Hindrance::Busy(Busy::NoSpace)));
    assert_eq!(busy(Busy::Overloaded), None);
}

#[test]
fn a_replica_whose_ack_lingers_is_not_blamed_once_all_has_committed() {
    let unheard = |commit| {
        let in_touch = NodeSet::from_iter(NODES).without(NODES[2]);
        report(|nodes| (nodes[0].in_touch, nodes[0].commit) = (in_touch, Index(commit))).hindrance()
    };
    assert_eq!(unheard(9), None);
    assert_eq!(unheard(8), Some(Hindrance::Awaiting(NodeSet::of(NODES[2]))));
}
