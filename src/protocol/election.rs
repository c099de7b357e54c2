//! The election of the one candidate. `single-leader` rests on this file alone.

use super::node::{Node, RoleState, Step};
use super::{Incarnation, Message, NodeId, NodeSet, Txid};

impl Node {
    /// One vote a term, and none for a candidate that is behind, since it might lack a committed
    /// entry. Protects `single-leader` and `committed-stays`.
    pub(super) fn on_request_vote(&mut self, step: &mut Step, candidate: NodeId, txid: Txid) {
        let is_free = self.ballot.vote.is_none_or(|vote| vote == candidate);
        if is_free && txid >= self.log.last() {
            self.ballot.vote = Some(candidate);
            let vote = Message::Vote { term: self.term(), txid: self.log.last() };
            self.send_after_flush(NodeSet::of(candidate), vote);
            self.await_candidate(step);
        } else if is_free && self.role_state == RoleState::Follower && self.sequencer().is_none() {
            self.role_state = RoleState::Refusing;
            self.await_candidate(step);
        }
    }

    pub(super) fn on_vote(
        &mut self,
        step: &mut Step,
        voter: NodeId,
        incarnation: Incarnation,
        txid: Txid,
    ) {
        let RoleState::Candidate { votes } = &mut self.role_state else {
            return;
        };
        votes.insert(voter, (incarnation, txid));
        let votes = votes.clone();
        if self.is_quorum(votes.keys().copied().collect()) {
            self.become_sequencer(step, &votes);
        }
    }
}
