//! All that has happened in a run, and the properties of elections and logs.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Fact;
use crate::models::{Properties, Property, Violation};
use crate::protocol::{Entry, Index, Kind, NodeId, NodeSet, Roster, Settings, Term, Txid};

/// What is true of the cluster, whatever its nodes were told.
#[derive(Clone, Debug)]
pub struct Charter {
    pub(super) founding: Roster,
    pub(super) settings: Settings,
    /// The nodes whose steps the monitor is not being shown.
    pub(super) unseen: NodeSet,
}

impl Charter {
    pub fn new(founding: &Roster, settings: &Settings) -> Self {
        Self { founding: founding.clone(), settings: settings.clone(), unseen: NodeSet::EMPTY }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct History {
    pub(super) reigns: BTreeMap<Term, Reign>,
    /// Every entry ever seen, with the term of the entry before it.
    pub(super) entries: BTreeMap<Txid, (Term, Entry)>,
    pub(super) rosters: BTreeMap<Txid, Arc<Roster>>,
    pub(super) committed: Txid,
    pub(super) waived: bool,
    /// What had committed when each node began each of its reads.
    pub(super) reads: BTreeMap<(NodeId, u8), Txid>,
    found: Properties,
    violations: Vec<Violation>,
}

/// What happened in one term.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Reign {
    candidate: Option<NodeId>,
    pub sequencer: Option<NodeId>,
    /// The entry before the term's first: where the sequencer's log ended when it was elected.
    pub base: Option<Txid>,
    /// The highest of the term's own entries that it committed.
    pub committed: Option<Index>,
    /// How far each node's disk has ever held the term's entries, if that is beyond `committed`.
    pub stored: BTreeMap<NodeId, Index>,
}

impl History {
    pub fn found(&self) -> Properties {
        self.found
    }

    pub fn violations(&self) -> &[Violation] {
        &self.violations
    }

    pub fn committed(&self) -> Txid {
        self.committed
    }

    /// Leaves out what the other nodes have stored. A fact of `node` that changes nothing here
    /// changes nothing in the whole either, now or later.
    pub fn seen_by(&self, node: NodeId) -> Self {
        let mut seen = self.clone();
        seen.reigns.values_mut().for_each(|reign| reign.stored.retain(|&id, _| id == node));
        seen.reads.retain(|&(id, _), _| id == node);
        seen
    }

    /// Forgets the witnesses, so that a model must reach them by itself.
    pub fn begin_here(&mut self) {
        self.found = self.found.invariants();
    }

    pub fn record(&mut self, charter: &Charter, node: NodeId, fact: &Fact) {
        match *fact {
            Fact::Stood(term) => self.one_candidate(charter, node, term),
            Fact::Refused(term, candidate) => self.no_refusal(charter, node, term, candidate),
            Fact::Elected(term) => {
                self.elected_once(charter, node, term);
                self.one_sequencer(charter, node, term);
                self.reach(Property::SequencerElected);
            }
            Fact::Led(term) => self.one_sequencer(charter, node, term),
            Fact::Holds { index, previous, ref entry } => {
                self.logs_match(charter, node, index, previous, entry)
            }
            Fact::Stored(txid) => {
                let reign = self.reign(txid.term);
                if reign.committed < Some(txid.index) {
                    let stored = reign.stored.entry(node).or_default();
                    *stored = txid.index.max(*stored);
                }
            }
            Fact::Announced(term, index) => self.announced(charter, node, term, index),
            Fact::Applied(txid) => self.applied(charter, node, txid),
            Fact::Skipped { last, next } => {
                let name = self.name(charter, node);
                let sentence = format!("{name} applies index {next} straight after index {last}");
                self.violate(Property::Agreement, sentence, vec![name]);
            }
            Fact::Restored(txid) => self.agree(charter, node, txid),
            Fact::Misstepped(misstep) => {
                let name = self.name(charter, node);
                self.violate(Property::MeetsGuards, format!("{name} {misstep}"), vec![name]);
            }
            Fact::ReadBegan(number) => {
                self.reads.entry((node, number)).or_insert(self.committed);
            }
            Fact::Read(number, seen) => self.is_fresh(charter, node, number, seen),
            Fact::Waived => self.waived = true,
            Fact::Reached(witness) => self.reach(witness),
        }
    }

    /// `no-split-vote`, first half.
    fn one_candidate(&mut self, charter: &Charter, node: NodeId, term: Term) {
        let first = *self.reign(term).candidate.get_or_insert(node);
        if first != node {
            let [a, b] = [first, node].map(|id| self.name(charter, id));
            let sentence = format!("{a} and {b} are both candidates in term {term}");
            self.violate(Property::NoSplitVote, sentence, vec![a, b]);
        }
    }

    /// `no-split-vote`, second half. Once there is a sequencer, its entries may put a voter ahead
    /// of the request.
    fn no_refusal(&mut self, charter: &Charter, node: NodeId, term: Term, candidate: NodeId) {
        if self.sequencer(term) != Some(candidate) {
            let [a, b] = [node, candidate].map(|id| self.name(charter, id));
            let sentence = format!("{a} endorsed {b} for term {term}, then refused it its vote");
            self.violate(Property::NoSplitVote, sentence, vec![a, b]);
        }
    }

    /// `single-leader`. A node elected twice could give two entries one txid.
    fn elected_once(&mut self, charter: &Charter, node: NodeId, term: Term) {
        if self.sequencer(term) == Some(node) {
            let name = self.name(charter, node);
            let sentence = format!("{name} is elected sequencer of term {term} a second time");
            self.violate(Property::SingleLeader, sentence, vec![name]);
        }
    }

    /// `single-leader`.
    fn one_sequencer(&mut self, charter: &Charter, node: NodeId, term: Term) {
        let first = *self.reign(term).sequencer.get_or_insert(node);
        if first != node {
            let [a, b] = [first, node].map(|id| self.name(charter, id));
            let sentence = format!("{a} and {b} are both sequencer of term {term}");
            self.violate(Property::SingleLeader, sentence, vec![a, b]);
        }
    }

    /// `log-matching`: a txid always names the same entry after the same txid, so by induction
    /// it names one whole log.
    fn logs_match(
        &mut self,
        charter: &Charter,
        node: NodeId,
        index: Index,
        previous: Term,
        entry: &Entry,
    ) {
        let term = entry.term;
        let txid = Txid { term, index };
        if let Some((known_previous, known)) = self.entries.get(&txid) {
            let how = if known != entry {
                "is not the one"
            } else if *known_previous != previous {
                "follows another entry than the one"
            } else {
                return;
            };
            let name = self.name(charter, node);
            let sentence = format!("{name}'s entry {txid} {how} first seen with that txid");
            let blame = self.with_sequencer(charter, node, term);
            return self.violate(Property::LogMatching, sentence, blame);
        }
        self.entries.insert(txid, (previous, entry.clone()));
        if let Kind::Roster(roster) = &entry.kind {
            self.rosters.insert(txid, roster.clone());
        }
        if previous < term && self.reign(term).base.is_none() {
            self.reign(term).base = Some(Txid { term: previous, index: index - 1 });
            self.inherits_commits(charter, term);
        }
    }

    /// The entry at `index` in the log of this term's sequencer, if the monitor has seen enough.
    pub(super) fn txid_at(&self, mut term: Term, index: Index) -> Option<Txid> {
        while term > Term::ZERO {
            match self.reigns.get(&term).and_then(|reign| reign.base) {
                Some(base) if index <= base.index => term = base.term,
                Some(_) => break,
                None if self.entries.contains_key(&Txid { term, index }) => break,
                None => return None,
            }
        }
        Some(Txid { term, index })
    }

    /// Whether the log that ends at `last` is known not to hold `txid`.
    pub(super) fn lacks(&self, last: Txid, txid: Txid) -> bool {
        let there = || self.txid_at(last.term, txid.index);
        last.index < txid.index || there().is_some_and(|there| there != txid)
    }

    pub(super) fn reign(&mut self, term: Term) -> &mut Reign {
        self.reigns.entry(term).or_default()
    }

    pub(super) fn sequencer(&self, term: Term) -> Option<NodeId> {
        self.reigns.get(&term)?.sequencer
    }

    pub(super) fn name(&self, charter: &Charter, node: NodeId) -> String {
        let later = || self.rosters.values().rev().find_map(|it| it.member(node));
        match charter.founding.member(node).or_else(later) {
            Some(member) => member.name.clone(),
            None => format!("node {}", node.number()),
        }
    }

    /// The names of `node` and of the sequencer of `term`.
    pub(super) fn with_sequencer(
        &self,
        charter: &Charter,
        node: NodeId,
        term: Term,
    ) -> Vec<String> {
        let sequencer = self.sequencer(term).filter(|&it| it != node);
        let nodes = [node].into_iter().chain(sequencer);
        nodes.map(|id| self.name(charter, id)).collect()
    }

    pub(super) fn reach(&mut self, witness: Property) {
        self.found = self.found.with(witness);
    }

    pub(super) fn violate(&mut self, property: Property, sentence: String, blame: Vec<String>) {
        if !self.found.contains(property) {
            self.found = self.found.with(property);
            self.violations.push(Violation { property, sentence, blame });
        }
    }
}
