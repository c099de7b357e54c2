//! The safety properties, written once for the checker, the simulation and recorded runs.
//!
//! A `Watch` on each node turns its inputs and effects into `Fact`s, and one `History` weighs each
//! fact against all earlier ones. Both are plain values, so the checker can share them between
//! states. Only `meets-guards` looks inside a node, by way of a `Refinement`.

mod commits;
mod fact;
mod history;
mod watch;

use std::collections::BTreeMap;

pub(super) use fact::Fact;
pub(super) use history::{Charter, History};
pub(super) use watch::Watch;

use super::{Properties, Refinement, Violation};
use crate::protocol::{
    Durable, Effect, Incarnation, Input, Kind, Node, NodeId, Roster, Settings, Txid,
};

/// Judges one run, step by step. A step costs no more as the run grows longer.
///
/// Feed it the steps of all nodes in an order in which every message is sent before it arrives.
/// A run may be joined midway: what rests on entries that the monitor never saw is not checked.
#[derive(Clone, Debug)]
pub struct Invariants {
    charter: Charter,
    watches: BTreeMap<NodeId, Watch>,
    refinements: BTreeMap<NodeId, Refinement>,
    history: History,
}

impl Invariants {
    /// `founding` gives the nodes' names, and the sites that they are really in.
    pub fn new(founding: &Roster, settings: &Settings) -> Self {
        Self {
            charter: Charter::new(founding, settings),
            watches: BTreeMap::new(),
            refinements: BTreeMap::new(),
            history: History::default(),
        }
    }

    /// The node starts or restarts from `disk`, with these effects. A crash needs no call.
    ///
    /// # Errors
    /// The first property that this breaks. Each property is reported once.
    pub fn start(
        &mut self,
        node: NodeId,
        disk: &Durable,
        effects: &[Effect],
    ) -> Result<(), Violation> {
        let mut facts = self.watches.entry(node).or_default().start(disk, effects);
        if self.charter.unseen.contains(node) {
            self.charter.unseen = self.charter.unseen.without(node);
            facts.splice(..0, unseen_facts(disk, &self.charter.settings));
        }
        self.record(node, &facts)
    }

    /// The node's steps are missing from here to its next start. What it stored is taken on trust.
    pub fn lose_sight(&mut self, node: NodeId) {
        self.watches.remove(&node);
        self.refinements.remove(&node);
        self.charter.unseen = self.charter.unseen.with(node);
    }

    /// The node took one step. [`Input::Flushed`] means that its last write is on its disk.
    ///
    /// # Errors
    /// The first property that this breaks. Each property is reported once.
    pub fn step(
        &mut self,
        node: NodeId,
        input: &Input,
        effects: &[Effect],
    ) -> Result<(), Violation> {
        let facts = self.watches.entry(node).or_default().step(input, effects);
        self.record(node, &facts)
    }

    /// Holds the node to the proof's guards from this start on.
    ///
    /// # Errors
    /// If its disk has forgotten something, and does not say so.
    pub fn refine_start(
        &mut self,
        (node, incarnation): (NodeId, Incarnation),
        disk: &Durable,
        settings: &Settings,
    ) -> Result<(), Violation> {
        let earlier = self.refinements.get(&node);
        let (started, verdict) = Refinement::start((incarnation, disk), settings, earlier);
        self.refinements.insert(node, started);
        verdict.or_else(|misstep| self.record(node, &[Fact::Misstepped(misstep)]))
    }

    /// Holds a node that is already running to the proof's guards from now on.
    pub fn refine_from(&mut self, node: &Node) {
        self.refinements.insert(node.id(), Refinement::resume(node));
    }

    /// `node` has just taken `input`.
    ///
    /// # Errors
    /// If that is the run's first step that the proof does not cover.
    ///
    /// # Panics
    /// If neither of the two calls above was made for the node.
    pub fn refine_step(
        &mut self,
        (node, settings): (&Node, &Settings),
        input: &Input,
        effects: &[Effect],
    ) -> Result<(), Violation> {
        let refinement = self.refinements.get_mut(&node.id()).expect("the node has started");
        let verdict = refinement.step(settings, node, input, effects);
        verdict.or_else(|misstep| self.record(node.id(), &[Fact::Misstepped(misstep)]))
    }

    fn record(&mut self, node: NodeId, facts: &[Fact]) -> Result<(), Violation> {
        let known = self.history.violations().len();
        for fact in facts {
            self.history.record(&self.charter, node, fact);
        }
        let new = self.history.violations().get(known);
        new.cloned().map_or(Ok(()), Err)
    }

    /// The first violation of each property so far, oldest first.
    pub fn violations(&self) -> &[Violation] {
        self.history.violations()
    }

    /// The properties broken and the witnesses reached so far.
    pub fn found(&self) -> Properties {
        self.history.found()
    }

    /// The last entry that any node has committed.
    pub fn committed(&self) -> Txid {
        self.history.committed()
    }
}

/// What a node's disk shows to have happened while it was out of sight.
fn unseen_facts(disk: &Durable, settings: &Settings) -> Vec<Fact> {
    let ends = disk.term_starts.windows(2).map(|it| Txid { index: it[1].index - 1, ..it[0] });
    let later = disk.entries.iter().filter_map(|entry| match &entry.kind {
        Kind::Roster(roster) => Some(roster),
        Kind::Command(_) => None,
    });
    let waived = later.chain([&disk.applied.roster]).any(|it| it.min_sites < settings.min_sites);
    ends.map(Fact::Stored).chain(waived.then_some(Fact::Waived)).collect()
}
