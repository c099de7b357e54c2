//! The description of a model: its nodes, where it starts, and what may happen.

use super::Bounds;
use crate::models::{Lane, Properties, Property, Reductions};
use crate::protocol::{Input, Message, NodeId, Settings, Timer};

/// A model over the real core. [`Scope::model`] makes it checkable.
///
/// Nodes are numbered in order from 0, the founders and then the spares.
#[derive(Clone, Debug)]
pub struct Scope {
    pub name: String,
    /// What it covers, in a sentence. The bounds are added to it.
    pub summary: String,
    pub founders: Vec<Lane>,
    /// They run from the start, and are members once an order adds them.
    pub spares: Vec<Lane>,
    pub settings: Settings,
    /// The default is the first founder's site.
    pub preferred_site: Option<String>,
    /// Leads from a cold start to the model's first state. Bounds do not apply to it.
    pub opening: Vec<Act>,
    pub bounds: Bounds,
    /// Inputs that these nodes may be given, at any moment and any number of times.
    pub orders: Vec<(NodeId, Input)>,
    /// Nodes that take no step after the opening.
    pub dead: Vec<NodeId>,
    /// Nodes that may once restart with an empty disk.
    pub wiped: Vec<NodeId>,
    /// Nodes that may once restart with the end of their log lost to damage.
    pub damaged: Vec<NodeId>,
    /// Nodes that may once restart with the disk that they had in the first state, and know it.
    pub rolled_back: Vec<NodeId>,
    /// Nodes that may begin a read at any moment, as often as they are named.
    pub readers: Vec<NodeId>,
    pub flaw: Option<Flaw>,
    /// The witnesses to reach, and `recovers` if that is wanted. Safety is always checked.
    pub expects: Properties,
    /// What the flaw should break.
    pub breaks: Properties,
    /// `recovers` is judged on single states, so a model that expects it uses none.
    pub reductions: Reductions,
}

/// One move of an opening.
#[derive(Clone, Debug)]
pub enum Act {
    /// Give the node this input, and end the burst.
    Give(NodeId, Input),
    /// Propose the next command to the node.
    Propose(NodeId),
    /// The first node endorses the second for the next term, with no pre-election.
    Endorse(NodeId, NodeId),
    /// The node restarts, and loses what it has not flushed.
    Crash(NodeId),
    /// These nodes flush, and get each other's messages in order, until they are quiet. What they
    /// send to the rest is delayed beyond the opening.
    Settle(Vec<NodeId>),
    /// As `Settle`, but the messages that pass the test are delayed too.
    SettleWithout(Vec<NodeId>, fn(&Message) -> bool),
    /// Every message so far is lost. Otherwise each `Sync`, `Ack` and `Commit` may come again.
    Lose,
}

/// An assumption, broken from outside the core.
#[derive(Clone, Debug)]
pub enum Flaw {
    /// After the opening, these nodes' disks report flushes that they have not done.
    LyingDisk(Vec<NodeId>),
    /// These nodes restart with their term and vote forgotten.
    ForgottenTerm(Vec<NodeId>),
    /// The network holds a message that its sender never sent.
    Forged { from: NodeId, to: NodeId, message: Message },
    /// Everyone is told that this node is in this site, and it is not.
    WrongSite(NodeId, String),
    /// This timer never fires, on any node.
    LostTimer(Timer),
}

#[derive(Debug, thiserror::Error)]
pub enum ScopeError {
    #[error("a model has 1 to {most} nodes, with at least one founder, and this has {0}", most = super::MOST_NODES)]
    Size(usize),
    #[error(
        "the node name {0:?} is used twice, or has more than letters and digits, '-', '_' and '.'"
    )]
    Name(String),
    #[error("node number {0} is named, but nodes are numbered from 0 and there are fewer")]
    NoSuchNode(u8),
    #[error("a model of the core cannot judge {0}; leave it out of `expects` and `breaks`")]
    Unjudged(Property),
}

impl Lane {
    pub fn new(name: &str, site: &str) -> Self {
        Self { name: name.into(), site: site.into(), standby: false }
    }
}

impl Scope {
    /// A cold start, with quorums that span two sites if there are two.
    pub fn new(name: &str, summary: &str, founders: Vec<Lane>) -> Self {
        let is_spread = founders.iter().any(|lane| lane.site != founders[0].site);
        Self {
            name: name.into(),
            summary: summary.into(),
            founders,
            spares: Vec::new(),
            settings: Settings { min_sites: 1 + u8::from(is_spread), ..Settings::default() },
            preferred_site: None,
            opening: Vec::new(),
            bounds: Bounds::default(),
            orders: Vec::new(),
            dead: Vec::new(),
            wiped: Vec::new(),
            damaged: Vec::new(),
            rolled_back: Vec::new(),
            readers: Vec::new(),
            flaw: None,
            expects: Properties::NONE,
            breaks: Properties::NONE,
            reductions: Reductions::ALL,
        }
    }

    /// Adds to the opening: the founders elect the best-ranked of them, and commit its roster.
    #[must_use]
    pub fn established(mut self) -> Self {
        let founders = (0..NodeId::COUNT).map(NodeId::new).take(self.founders.len());
        let timeout = Input::Timer(Timer::NoSequencer);
        self.opening.extend([Act::Give(NodeId::new(0), timeout), Act::Settle(founders.collect())]);
        self
    }

    pub(in crate::models) fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.founders.iter().chain(&self.spares)
    }

    pub(in crate::models) fn validate(&self) -> Result<(), ScopeError> {
        let count = self.lanes().count();
        if self.founders.is_empty() || count > super::MOST_NODES {
            return Err(ScopeError::Size(count));
        }
        for Lane { name, .. } in self.lanes() {
            let is_plain = !name.is_empty()
                && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it));
            if !is_plain || self.lanes().filter(|lane| lane.name == *name).count() > 1 {
                return Err(ScopeError::Name(name.clone()));
            }
        }
        let judged = Properties::SAFETY.with(Property::Recovers).with(Property::FreshReads);
        let asked = self.expects.union(self.breaks).invariants();
        if let Some(property) = asked.iter().find(|&it| !judged.contains(it)) {
            return Err(ScopeError::Unjudged(property));
        }
        let mut named = [&self.dead[..], &self.wiped, &self.damaged, &self.rolled_back].concat();
        named.extend(&self.readers);
        named.extend(self.orders.iter().map(|(node, _)| node));
        for act in &self.opening {
            match act {
                Act::Give(node, _) | Act::Propose(node) | Act::Crash(node) => named.push(*node),
                Act::Endorse(node, choice) => named.extend([node, choice]),
                Act::Settle(nodes) | Act::SettleWithout(nodes, _) => named.extend(nodes),
                Act::Lose => {}
            }
        }
        match &self.flaw {
            Some(Flaw::LyingDisk(nodes) | Flaw::ForgottenTerm(nodes)) => named.extend(nodes),
            Some(Flaw::Forged { from, to, .. }) => named.extend([from, to]),
            Some(Flaw::WrongSite(node, _)) => named.push(*node),
            Some(Flaw::LostTimer(_)) | None => {}
        }
        let stranger = named.iter().map(|node| node.number()).find(|&it| count <= it.into());
        stranger.map_or(Ok(()), |number| Err(ScopeError::NoSuchNode(number)))
    }
}
