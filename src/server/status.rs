//! Gathers what the node says of itself.

use super::{Driver, World};
use crate::service::{Busy, NodeStatus};

impl<W: World> Driver<W> {
    pub fn status(&self) -> NodeStatus {
        let node = &self.node;
        let mut dropped = self.world.dropped();
        dropped.push(("unreadable".into(), self.peers.unreadable + self.clients.unreadable));
        NodeStatus {
            id: node.id(),
            incarnation: node.incarnation(),
            view: self.view(),
            roster: node.roster().clone(),
            min_sites: node.min_sites(),
            last: node.log().last(),
            flushed: node.flushed(),
            commit: node.commit(),
            applied: node.log().applied(),
            faults: self.faults.count(),
            round: node.round(),
            in_touch: node.in_touch(),
            linked: self.peers.linked,
            mismatched: self.world.mismatched(),
            repairing: node.ballot().lost.is_some() || self.lacks_outputs(),
            flush_overdue: self.flush_overdue || self.folder.is_gone(),
            busy: self.busy().or(self.is_full_of_messages().then_some(Busy::Overloaded)),
            sessions: self.applier.service.sessions(),
            stage: self.stage_status(),
            dropped,
        }
    }
}
