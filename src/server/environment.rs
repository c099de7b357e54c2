//! What the driver asks of its surroundings.

use std::time::Duration;

use bytes::Bytes;

use super::{AppJob, Applied, Batch, Job};
use crate::protocol::{Effect, Input, Node, NodeId, NodeSet, Roster, Time};
use crate::service::NodeDetails;
use crate::wire::{Class, Peer, PublicKey};

/// None of these may block.
pub trait Environment {
    /// Whether the message was queued. A client's link loses nothing until it closes; between
    /// nodes, anything may be lost, repeated or reordered.
    fn send(&mut self, peer: Peer, class: Class, message: Bytes) -> bool;

    /// Like `send`, but the message may wait up to T/16 for another to travel with.
    fn send_lingering(&mut self, node: NodeId, message: Bytes) {
        self.send(Peer::Node(node), Class::Control, message);
    }

    /// The longest message that `send` would take now.
    fn room(&self, peer: Peer, class: Class) -> usize;

    /// These three tell of a link that is slow, as [`crate::wire::Endpoint`] does.
    fn is_backlogged(&self, _node: NodeId) -> bool {
        false
    }

    fn poll_backlog(&mut self, _node: NodeId) -> Option<usize> {
        None
    }

    fn bulk_heard_at(&self, _node: NodeId) -> Option<Duration> {
        None
    }

    /// Ends a link. [`super::Driver::on_closed`] follows.
    fn close(&mut self, peer: Peer);

    /// The members to keep links to.
    fn set_members(&mut self, roster: &Roster);

    /// The named clients whose calls to answer.
    fn set_named_clients(&mut self, _keys: Vec<PublicKey>) {}

    /// Runs the job after the earlier ones of its kind, and gives the outcome to
    /// [`super::Driver::on_done`].
    fn submit(&mut self, job: Job);

    /// Applies a batch of a quick application on the spot, or else submits it.
    fn apply_now(&mut self, batch: Batch) -> Option<Applied> {
        self.submit(Job::App(AppJob::Apply(batch)));
        None
    }

    /// The nodes that it ignores, because their cluster file disagrees with ours.
    fn mismatched(&self) -> NodeSet {
        NodeSet::EMPTY
    }

    /// How many datagrams it has dropped, by cause.
    fn dropped(&self) -> Vec<(String, u64)> {
        Vec::new()
    }

    /// What it can tell `status` of the node's settings, host and network.
    fn details(&self, _now: Duration) -> NodeDetails {
        NodeDetails::default()
    }

    /// The shortest `timeout` among the linked peers, if it is shorter than the node's own, as it
    /// is while a rolling restart changes that setting.
    fn shorter_timeout(&self) -> Option<Duration> {
        None
    }

    /// The peers that ran release 0.1.0 when their links last opened.
    fn released(&self) -> NodeSet {
        NodeSet::EMPTY
    }

    /// Whether `observe` should be called, which costs a copy of each input.
    fn is_observing(&self) -> bool {
        false
    }

    /// Sees each step of the core, before its effects are carried out.
    fn observe(&mut self, _after: &Node, _input: Input, _effects: &[Effect]) {}
}

/// The wall clock is read once, at the start, so setting it later moves no timer and no stamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    /// On a clock that never goes back. Deadlines are on this one.
    pub now: Duration,
    /// The wall time less `now`. It creeps as a time daemon corrects the host's clock.
    pub epoch: Time,
}

impl Clock {
    pub fn wall(self) -> Time {
        self.epoch + self.now.as_micros() as u64
    }
}
