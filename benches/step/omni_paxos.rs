//! Three OmniPaxos nodes over its own in-memory storage.

use std::hint::black_box;

use bytes::Bytes;
use omnipaxos::messages::Message;
use omnipaxos::storage::{Entry, NoSnapshot};
use omnipaxos::{ClusterConfig, OmniPaxos, ServerConfig};
use omnipaxos_storage::memory_storage::MemoryStorage;

/// The decided entries that a node may keep, so that memory stays bounded as ours does.
const KEPT: usize = 20_000;

#[derive(Clone, Debug)]
struct Payload(#[expect(dead_code, reason = "it is only carried")] Bytes);

impl Entry for Payload {
    type Snapshot = NoSnapshot;
}

pub struct Cluster {
    nodes: Vec<OmniPaxos<Payload, MemoryStorage<Payload>>>,
    inboxes: Vec<Vec<Message<Payload>>>,
    outgoing: Vec<Message<Payload>>,
}

impl Cluster {
    /// It is told the size of the batches, which is OmniPaxos at its best.
    pub fn elected(batch: u64) -> Self {
        let node = |pid| {
            let cluster =
                ClusterConfig { configuration_id: 1, nodes: vec![1, 2, 3], flexible_quorum: None };
            let server =
                ServerConfig { pid, batch_size: batch as usize, ..ServerConfig::default() };
            cluster.build_for_server(server, MemoryStorage::default()).unwrap()
        };
        let nodes = (1..=3).map(node).collect();
        let mut cluster = Self { nodes, inboxes: vec![Vec::new(); 3], outgoing: Vec::new() };
        cluster.nodes[0].try_become_leader();
        cluster.settle();
        cluster
    }

    fn settle(&mut self) {
        loop {
            (0..3).for_each(|at| self.burst(at));
            if self.inboxes.iter().all(Vec::is_empty) {
                return;
            }
        }
    }

    fn burst(&mut self, at: usize) {
        let node = &mut self.nodes[at];
        self.inboxes[at].drain(..).for_each(|message| node.handle_incoming(message));
        node.take_outgoing_messages(&mut self.outgoing);
        for message in self.outgoing.drain(..) {
            self.inboxes[message.get_receiver() as usize - 1].push(message);
        }
    }

    pub fn commit(&mut self, payload: &Bytes, batch: u64) {
        let decided = self.nodes[0].get_decided_idx();
        (0..batch).for_each(|_| self.nodes[0].append(Payload(payload.clone())).unwrap());
        self.settle();
        for node in &self.nodes {
            let entries = black_box(node.read_decided_suffix(decided));
            assert_eq!(entries.map(|entries| entries.len() as u64), Some(batch));
        }
        if decided - self.nodes[0].get_compacted_idx() >= KEPT {
            self.nodes[0].trim(Some(decided)).unwrap();
        }
    }
}
