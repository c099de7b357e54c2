//! Virtual time: it carries out the nodes' effects, and gives them what falls due.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use diarchy::protocol::{
    Effect, Envelope, Event, Incarnation, Index, Input, Message, Node, NodeId, NodeSet, Timer,
    Txid, Write,
};

use super::disk::Disk;
use super::{HOP, Story};

/// A machine that runs one node.
#[derive(Clone)]
pub struct Host {
    pub name: String,
    pub incarnation: Incarnation,
    /// `None` while it is down.
    pub node: Option<Node>,
    pub disk: Disk,
    pub applied: Index,
    pub events: Vec<Event>,
    pub timers: BTreeMap<Timer, Duration>,
    /// The outstanding flush, and when it began.
    pub flush: Option<(Duration, Write)>,
    pub flush_time: Duration,
    /// When the snapshot that it is fetching arrives, and from whom.
    pub fetch: Option<(Duration, NodeId)>,
    /// What each message to or from it takes, besides a hop.
    pub distance: Duration,
    pub is_judged: bool,
}

#[derive(Clone)]
pub struct Letter {
    pub at: Duration,
    pub to: NodeSet,
    pub envelope: Envelope,
}

/// Keeps back the messages that pass `test` on some links.
#[derive(Clone)]
pub struct Trap {
    pub from: NodeSet,
    pub to: NodeSet,
    pub test: fn(&Message) -> bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Letter,
    Flush(NodeId),
    Fetch(NodeId),
    Timer(NodeId, Timer),
}

impl Host {
    pub fn new(name: &str, incarnation: Incarnation, disk: Disk) -> Self {
        Self {
            name: name.into(),
            incarnation,
            node: None,
            disk,
            applied: Index::ZERO,
            events: Vec::new(),
            timers: BTreeMap::new(),
            flush: None,
            flush_time: HOP,
            fetch: None,
            distance: Duration::ZERO,
            is_judged: true,
        }
    }
}

impl Story {
    /// Lets the next thing happen, or moves the clock to `deadline` and gives `false`.
    pub(super) fn advance(&mut self, deadline: Duration) -> bool {
        let (at, due) = self.next_due();
        if at > deadline {
            self.now = deadline;
            return false;
        }
        self.steps_at_this_instant = if at > self.now { 0 } else { self.steps_at_this_instant + 1 };
        assert!(self.steps_at_this_instant < 5_000, "a storm of messages or timers");
        self.now = self.now.max(at);
        match due {
            Due::Letter => {
                let letter = self.in_flight.pop_front().unwrap();
                self.deliver(letter);
            }
            Due::Flush(id) => {
                let host = self.hosts.get_mut(&id).unwrap();
                let (_, write) = host.flush.take().unwrap();
                host.disk.write(write.clone());
                self.invariants.flushed(id, &host.disk, &write);
                self.burst(id, [Input::Flushed]);
            }
            Due::Fetch(id) => self.finish_fetch(id),
            Due::Timer(id, timer) => {
                self.host_mut(id).timers.remove(&timer);
                self.burst(id, [Input::Timer(timer)]);
            }
        }
        true
    }

    fn next_due(&self) -> (Duration, Due) {
        let letter = self.in_flight.front().map_or(Duration::MAX, |letter| letter.at + HOP);
        let mut next = (letter, Due::Letter);
        let mut consider = |at, due| {
            if at < next.0 {
                next = (at, due);
            }
        };
        for (&id, host) in &self.hosts {
            if let Some((began, _)) = host.flush {
                consider(began.saturating_add(host.flush_time), Due::Flush(id));
            }
            if let Some((at, _)) = host.fetch {
                consider(at, Due::Fetch(id));
            }
            for (&timer, &at) in &host.timers {
                consider(at, Due::Timer(id, timer));
            }
        }
        next
    }

    /// Keeps `in_flight` in order of arrival.
    fn post(&mut self, letter: &Letter) {
        let distance = |id| self.hosts.get(&id).map_or(Duration::ZERO, |host| host.distance);
        for to in letter.to.iter() {
            let at = letter.at + distance(letter.envelope.from) + distance(to);
            let place = self.in_flight.partition_point(|earlier| earlier.at <= at);
            self.in_flight.insert(place, Letter { at, to: NodeSet::of(to), ..letter.clone() });
        }
    }

    pub(super) fn deliver(&mut self, letter: Letter) {
        let Envelope { from, ref message, .. } = letter.envelope;
        for to in letter.to.iter() {
            let catches = |trap: &Trap| {
                trap.from.contains(from) && trap.to.contains(to) && (trap.test)(message)
            };
            if self.traps.iter().any(catches) {
                self.trapped.push(Letter { to: NodeSet::of(to), ..letter.clone() });
            } else if self.reaches(from, to) {
                self.burst(to, [Input::Message(letter.envelope.clone())]);
            }
        }
    }

    fn reaches(&self, from: NodeId, to: NodeId) -> bool {
        !self.cuts.contains(&(from, to)) && self.hosts.get(&to).is_some_and(|it| it.node.is_some())
    }

    fn finish_fetch(&mut self, id: NodeId) {
        let (_, peer) = self.host_mut(id).fetch.take().unwrap();
        let snapshot = self.hosts[&peer].disk.snapshot.clone();
        let is_newer = snapshot.last > self.hosts[&id].disk.snapshot.last;
        if is_newer && self.reaches(id, peer) && self.reaches(peer, id) {
            self.host_mut(id).disk.snapshot = snapshot.clone();
            self.transfers += 1;
            self.burst(id, [Input::Fetched(snapshot)]);
        }
    }

    pub(super) fn boot(&mut self, id: NodeId) {
        let host = self.hosts.get_mut(&id).unwrap();
        let (durable, mut effects) = (host.disk.recover(), Vec::new());
        host.applied = durable.applied.last.index;
        let node = Node::restart(id, host.incarnation, durable, &self.settings, &mut effects);
        assert!(host.node.replace(node).is_none(), "{} is already running", host.name);
        for effect in effects {
            self.carry_out(id, effect);
        }
        if self.hosts[&id].disk.ballot.lost == Some(Txid::UNKNOWN) {
            self.burst(id, [Input::Doubt { nonce: self.transcript.len() as u64 }]);
        }
    }

    /// Gives a node `inputs` as one burst, and then whatever it asks to have loaded.
    pub(super) fn burst(&mut self, id: NodeId, inputs: impl IntoIterator<Item = Input>) {
        let mut inputs: VecDeque<_> = inputs.into_iter().chain([Input::BatchEnd]).collect();
        let mut loads = 0;
        while let Some(input) = inputs.pop_front() {
            let host = self.hosts.get_mut(&id).unwrap();
            let node = host.node.as_mut().expect("the node is down");
            let (term, mut effects) = (node.term(), Vec::new());
            node.step(&self.settings, input, &mut effects);
            if host.is_judged {
                self.invariants.stepped(node, term, &self.settings);
            }
            assert!(!(host.is_judged && node.is_frozen()), "it sees a loss where there is none");
            for effect in effects {
                if let Some(answer) = self.carry_out(id, effect) {
                    inputs.extend([answer, Input::BatchEnd]);
                    loads += 1;
                    assert!(loads < 1_000, "endless loading");
                }
            }
        }
    }

    fn carry_out(&mut self, id: NodeId, effect: Effect) -> Option<Input> {
        let (host, now) = (self.hosts.get_mut(&id).unwrap(), self.now);
        match effect {
            Effect::Send { to, message } => {
                let envelope = Envelope { from: id, incarnation: host.incarnation, message };
                let letter = Letter { at: now, to, envelope };
                self.transcript.push(letter.clone());
                self.invariants.sent(id, &host.disk, to, &letter.envelope.message);
                self.post(&letter);
            }
            Effect::Flush(write) => {
                assert!(host.flush.replace((now, write)).is_none(), "two flushes at once");
            }
            Effect::SetTimer(timer, after) => _ = host.timers.insert(timer, now + after),
            Effect::Apply { first, entries } => {
                assert!(first == host.applied + 1 && !entries.is_empty(), "applied out of turn");
                host.applied += entries.len() as u64;
                assert!(host.applied <= host.disk.last().index, "applied before its flush");
                self.invariants.applied(first, &entries.iter().cloned().collect::<Vec<_>>());
            }
            Effect::Load { peer, first, last, weight } => {
                assert!(first <= last && last <= host.applied, "only applied entries are loaded");
                let mut room = weight;
                let stored = host.disk.after(first - 1).iter().take((last + 1 - first) as usize);
                let batch = stored.take_while(|entry| {
                    let had_room = room > 0;
                    room = room.saturating_sub(entry.weight());
                    had_room
                });
                return Some(Input::Loaded { peer, first, entries: batch.cloned().collect() });
            }
            Effect::FetchSnapshot(peer) => {
                host.fetch.get_or_insert((now + self.transfer_time, peer));
            }
            Effect::Restore(checkpoint) => host.applied = checkpoint.last.index,
            Effect::Report(event) => {
                self.invariants.reported(host.node.as_ref().unwrap(), &event);
                host.events.push(event);
            }
        }
        None
    }

    pub(super) fn host_mut(&mut self, id: NodeId) -> &mut Host {
        self.hosts.get_mut(&id).unwrap()
    }
}
