//! Before a handover that nobody asked for, the successor finds out whether it could win.
//!
//! The sequencer knows only its own links. A successor that reaches nobody else would stop commits
//! for a whole failed election, every t0.

use super::node::{Node, RoleState, Step};
use super::{Message, NodeId, NodeSet, Term};

impl Node {
    pub(super) fn canvass_for(&self, step: &mut Step, successors: NodeSet) {
        for successor in successors.iter() {
            step.send(NodeSet::of(successor), Message::Canvass { term: self.term(), successor });
        }
    }

    /// The sequencer asks at each heartbeat, so a late answer counts in the next count.
    pub(super) fn on_canvass(
        &mut self,
        step: &mut Step,
        from: NodeId,
        term: Term,
        successor: NodeId,
    ) {
        if term != self.term() {
            return;
        }
        if successor != self.id {
            step.send(NodeSet::of(from), Message::Support { term });
        } else if self.sequencer() == Some(from) {
            self.role_state = RoleState::Canvassing(NodeSet::of(self.id));
            let others = self.roster().voters.without(self.id);
            step.send(others, Message::Canvass { term, successor });
        }
    }

    pub(super) fn on_support(&mut self, step: &mut Step, from: NodeId, term: Term) {
        if term != self.term() {
            return;
        }
        if self.preferred_successors().contains(from) {
            self.begin_handover(step, from);
        } else if let (RoleState::Canvassing(reached), Some(sequencer)) =
            (&self.role_state, self.sequencer())
        {
            let reached = reached.with(from);
            self.role_state = RoleState::Canvassing(reached);
            if self.is_quorum(reached) {
                self.role_state = RoleState::Follower;
                step.send(NodeSet::of(sequencer), Message::Support { term });
            }
        }
    }
}
