//! Three raft-rs nodes over its own in-memory storage.

use std::hint::black_box;

use bytes::Bytes;
use raft::eraftpb::{ConfState, Entry, EntryType, Message, MessageType};
use raft::storage::MemStorage;
use raft::{Config, RawNode};

/// The applied entries that a node may keep, so that memory stays bounded as ours does.
const KEPT: u64 = 20_000;

pub struct Cluster {
    nodes: Vec<RawNode<MemStorage>>,
    inboxes: Vec<Vec<Message>>,
    compact_at: u64,
}

impl Cluster {
    pub fn elected() -> Self {
        let logger = slog::Logger::root(slog::Discard, slog::o!());
        let node = |id| {
            let config = Config { id, max_size_per_msg: 1 << 20, ..Config::default() };
            let storage = MemStorage::new_with_conf_state(ConfState::from((1..=3, [])));
            RawNode::new(&config, storage, &logger).unwrap()
        };
        let nodes = (1..=3).map(node).collect();
        let mut cluster = Self { nodes, inboxes: vec![Vec::new(); 3], compact_at: KEPT };
        cluster.nodes[0].campaign().unwrap();
        cluster.settle();
        cluster
    }

    fn settle(&mut self) {
        while self.nodes[0].has_ready() || self.inboxes.iter().any(|inbox| !inbox.is_empty()) {
            (0..3).for_each(|at| self.burst(at));
        }
    }

    fn burst(&mut self, at: usize) {
        let node = &mut self.nodes[at];
        self.inboxes[at].drain(..).for_each(|message| node.step(message).unwrap());
        if !node.has_ready() {
            return;
        }
        let mut send = |messages: Vec<Message>| {
            messages.into_iter().for_each(|it| self.inboxes[it.to as usize - 1].push(it));
        };
        let mut ready = node.ready();
        send(ready.take_messages());
        black_box(ready.take_committed_entries());
        node.store().wl().append(ready.entries()).unwrap();
        send(ready.take_persisted_messages());
        let mut rest = node.advance(ready);
        send(rest.take_messages());
        black_box(rest.take_committed_entries());
        node.advance_apply();
    }

    /// One proposal carries the whole batch and shares its payloads, which is raft-rs at its best.
    pub fn commit(&mut self, payload: &Bytes, batch: u64) {
        let goal = self.nodes[0].raft.raft_log.applied + batch;
        let entry = |_| Entry {
            entry_type: EntryType::EntryNormal,
            data: payload.clone(),
            ..Entry::default()
        };
        let entries = (0..batch).map(entry).collect();
        let proposal =
            Message { msg_type: MessageType::MsgPropose, from: 1, entries, ..Message::default() };
        self.nodes[0].step(proposal).unwrap();
        self.settle();
        assert!(self.nodes.iter().all(|node| node.raft.raft_log.applied == goal));
        if goal >= self.compact_at {
            self.nodes.iter().for_each(|node| node.store().wl().compact(goal).unwrap());
            self.compact_at = goal + KEPT;
        }
    }
}
