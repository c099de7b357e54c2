//! The real [`Environment`]: links over UDP, and threads.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;

use super::network_conditions;
use super::threads::Threads;
use crate::client::Pump;
use crate::config::{Cluster, Fingerprint};
use crate::net::resolver::Resolver;
use crate::protocol::{Effect, Input, Node, NodeId, NodeSet, Roster};
use crate::server::observe::record::Recorder;
use crate::server::{Applied, Batch, Environment, Job};
use crate::service::{Condition, NodeDetails};
use crate::wire::{Class, Endpoint, Peer, PublicKey, codec};

/// Nodes that differ on these would count other quorums or reach other states. The rest may be
/// changed one node at a time.
const MUST_AGREE: [&str; 3] = ["the founding nodes", "app", "upstream"];

/// Taken for a peer whose `timeout` differs, and whose release does not tell it.
const UNTOLD_TIMEOUT: Duration = Duration::from_millis(100);

pub(super) struct Host {
    pub(super) pump: Pump,
    pub(super) endpoint: Endpoint,
    pub(super) threads: Threads,
    pub(super) recorder: Option<Recorder>,
    pub(super) process_condition: fn() -> Option<Condition>,
    resolver: Resolver<NodeId>,
    /// Why a peer's name has no address.
    unresolved: BTreeMap<NodeId, String>,
    fingerprint: Fingerprint,
    settings: BTreeMap<String, String>,
    timeout: Duration,
    /// Those of linked peers that are shorter than its own.
    shorter_timeouts: BTreeMap<NodeId, Duration>,
    released: NodeSet,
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
        pump: Pump,
        endpoint: Endpoint,
        threads: Threads,
        resolver: Resolver<NodeId>,
    ) -> Self {
        Self {
            pump,
            endpoint,
            threads,
            recorder: None,
            process_condition: || None,
            resolver,
            unresolved: BTreeMap::new(),
            fingerprint: cluster.fingerprint(),
            settings: cluster.settings_in_words(),
            timeout: cluster.timeout,
            shorter_timeouts: BTreeMap::new(),
            released: NodeSet::EMPTY,
            listed: cluster.contacts().map(|node| (node.id, node.address.clone())).collect(),
            members: BTreeMap::new(),
            id,
            mismatched: NodeSet::EMPTY,
        }
    }

    pub(super) fn learn_addresses(&mut self) {
        while let Some((id, outcome)) = self.resolver.poll() {
            match outcome {
                Ok(address) => {
                    self.unresolved.remove(&id);
                    self.endpoint.set_peer(id, address);
                }
                Err(error) => {
                    let node = self.members.get(&id);
                    tracing::warn!(node, %error, "cannot resolve a peer's name; still trying");
                    self.unresolved.insert(id, error.to_string());
                }
            }
        }
    }

    /// A node's hello is the fingerprint of its cluster file.
    pub(super) fn greet(&mut self, peer: Peer, hello: &[u8]) {
        let Peer::Node(id) = peer else { return };
        let theirs = codec::decode::<Fingerprint>(hello);
        let told = theirs.as_ref().ok().and_then(Fingerprint::timeout);
        self.released =
            if told.is_none() { self.released.with(id) } else { self.released.without(id) };
        let timeout = told.unwrap_or(UNTOLD_TIMEOUT);
        let differences = theirs.map_or(MUST_AGREE.into(), |it| self.fingerprint.differences(&it));
        self.keep_pace(id, differences.contains(&"timeout").then_some(timeout));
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

    pub(super) fn part_from(&mut self, peer: Peer) {
        if let Peer::Node(id) = peer {
            self.keep_pace(id, None);
        }
    }

    /// A peer takes silence for a failure by its own timeout, so acknowledgements must suit that.
    fn keep_pace(&mut self, peer: NodeId, timeout: Option<Duration>) {
        match timeout.filter(|&it| it < self.timeout) {
            Some(timeout) => self.shorter_timeouts.insert(peer, timeout),
            None => self.shorter_timeouts.remove(&peer),
        };
        self.endpoint.set_pace(self.shorter_timeout().unwrap_or(self.timeout));
    }

    pub(super) fn ignores(&self, peer: Peer) -> bool {
        matches!(peer, Peer::Node(id) if self.mismatched.contains(id))
    }
}

impl Environment for Host {
    fn send(&mut self, peer: Peer, class: Class, message: Bytes) -> bool {
        self.endpoint.send(peer, class, message).is_ok()
    }

    fn send_lingering(&mut self, node: NodeId, message: Bytes) {
        // The core takes a refusal for loss.
        let _ = self.endpoint.send_lingering(Peer::Node(node), message);
    }

    fn room(&self, peer: Peer, class: Class) -> usize {
        self.endpoint.room(peer, class)
    }

    fn is_backlogged(&self, node: NodeId) -> bool {
        self.endpoint.is_backlogged(node)
    }

    fn poll_backlog(&mut self, node: NodeId) -> Option<usize> {
        self.endpoint.poll_backlog(node)
    }

    fn bulk_heard_at(&self, node: NodeId) -> Option<Duration> {
        self.endpoint.bulk_heard_at(node)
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

    fn set_named_clients(&mut self, keys: Vec<PublicKey>) {
        self.endpoint.set_named_clients(keys);
    }

    fn submit(&mut self, job: Job) {
        self.threads.submit(job);
    }

    fn apply_now(&mut self, batch: Batch) -> Option<Applied> {
        self.threads.apply_now(batch)
    }

    fn mismatched(&self) -> NodeSet {
        self.mismatched
    }

    fn details(&self, now: Duration) -> NodeDetails {
        let of_peer = |&id: &NodeId| {
            let mismatch =
                self.endpoint.mismatch(now, id).map(network_conditions::of_mismatched_peer);
            let unresolved =
                self.unresolved.get(&id).map(|it| network_conditions::of_unresolved_peer(it));
            Some((id, mismatch.or(unresolved).filter(|_| !self.endpoint.is_open(Peer::Node(id)))?))
        };
        let mut conditions = network_conditions::of_node(now, &self.pump);
        conditions.extend((self.process_condition)());
        NodeDetails {
            settings: self.settings.clone(),
            conditions,
            peers: self.members.keys().filter_map(of_peer).collect(),
            failed_sends: Some(self.pump.socket().failed_sends()),
            ..NodeDetails::default()
        }
    }

    fn released(&self) -> NodeSet {
        self.released
    }

    fn shorter_timeout(&self) -> Option<Duration> {
        self.shorter_timeouts.values().min().copied()
    }

    fn is_observing(&self) -> bool {
        self.recorder.as_ref().is_some_and(Recorder::is_listening)
    }

    fn observe(&mut self, _: &Node, input: Input, effects: &[Effect]) {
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
