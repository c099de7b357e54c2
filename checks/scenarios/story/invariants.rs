//! The safety properties, judged from what reaches the disks and the network.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use diarchy::protocol::{
    Entry, Event, Index, Kind, Message, Node, NodeId, NodeSet, Roster, Settings, Term, Txid, Write,
};

use super::disk::Disk;

#[derive(Clone, Default)]
pub struct Invariants {
    candidates: BTreeMap<Term, NodeId>,
    sequencers: BTreeMap<Term, NodeId>,
    flushed: BTreeMap<Txid, Flushed>,
    /// The highest commit.
    commit: Txid,
    /// Every entry that any node has applied.
    pub history: Vec<Entry>,
}

#[derive(Clone)]
struct Flushed {
    entry: Entry,
    previous: Txid,
    roster: Arc<Roster>,
    holders: NodeSet,
}

impl Invariants {
    /// Call it once `disk` holds `write`.
    pub fn flushed(&mut self, node: NodeId, disk: &Disk, write: &Write) {
        for (index, entry) in write.first.onward().zip(write.entries.iter()) {
            let previous = disk.txid(index - 1).unwrap();
            let roster = match &entry.kind {
                Kind::Roster(roster) => roster.clone(),
                Kind::Command(_) => self.flushed[&previous].roster.clone(),
            };
            let new = Flushed { entry: entry.clone(), previous, roster, holders: NodeSet::EMPTY };
            let known = self.flushed.entry(Txid { term: entry.term, index }).or_insert(new);
            assert!(known.entry == *entry && known.previous == previous, "log-matching");
            known.holders = known.holders.with(node);
        }
    }

    /// A promise must be on the sender's disk before it leaves.
    pub fn sent(&mut self, node: NodeId, disk: &Disk, to: NodeSet, message: &Message) {
        assert!(!to.is_empty() && !to.contains(node), "a message to nobody, or to its sender");
        let is_kept = |term, vote| disk.ballot.term > term || disk.ballot.vote == vote;
        let is_flushed = match *message {
            Message::Endorse { round, .. } => disk.ballot.term >= round,
            Message::Vote { term, .. } => disk.ballot.term >= term && is_kept(term, to.first()),
            Message::Ack { term, index, .. } => {
                disk.ballot.term >= term && disk.last().index >= index
            }
            Message::RequestVote { term, .. } => {
                assert_eq!(self.candidates.insert(term, node), None, "no-split-vote");
                disk.ballot.term >= term && is_kept(term, Some(node))
            }
            Message::Testify { term, granted: true, .. } => {
                disk.ballot.term >= term && is_kept(term, Some(node))
            }
            _ => true,
        };
        assert!(is_flushed, "{message:?} left before its flush");
    }

    pub fn reported(&mut self, node: &Node, event: &Event) {
        match event {
            Event::Elected { term, .. } => {
                assert_eq!(self.sequencers.insert(*term, node.id()), None, "single-leader");
                let is_earlier = *term < self.commit.term;
                assert!(is_earlier || node.log().holds(self.commit), "committed-stays");
            }
            Event::Roster { roster, .. } => {
                let counted = roster.in_sync.intersection(roster.voters);
                assert!(2 * counted.len() > roster.voters.len(), "a minority is in sync");
                assert!(roster.in_sync.includes(NodeSet::of(node.id()).with(roster.processor)));
            }
            _ => {}
        }
    }

    /// The first node to pass an index is the one that applied the commit rule there, in the
    /// `term` that it had before the step.
    pub fn stepped(&mut self, node: &Node, term: Term, settings: &Settings) {
        if node.commit() <= self.commit.index {
            return;
        }
        let txid = node.log().txid(node.commit()).expect("a commit lies inside the log");
        assert_eq!(txid.term, term, "an entry committed outside its term");
        let Flushed { roster, holders, .. } = self.flushed.get(&txid).expect("nobody flushed it");
        assert!(holders.includes(roster.in_sync), "all-ack-before-commit");
        let site = |id| &roster.member(id).unwrap().site;
        let sites = roster.in_sync.iter().map(site).collect::<BTreeSet<_>>().len();
        let is_split = site(roster.processor) != site(self.sequencers[&txid.term]);
        assert!(sites >= roster.min_sites.into(), "site-durable");
        assert!(sites == 1 || is_split || settings.classic_layout, "site-durable");
        self.commit = txid;
    }

    pub fn applied(&mut self, first: Index, entries: &[Entry]) {
        for (at, entry) in (first.0 as usize - 1..).zip(entries) {
            match self.history.get(at) {
                Some(agreed) => assert_eq!(entry, agreed, "agreement"),
                None => self.history.push(entry.clone()),
            }
        }
    }
}
