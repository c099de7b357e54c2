//! One node with its disk, and how its effects are carried out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::disk::Disk;
use crate::models::Refinement;
use crate::models::invariants::{Fact, Watch};
use crate::protocol::{
    Effect, Entry, Envelope, Incarnation, Index, Input, Kind, Node, NodeId, NodeSet, Reads, Roster,
    Settings, Timer, Write,
};

/// All that belongs to one node. A step changes one host, and sends packets to others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host {
    pub node: Node,
    pub reads: Reads,
    pub disk: Arc<Disk>,
    /// The outstanding flush.
    pub write: Option<Arc<Write>>,
    /// The reads that the node has asked for, as (peer, first, last).
    pub loads: BTreeSet<(NodeId, Index, Index)>,
    /// Whose snapshots it has asked for.
    pub fetching: NodeSet,
    /// A snapshot that it has restored, until its disk starts there too.
    pub restored: Vec<Entry>,
    /// The timers that are set. They are kept only where `recovers` is judged.
    pub armed: BTreeMap<Timer, Duration>,
    /// On the one host that keeps it: whom [`super::Choosing::Agreed`] has named for each term.
    pub nominees: Vec<NodeId>,
    pub watch: Watch,
    pub refinement: Refinement,
    pub used: Used,
}

/// What a host has used of its bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Used {
    pub crashes: u8,
    pub overlap: u8,
    pub heartbeats: u8,
    pub resends: u8,
    pub inquiries: u8,
    pub reads: u8,
    /// Its starts in doubt, each of which needs a new nonce.
    pub doubts: u8,
    /// It is in a burst, in which so many inputs have followed the first.
    pub burst: Option<u8>,
    pub wipe: bool,
    pub damage: bool,
    pub rollback: bool,
}

/// Something in the network.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Packet {
    pub to: NodeId,
    pub parcel: Parcel,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Parcel {
    Mail(Envelope),
    /// A node's snapshot, as the entries that it covers. It arrives only if it was asked for.
    Snapshot(NodeId, Vec<Entry>),
}

/// What the world may do to a host.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    Deliver(Parcel),
    Timer(Timer),
    Flush,
    BatchEnd,
    Propose,
    Read,
    /// One of the scope's orders.
    Give(Input),
    /// See [`super::Choosing::Anyone`].
    Endorse(NodeId),
    /// See [`super::Choosing::Agreed`].
    Nominate(NodeId),
    Load(NodeId, Index, Index),
    Compact,
    Crash,
    Wipe,
    /// It restarts with its log cut to this index.
    Damage(Index),
    /// It restarts in doubt, with the disk that it had in the first state.
    RollBack,
}

/// A host after a step, and all that came out of it.
pub struct Outcome {
    pub host: Host,
    pub effects: Vec<Effect>,
    pub packets: Vec<Packet>,
    pub facts: Vec<Fact>,
}

impl Host {
    /// Every entry from index 1, flushed or not.
    pub fn log(&self) -> impl Iterator<Item = &Entry> {
        let first = self.node.log().first_cached();
        let restored = self.restored.iter();
        let older = restored.chain(self.disk.log.iter().skip(self.restored.len()));
        older.take(first.0 as usize - 1).chain(self.node.log().entries_from(first))
    }

    pub fn commands(&self) -> usize {
        self.log().filter(|entry| matches!(entry.kind, Kind::Command(_))).count()
    }

    /// The rosters that are not the first of their term.
    pub fn later_rosters(&self) -> usize {
        let pairs = self.log().zip(self.log().skip(1));
        pairs.filter(|(a, b)| a.term == b.term && matches!(b.kind, Kind::Roster(_))).count()
    }

    /// The next command. Naming it by its place keeps equal logs equal.
    pub fn proposal(&self) -> Input {
        Input::Propose(format!("command {}", self.commands() + 1).into())
    }
}

impl Outcome {
    pub fn unchanged(host: Host) -> Self {
        Self { host, effects: Vec::new(), packets: Vec::new(), facts: Vec::new() }
    }

    /// Starts a node from `disk`.
    pub fn start(
        (id, incarnation): (NodeId, Incarnation),
        disk: Arc<Disk>,
        (earlier, used): (Option<&Host>, Used),
        (founding, settings): (&Arc<Roster>, &Settings),
    ) -> Self {
        let (durable, mut effects) = (disk.recover(founding), Vec::new());
        let node = Node::restart(id, incarnation, durable.clone(), settings, &mut effects);
        let mut watch = earlier.map(|host| host.watch.clone()).unwrap_or_default();
        let mut facts = watch.start(&durable, &effects);
        let earlier = earlier.map(|host| &host.refinement);
        let (refinement, verdict) = Refinement::start((incarnation, &durable), settings, earlier);
        facts.extend(verdict.err().map(Fact::Misstepped));
        let host = Host {
            node,
            reads: Reads::new(used.reads.into()),
            disk,
            write: None,
            loads: BTreeSet::new(),
            fetching: NodeSet::EMPTY,
            restored: Vec::new(),
            armed: BTreeMap::new(),
            nominees: Vec::new(),
            watch,
            refinement,
            used: Used { overlap: 0, burst: None, ..used },
        };
        let mut outcome = Self { host, effects, packets: Vec::new(), facts };
        outcome.carry_out(0);
        if outcome.host.node.is_in_doubt() {
            outcome.host.used.doubts += 1;
            outcome.feed(settings, Input::Doubt { nonce: outcome.host.used.doubts.into() });
            outcome.feed(settings, Input::BatchEnd);
        }
        outcome
    }

    /// Gives the node one input.
    pub fn feed(&mut self, settings: &Settings, input: Input) {
        let first = self.effects.len();
        if let Input::Timer(timer) = input {
            self.host.armed.remove(&timer);
        }
        self.host.node.step(settings, input.clone(), &mut self.effects);
        let (Host { node, refinement, watch, .. }, effects) =
            (&mut self.host, &self.effects[first..]);
        let verdict = refinement.step(settings, node, &input, effects);
        self.facts.extend(verdict.err().map(Fact::Misstepped));
        self.facts.extend(watch.step(&input, effects));
        self.carry_out(first);
        let Host { node, reads, used, .. } = &mut self.host;
        if let Input::Message(mail) = &input {
            reads.on_message(mail);
        }
        while let Some(seen) = reads.take_fresh(node) {
            self.facts.push(Fact::Read(used.reads - reads.open_rounds() as u8, seen));
        }
    }

    pub fn begin_read(&mut self) {
        let (first, Host { node, reads, used, .. }) = (self.effects.len(), &mut self.host);
        used.reads += 1;
        self.facts.push(Fact::ReadBegan(used.reads));
        self.effects.extend(reads.begin(node));
        self.carry_out(first);
    }

    /// Ends the outstanding flush. It is `honest` if the write reaches the disk.
    pub fn flush(&mut self, settings: &Settings, honest: bool) -> Option<()> {
        let Host { write, disk, restored, used, .. } = &mut self.host;
        let write = write.take()?;
        if honest {
            Arc::make_mut(disk).write(&write, restored);
        }
        if disk.base >= Index(restored.len() as u64) {
            restored.clear();
        }
        used.overlap = 0;
        self.feed(settings, Input::Flushed);
        self.facts.retain(|fact| honest || !matches!(fact, Fact::Stored(_)));
        Some(())
    }

    fn carry_out(&mut self, first: usize) {
        let host = &mut self.host;
        let (from, incarnation) = (host.node.id(), host.node.incarnation());
        for effect in &self.effects[first..] {
            match effect {
                Effect::Send { to, message } => {
                    let mail = Envelope { from, incarnation, message: message.clone() };
                    let packet = |to| Packet { to, parcel: Parcel::Mail(mail.clone()) };
                    self.packets.extend(to.iter().map(packet));
                }
                Effect::Flush(write) => {
                    let earlier = host.write.replace(Arc::new(write.clone()));
                    assert!(earlier.is_none(), "the core asked for two flushes at once");
                }
                &Effect::SetTimer(timer, after) => drop(host.armed.insert(timer, after)),
                &Effect::Load { peer, first, last, .. } => {
                    host.loads.insert((peer, first, last));
                }
                &Effect::FetchSnapshot(peer) => host.fetching = host.fetching.with(peer),
                Effect::Apply { .. } | Effect::Restore(_) | Effect::Report(_) => {}
            }
        }
    }
}

impl Cause {
    /// Who sent it, if it is a delivery.
    pub fn sender(&self) -> Option<NodeId> {
        match self {
            Self::Deliver(Parcel::Mail(Envelope { from, .. }) | Parcel::Snapshot(from, _)) => {
                Some(*from)
            }
            _ => None,
        }
    }
}
