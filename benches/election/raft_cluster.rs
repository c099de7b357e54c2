//! raft-rs with pre-vote and the quorum check, on the simulator's delays and flush times.
//!
//! Its leader writes while it sends, as ours does, and its clock ticks a hundred times in T.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use diarchy::simulation::Dice;
use raft::eraftpb::{ConfState, Message, MessageType};
use raft::storage::MemStorage;
use raft::{Config, RawNode, StateRole};

use crate::{DISK_TIME, Failover, PATIENCE, T, Trial};

const TICKS: usize = 100;

enum Event {
    Tick,
    Message(Message),
    Flushed(u64, Vec<Message>),
}

struct Cluster {
    trial: Trial,
    dice: Dice,
    now: Duration,
    agenda: BTreeMap<(Duration, u64), (usize, Event)>,
    added: u64,
    /// Each with the time at which its disk is next free.
    nodes: Vec<(RawNode<MemStorage>, Duration)>,
    most_ticks: usize,
    death: Duration,
    messages: u64,
    /// Each term with a node that stood in it.
    candidates: BTreeSet<(u64, u64)>,
}

/// The election timeouts lie between T and `longest`. Node 0 leads first, as ours does.
pub fn failover(trial: Trial, longest: Duration) -> Failover {
    let mut cluster = Cluster::new(trial, longest);
    cluster.nodes[0].0.campaign().unwrap();
    cluster.carry_out(0);
    loop {
        let ((now, _), (at, event)) = cluster.agenda.pop_first().expect("clocks go on ticking");
        cluster.now = now;
        assert!(now < cluster.death + PATIENCE * T, "Raft does not fail over in time");
        if at == 0 && now >= cluster.death {
            assert_eq!(cluster.nodes[0].0.raft.state, StateRole::Leader);
            continue;
        }
        cluster.take(at, event);
        let log = &cluster.nodes[at].0.raft.raft_log;
        let term = log.term(log.committed).unwrap();
        if term > 1 {
            let terms: BTreeSet<_> = cluster.candidates.iter().map(|(term, _)| term).collect();
            return Failover {
                time: now - cluster.death,
                rounds: term - 1,
                messages: cluster.messages,
                is_split: terms.len() < cluster.candidates.len(),
                winner: at as u8,
            };
        }
    }
}

impl Cluster {
    fn new(trial: Trial, longest: Duration) -> Self {
        let logger = slog::Logger::root(slog::Discard, slog::o!());
        let node = |id| {
            let config = Config {
                id,
                election_tick: TICKS,
                heartbeat_tick: TICKS / 4,
                // The library draws from an unseeded source. So wide a range shows when it has.
                max_election_tick: usize::MAX / 2,
                pre_vote: true,
                check_quorum: true,
                ..Config::default()
            };
            let voters = ConfState::from((1..=u64::from(trial.nodes), []));
            (
                RawNode::new(&config, MemStorage::new_with_conf_state(voters), &logger).unwrap(),
                Duration::ZERO,
            )
        };
        let mut cluster = Self {
            trial,
            dice: Dice::new(trial.seed, 0),
            now: Duration::ZERO,
            agenda: BTreeMap::new(),
            added: 0,
            nodes: (1..=u64::from(trial.nodes)).map(node).collect(),
            most_ticks: (longest.div_duration_f64(T) * TICKS as f64) as usize,
            death: trial.death(T),
            messages: 0,
            candidates: BTreeSet::new(),
        };
        for at in 0..cluster.nodes.len() {
            let phase = cluster.dice.up_to(T / TICKS as u32);
            cluster.schedule(phase, at, Event::Tick);
        }
        cluster
    }

    fn schedule(&mut self, time: Duration, at: usize, event: Event) {
        self.added += 1;
        self.agenda.insert((time, self.added), (at, event));
    }

    fn take(&mut self, at: usize, event: Event) {
        let node = &mut self.nodes[at].0;
        match event {
            Event::Tick => {
                node.tick();
                self.schedule(self.now + T / TICKS as u32, at, Event::Tick);
            }
            Event::Message(message) => node.step(message).unwrap(),
            Event::Flushed(number, messages) => {
                node.on_persist_ready(number);
                self.send(messages);
            }
        }
        self.carry_out(at);
    }

    fn carry_out(&mut self, at: usize) {
        let (node, disk_free) = &mut self.nodes[at];
        if node.raft.randomized_election_timeout() >= self.most_ticks {
            let extra = self.dice.below((self.most_ticks - TICKS) as u64) as usize;
            node.raft.set_randomized_election_timeout(TICKS + extra);
        }
        if !node.has_ready() {
            return;
        }
        let mut ready = node.ready();
        node.store().wl().append(ready.entries()).unwrap();
        if let Some(state) = ready.hs() {
            node.store().wl().set_hardstate(state.clone());
        }
        *disk_free = self.now.max(*disk_free);
        if ready.must_sync() {
            *disk_free += self.dice.up_to(DISK_TIME);
        }
        let (time, at_once) = (*disk_free, ready.take_messages());
        let flushed = Event::Flushed(ready.number(), ready.take_persisted_messages());
        node.advance_append_async(ready);
        node.advance_apply();
        self.schedule(time, at, flushed);
        self.send(at_once);
    }

    fn send(&mut self, messages: Vec<Message>) {
        for message in messages {
            if self.now >= self.death {
                self.messages += 1;
                if message.get_msg_type() == MessageType::MsgRequestVote {
                    self.candidates.insert((message.term, message.from));
                }
                if self.dice.percent(self.trial.loss) {
                    continue;
                }
            }
            let [from, to] = [message.from, message.to].map(|id| id as usize - 1);
            let sites = usize::from(self.trial.sites);
            let delay = self.trial.weather.delay(from % sites == to % sites, &mut self.dice);
            self.schedule(self.now + delay, to, Event::Message(message));
        }
    }
}
