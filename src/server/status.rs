//! Gathers what the node says of itself.

use super::{Driver, World};
use crate::service::{Busy, Condition, NodeStatus, Response};
use crate::wire::LinkId;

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

    pub(super) fn send_details(&mut self, link: LinkId) {
        let mut details = self.world.details(self.clock.now);
        details.version = env!("CARGO_PKG_VERSION").into();
        details.has_space = !self.space.is_short;
        details.conditions.splice(..0, self.conditions());
        details
            .peers
            .splice(..0, self.peers.impostors.iter().map(|id| (id, Condition::impostor())));
        let json = serde_json::to_string(&details).expect("its keys are text");
        self.respond(link, &Response::Details(json));
    }

    /// What is wrong with the node that its [`NodeStatus`] cannot say. Each part gives its own.
    fn conditions(&self) -> impl Iterator<Item = Condition> + use<W> {
        let lacks_outputs = self.lacks_outputs().then(|| {
            let cause = "lacks some of its outputs, and is copying them from the others";
            Condition::new("repairing", cause, "it takes entries again once that is done")
                .uncounted()
        });
        let stopping = self
            .stop_by
            .map(|_| Condition::new("stopping", "is stopping", "start it again when it has ended"));
        [lacks_outputs, stopping].into_iter().flatten().chain(self.loss_conditions())
    }
}
