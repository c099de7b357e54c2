//! Runs the guards on the values in the real core.

use itertools::Itertools;

use super::guards::{Logic, Quorums, Stored};
use crate::protocol::{Ballot, Entry, Index, Log, NodeId, NodeSet, Roster, Settings, Term, Txid};

/// The txids of a log from its commit index on, as the last entry of each term.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Txids {
    commit: Index,
    ends: Vec<Txid>,
}

impl Txids {
    pub fn new<'a>(commit: Txid, later: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut txids = Self { commit: commit.index, ends: vec![commit] };
        for (index, entry) in (commit.index + 1).onward().zip(later) {
            txids.ends.pop_if(|end| end.term == entry.term);
            txids.ends.push(Txid { term: entry.term, index });
        }
        txids
    }

    /// Takes a step for each term, and a search for where each begins.
    pub fn of(log: &Log, commit: Index) -> Self {
        let commit = commit.clamp(log.base().index, log.last().index);
        let mut ends = vec![log.last()];
        while let Some(earlier) =
            last_where(commit, ends[0].index, |at| log.txid(at).unwrap().term < ends[0].term)
        {
            ends.insert(0, log.txid(earlier).unwrap());
        }
        Self { commit, ends }
    }

    pub fn commit(&self) -> Index {
        self.commit
    }

    pub fn last(&self) -> Txid {
        *self.ends.last().expect("the commit index has a txid")
    }

    /// The entry at `index`, or the nearest that is known.
    pub fn at(&self, index: Index) -> Txid {
        let index = index.clamp(self.commit, self.last().index);
        let end = self.ends.iter().find(|end| end.index >= index).expect("it is within the log");
        Txid { term: end.term, index }
    }

    /// What lies before the commit index is the same in every log that matters.
    pub fn has(&self, txid: Txid) -> bool {
        txid.index < self.commit || self.at(txid.index) == txid
    }

    /// How far `log` is the same as this one, unless they differ in what has committed.
    pub fn shared_with(&self, log: &Log) -> Option<Index> {
        last_where(self.commit, self.last().index, |at| log.holds(self.at(at)))
    }
}

/// The last index in `first..=last` that passes `test`, which all before it pass too.
fn last_where(first: Index, last: Index, test: impl Fn(Index) -> bool) -> Option<Index> {
    let (mut good, mut bad) = (test(first).then_some(first)?, last + 1);
    while bad - good > 1 {
        let middle = good + (bad - good) / 2;
        *(if test(middle) { &mut good } else { &mut bad }) = middle;
    }
    Some(good)
}

pub struct Values<'a> {
    /// Every entry that a guard asks about is in this log, or is in no log of the node's.
    pub log: &'a Txids,
    /// Where the nodes are.
    pub roster: &'a Roster,
    pub settings: &'a Settings,
}

impl Values<'_> {
    pub fn stored(&self, ballot: Ballot, log: Txid) -> Stored<Self> {
        Stored {
            term: ballot.term,
            has_voted: ballot.vote.is_some(),
            vote: ballot.vote.unwrap_or(NodeId::new(0)),
            log,
            damaged: ballot.lost.is_some(),
            claim: ballot.lost.unwrap_or(log),
            in_doubt: ballot.lost == Some(Txid::UNKNOWN),
        }
    }

    pub fn quorums(&self, roster: &Roster) -> Quorums<Self> {
        Quorums {
            voters: roster.voters,
            in_sync: roster.in_sync.intersection(roster.voters),
            relaxed: roster.min_sites < self.settings.min_sites,
        }
    }
}

impl Logic for Values<'_> {
    type Bool = bool;
    type Node = NodeId;
    type Nodes = NodeSet;
    type Term = Term;
    type Entry = Txid;

    fn same_node(&self, a: NodeId, b: NodeId) -> bool {
        a == b
    }

    fn same_nodes(&self, a: NodeSet, b: NodeSet) -> bool {
        a == b
    }

    fn same_entry(&self, a: Txid, b: Txid) -> bool {
        a == b
    }

    fn at_most(&self, a: Term, b: Term) -> bool {
        a <= b
    }

    fn term_of(&self, entry: Txid) -> Term {
        entry.term
    }

    fn not_ahead(&self, a: Txid, b: Txid) -> bool {
        (a.term, a.index) <= (b.term, b.index)
    }

    fn no_longer(&self, a: Txid, b: Txid) -> bool {
        a.index <= b.index
    }

    fn holds(&self, log: Txid, entry: Txid) -> bool {
        entry.index <= log.index && self.log.has(log) && self.log.has(entry)
    }

    fn is_majority(&self, nodes: NodeSet, voters: NodeSet) -> bool {
        2 * nodes.intersection(voters).len() > voters.len()
    }

    fn are_near(&self, a: NodeSet, b: NodeSet) -> bool {
        a.minus(b).len() + b.minus(a).len() <= 1
    }

    fn spans_sites(&self, nodes: NodeSet) -> bool {
        let members = self.roster.members.iter().filter(|member| nodes.contains(member.id));
        members.map(|member| &member.site).unique().count() >= self.settings.min_sites.into()
    }

    fn all(&self, nodes: NodeSet, test: impl Fn(NodeId) -> bool) -> bool {
        nodes.iter().all(test)
    }
}
