//! The real [`World`]: links over UDP, and the disk threads.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::lanes::Lanes;
use super::record::Recorder;
use super::{Job, World};
use crate::config::{Cluster, Fingerprint};
use crate::net::resolver::Resolver;
use crate::protocol::{Effect, Input, NodeId, NodeSet, Roster};
use crate::wire::{Endpoint, Peer, codec};

/// Nodes that differ on these would count other quorums or reach other states. The rest may be
/// changed one node at a time.
const MUST_AGREE: [&str; 3] = ["the founding nodes", "app", "upstream"];

pub(super) struct Host {
    pub(super) endpoint: Endpoint,
    pub(super) lanes: Lanes,
    pub(super) recorder: Option<Recorder>,
    resolver: Resolver<NodeId>,
    fingerprint: Fingerprint,
    /// The cluster file's addresses go before the roster's, so that an operator can correct one.
    listed: BTreeMap<NodeId, String>,
    members: BTreeMap<NodeId, String>,
    id: NodeId,
    mismatched: NodeSet,
}

impl Host {
    pub(super) fn new(
        cluster: &Cluster,
        id: NodeId,
        endpoint: Endpoint,
        lanes: Lanes,
        resolver: Resolver<NodeId>,
    ) -> Self {
        Self {
            endpoint,
            lanes,
            recorder: None,
            resolver,
            fingerprint: cluster.fingerprint(),
            listed: cluster.contacts().map(|node| (node.id, node.address.clone())).collect(),
            members: BTreeMap::new(),
            id,
            mismatched: NodeSet::EMPTY,
        }
    }

    pub(super) fn learn_addresses(&mut self) {
        while let Some((id, outcome)) = self.resolver.poll() {
            match outcome {
                Ok(address) => self.endpoint.set_peer(id, address),
                Err(error) => {
                    let node = self.members.get(&id);
                    tracing::warn!(node, %error, "cannot resolve a peer's name; still trying");
                }
            }
        }
    }

    /// A node's hello is the fingerprint of its cluster file.
    pub(super) fn greet(&mut self, peer: Peer, hello: &[u8]) {
        let Peer::Node(id) = peer else { return };
        let theirs = codec::decode::<Fingerprint>(hello);
        let differences = theirs.map_or(MUST_AGREE.into(), |it| self.fingerprint.differences(&it));
        let is_fatal = differences.iter().any(|part| MUST_AGREE.contains(part));
        self.mismatched =
            if is_fatal { self.mismatched.with(id) } else { self.mismatched.without(id) };
        let (node, differences) = (self.members.get(&id), differences.join(", "));
        if is_fatal {
            tracing::error!(node, differences, "ignoring a peer whose cluster.toml is a mismatch");
        } else if !differences.is_empty() {
            tracing::warn!(node, differences, "a peer's cluster.toml is a mismatch");
        }
    }

    pub(super) fn ignores(&self, peer: Peer) -> bool {
        matches!(peer, Peer::Node(id) if self.mismatched.contains(id))
    }
}

impl World for Host {
    fn send(&mut self, peer: Peer, message: Bytes) -> bool {
        self.endpoint.send(peer, message).is_ok()
    }

    fn send_lingering(&mut self, node: NodeId, message: Bytes) {
        // The core takes a refusal for loss.
        let _ = self.endpoint.send_lingering(Peer::Node(node), message);
    }

    fn room(&self, peer: Peer) -> usize {
        self.endpoint.room(peer)
    }

    fn close(&mut self, peer: Peer) {
        self.endpoint.close(peer);
    }

    fn set_members(&mut self, roster: &Roster) {
        for &gone in self.members.keys().filter(|&&id| roster.member(id).is_none()) {
            self.resolver.forget(&gone);
            self.endpoint.forget_peer(gone);
        }
        self.members = roster.members.iter().map(|it| (it.id, it.name.clone())).collect();
        for member in roster.members.iter().filter(|member| member.id != self.id) {
            self.resolver.watch(member.id, self.listed.get(&member.id).unwrap_or(&member.address));
        }
    }

    fn submit(&mut self, job: Job) {
        self.lanes.submit(job);
    }

    fn mismatched(&self) -> NodeSet {
        self.mismatched
    }

    fn is_observing(&self) -> bool {
        self.recorder.as_ref().is_some_and(Recorder::is_listening)
    }

    fn observe(&mut self, input: Input, effects: &[Effect]) {
        if let Some(recorder) = &mut self.recorder {
            recorder.observe(input, effects);
        }
    }

    fn dropped(&self) -> Vec<(String, u64)> {
        let counters = self.endpoint.counters();
        let causes = [
            ("garbage", counters.garbage),
            ("other_cluster", counters.other_cluster),
            ("other_version", counters.other_version),
            ("replays", counters.replays),
            ("wrong_key", counters.wrong_key),
            ("misdirected", counters.misdirected),
            ("stale", counters.stale),
            ("refused", counters.refused),
        ];
        causes.map(|(cause, count)| (cause.to_owned(), count)).into()
    }
}
