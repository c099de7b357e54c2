//! Tells the states that a run has met from those that it has not.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use crate::protocol::{Node, NodeSet, Role, Term};
use crate::simulation::outcome::Digester;

/// A node's state without its entries and timers, so that steady work leaves it as it is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeState {
    pub term: Term,
    pub phase: Phase,
    pub voters: NodeSet,
    pub in_sync: NodeSet,
}

/// The part of a [`NodeState`] that names no term and no node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Phase {
    role: Role,
    is_processor: bool,
    pub hears_a_sequencer: bool,
    is_in_round: bool,
    has_voted: bool,
    pub has_lost_entries: bool,
    is_in_doubt: bool,
    has_entry_of_its_term: bool,
    is_roster_committed: bool,
    min_sites: u8,
}

impl NodeState {
    pub fn of(node: &Node) -> Self {
        let phase = Phase {
            role: node.role(),
            is_processor: node.is_processor(),
            hears_a_sequencer: node.sequencer().is_some(),
            is_in_round: node.round().is_some(),
            has_voted: node.ballot().vote.is_some(),
            has_lost_entries: node.ballot().lost.is_some() && !node.is_in_doubt(),
            is_in_doubt: node.is_in_doubt(),
            has_entry_of_its_term: node.log().last().term == node.term(),
            is_roster_committed: node.log().roster_start() <= node.commit(),
            min_sites: node.min_sites(),
        };
        let roster = node.roster();
        Self { term: node.term(), phase, voters: roster.voters, in_sync: roster.in_sync }
    }
}

/// It belongs to one run, so that no seed depends on which others have run.
#[derive(Default)]
pub struct Seen(BTreeSet<u64>);

impl Seen {
    /// True only the first time.
    pub fn is_new(&mut self, state: impl Hash) -> bool {
        self.0.insert(digest(state))
    }
}

pub fn digest(value: impl Hash) -> u64 {
    let mut digester = Digester::default();
    value.hash(&mut digester);
    digester.finish()
}
