//! The properties of commits.

use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use itertools::Itertools;

use super::{Charter, History};
use crate::models::Property;
use crate::models::view::listed;
use crate::protocol::{Index, Kind, NodeId, Roster, Term, Txid};

impl History {
    pub(super) fn announced(&mut self, charter: &Charter, node: NodeId, term: Term, index: Index) {
        let Some(txid) = self.txid_at(term, index) else {
            return;
        };
        if txid.term == term && self.reign(term).committed < Some(index) {
            self.commit(charter, node, txid);
        } else {
            self.applied(charter, node, txid);
        }
    }

    /// Whoever is first to treat an entry as committed answers for the commit rule.
    pub(super) fn applied(&mut self, charter: &Charter, node: NodeId, txid: Txid) {
        if txid.index > self.committed.index {
            self.commit(charter, node, txid);
        } else {
            self.agree(charter, node, txid);
        }
    }

    fn commit(&mut self, charter: &Charter, node: NodeId, txid: Txid) {
        if let Some(roster) = self.roster_at(txid) {
            self.all_have_stored(charter, node, txid, &roster);
            self.spans_sites(charter, node, txid, &roster);
        }
        let reign = self.reign(txid.term);
        reign.stored.retain(|_, stored| *stored > txid.index);
        if reign.committed.replace(txid.index).is_none() {
            let terms = self.reigns.values().filter(|it| it.committed.is_some());
            match terms.take(3).count() {
                2 => self.reach(Property::SecondTermCommits),
                3 => self.reach(Property::ThirdTermCommits),
                _ => {}
            }
        }
        self.reach_witnesses_up_to(txid);
        self.agree(charter, node, txid);
        let later = self.reigns.range((Excluded(txid.term), Unbounded));
        for term in later.map(|(&term, _)| term).collect_vec() {
            self.inherits(charter, term, txid);
        }
    }

    /// `all-ack-before-commit`.
    fn all_have_stored(&mut self, charter: &Charter, node: NodeId, txid: Txid, roster: &Roster) {
        let stored = &self.reign(txid.term).stored;
        let lacks = |id: &NodeId| stored.get(id) < Some(&txid.index);
        if let Some(replica) = roster.in_sync.minus(charter.unseen).iter().find(lacks) {
            let [a, b] = [node, replica].map(|id| self.name(charter, id));
            let sentence =
                format!("{a} commits entry {txid}, which the in-sync {b} has never had on disk");
            self.violate(Property::AllAckBeforeCommit, sentence, vec![a, b]);
        }
    }

    /// `site-durable`, by the sites that the nodes are really in.
    fn spans_sites(&mut self, charter: &Charter, node: NodeId, txid: Txid, roster: &Roster) {
        let site = |id| {
            let told = roster.member(id)?;
            let founder = charter.founding.member(id).filter(|it| it.name == told.name);
            Some(&founder.unwrap_or(told).site)
        };
        let sites = roster.in_sync.iter().filter_map(site).unique().count();
        let configured = charter.settings.min_sites;
        let needed = if self.waived { roster.min_sites } else { roster.min_sites.max(configured) };
        if sites < needed.into() {
            let name = self.name(charter, node);
            let replicas = roster.in_sync.iter().map(|id| self.name(charter, id));
            let replicas = replicas.collect_vec();
            let sentence = format!(
                "{name} commits entry {txid} on the disks of {}, which span {sites} of the {needed} sites needed",
                listed(&replicas)
            );
            return self.violate(Property::SiteDurable, sentence, replicas);
        }
        if sites < configured.into() {
            self.reach(Property::WaiverCommits);
        }
        if let Some(sequencer) = self.sequencer(txid.term)
            && sites > 1
            && !charter.settings.classic_layout
            && site(sequencer) == site(roster.processor)
        {
            let [a, b] = [sequencer, roster.processor].map(|id| self.name(charter, id));
            let sentence =
                format!("entry {txid} commits with sequencer {a} and processor {b} in one site");
            self.violate(Property::SiteDurable, sentence, vec![a, b]);
        }
    }

    /// `agreement`: all commits lie on one log.
    pub(super) fn agree(&mut self, charter: &Charter, node: NodeId, txid: Txid) {
        let known = self.committed;
        let (shorter, longer) =
            if txid.index > known.index { (known, txid) } else { (txid, known) };
        if self.lacks(longer, shorter) {
            let name = self.name(charter, node);
            let sentence = format!(
                "{name} commits entry {txid}, but {known} is committed, and their logs differ at index {}",
                shorter.index
            );
            let blame = self.with_sequencer(charter, node, known.term);
            self.violate(Property::Agreement, sentence, blame);
        }
        self.committed = longer;
    }

    /// `committed-stays`, for a new sequencer. The latest earlier commit stands for the rest,
    /// since its own sequencer was checked against them.
    pub(super) fn inherits_commits(&mut self, charter: &Charter, term: Term) {
        let mut earlier = self.reigns.range(..term).rev();
        let latest = earlier.find_map(|(&term, it)| it.committed.map(|index| Txid { term, index }));
        if let Some(txid) = latest {
            self.inherits(charter, term, txid);
        }
    }

    /// `committed-stays`. Otherwise a client could be told of a trade that is then forgotten.
    fn inherits(&mut self, charter: &Charter, term: Term, txid: Txid) {
        let reign = &self.reigns[&term];
        if let (Some(base), Some(sequencer)) = (reign.base, reign.sequencer)
            && self.lacks(base, txid)
        {
            let name = self.name(charter, sequencer);
            let sentence =
                format!("{name} is sequencer of term {term} without the committed entry {txid}");
            let blame = self.with_sequencer(charter, sequencer, txid.term);
            self.violate(Property::CommittedStays, sentence, blame);
        }
    }

    /// `fresh-reads`.
    pub(super) fn is_fresh(&mut self, charter: &Charter, node: NodeId, number: u8, seen: Txid) {
        self.reach(Property::ReadAnswered);
        let due = self.reads[&(node, number)];
        if seen.index < due.index {
            let name = self.name(charter, node);
            let sentence = format!(
                "{name} answers a read as of entry {seen}, though {due} had committed before it began"
            );
            let blame = self.with_sequencer(charter, node, due.term);
            self.violate(Property::FreshReads, sentence, blame);
        }
    }

    /// Every term begins with a roster, so the one in force is of the entry's own term.
    fn roster_at(&self, txid: Txid) -> Option<Arc<Roster>> {
        let (at, roster) = self.rosters.range(..=txid).next_back()?;
        (at.term == txid.term).then(|| roster.clone())
    }

    fn reach_witnesses_up_to(&mut self, txid: Txid) {
        self.reach(Property::EntryCommits);
        let committed = self.committed.index;
        let mut reached = Vec::new();
        let mut next = self.entries.get_key_value(&txid);
        while let Some((at, (term, entry))) = next.filter(|(at, _)| at.index > committed) {
            let previous = Txid { term: *term, index: at.index - 1 };
            match (&entry.kind, self.roster_at(previous)) {
                (Kind::Command(_), _) => reached.push(Property::CommandCommits),
                (Kind::Roster(new), Some(old)) if previous.term == at.term => {
                    reached.extend(changes(&old, new));
                }
                (Kind::Roster(_), _) => {}
            }
            next = self.entries.get_key_value(&previous);
        }
        reached.into_iter().for_each(|witness| self.reach(witness));
    }
}

fn changes(old: &Roster, new: &Roster) -> impl Iterator<Item = Property> + use<> {
    let differences = [
        (old.in_sync.minus(new.in_sync), Property::RosterShrinks),
        (new.in_sync.minus(old.in_sync), Property::RosterGrows),
        (old.voters.minus(new.voters), Property::VoterLeaves),
        (new.voters.minus(old.voters), Property::VoterJoins),
    ];
    let real = differences.into_iter().filter(|(who, _)| !who.is_empty());
    real.map(|(_, witness)| witness)
}
