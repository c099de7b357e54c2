//! Replicas compare checksums, so that an application that is not deterministic is caught.
//!
//! It is off the commit path: a difference is found within about T/2 of the entry that made it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::checksums::{Checksums, Sample};
use super::peers::Note;
use super::{Driver, World};
use crate::protocol::{Index, NodeId, NodeSet};
use crate::service::{Digest, TailEnd};

/// With nothing new, a claim is repeated after this many quarters of T, in case it was lost.
const REPEAT_AFTER: u32 = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Claim {
    samples: Vec<Sample>,
    /// A majority of the voters agrees with the sender up to here.
    backed: Index,
    /// The `app_settings` in the sender's cluster file.
    settings: Digest,
}

#[derive(Debug, Default)]
pub(super) struct Audit {
    peers: BTreeMap<NodeId, Comparison>,
    /// Where this node left a majority that agrees. It lasts until a restart.
    pub(super) outvoted: Option<RangeInclusive<Index>>,
    pub(super) due: Duration,
    /// The last index and the `backed` that were claimed last, and how many rounds ago.
    claimed: (Index, Index),
    quiet_rounds: u32,
}

#[derive(Debug, Default)]
struct Comparison {
    settings: Digest,
    backed: Index,
    agreed: Index,
    /// The lowest index at which the two are known to differ.
    differs: Option<Index>,
    /// The peer's samples of entries that this node has yet to apply.
    ahead: Vec<Sample>,
}

impl Comparison {
    fn compare(&mut self, own: &Checksums, samples: Vec<Sample>) {
        let is_waiting = self.ahead.iter().any(|&(index, _)| index > own.last_index());
        for (index, theirs) in std::mem::take(&mut self.ahead).into_iter().chain(samples.clone()) {
            match own.at(index) {
                Some(ours) if ours == theirs => self.agreed = self.agreed.max(index),
                Some(_) => self.differs = Some(self.differs.map_or(index, |it| it.min(index))),
                // The oldest are kept, or a node that always lags would never compare any.
                None if index > own.last_index() && !(is_waiting && self.ahead.len() >= 2) => {
                    self.ahead.push((index, theirs));
                }
                None => {}
            }
        }
        // The peer has since replayed its log, or been given another's state.
        self.differs.take_if(|differs| *differs <= self.agreed);
    }

    fn difference(&self) -> Option<RangeInclusive<Index>> {
        self.differs.map(|differs| self.agreed + 1..=differs)
    }
}

impl Audit {
    pub(super) fn differences(&self) -> Vec<(NodeId, RangeInclusive<Index>)> {
        self.peers.iter().filter_map(|(&id, peer)| Some((id, peer.difference()?))).collect()
    }

    pub(super) fn those_with_settings(&self, settings: Digest) -> NodeSet {
        self.peers.iter().filter(|(_, peer)| peer.settings == settings).map(|(&id, _)| id).collect()
    }

    /// The peer may come back with another state and another cluster file.
    pub(super) fn greet(&mut self, peer: NodeId) {
        self.peers.remove(&peer);
        self.quiet_rounds = REPEAT_AFTER;
    }

    /// Why this node serves no output.
    pub(super) fn refusal(&self) -> Option<TailEnd> {
        self.outvoted.as_ref().map(|_| TailEnd::Diverged)
    }
}

impl<W: World> Driver<W> {
    pub(super) fn keep_auditing(&mut self) {
        if self.clock.now < self.audit.due {
            return;
        }
        self.audit.due = self.clock.now + self.setup.settings.timeout / 4;
        let roster = self.node.roster().clone();
        self.audit.peers.retain(|&id, _| roster.member(id).is_some());
        for peer in self.audit.peers.keys().copied().collect_vec() {
            self.compare_with(peer, Vec::new());
        }
        let news = (self.applier.checksums.last_index(), self.backed());
        self.audit.quiet_rounds += 1;
        if news != self.audit.claimed || self.audit.quiet_rounds >= REPEAT_AFTER {
            (self.audit.claimed, self.audit.quiet_rounds) = (news, 0);
            for peer in self.peers.linked.intersection(roster.everyone()).iter() {
                self.claim_latest(peer);
            }
        }
    }

    /// A processor that is outvoted answers nobody, and keeps the role if it is alone in its site.
    pub(super) fn should_answer(&self) -> bool {
        let processor = self.audit.peers.get(&self.node.roster().processor);
        let is_overruled =
            || processor.and_then(|it| it.differs).is_some_and(|at| at <= self.backed());
        self.audit.outvoted.is_none()
            && (self.node.is_processor() || (self.is_sequencer() && is_overruled()))
    }

    fn backed(&self) -> Index {
        let voters = self.node.roster().voters;
        let agreed = |voter| match self.audit.peers.get(&voter) {
            _ if voter == self.node.id() => self.applier.checksums.last_index(),
            peer => peer.map_or(Index::ZERO, |peer| peer.agreed),
        };
        voters.iter().map(agreed).sorted().rev().nth(voters.len() / 2).unwrap_or_default()
    }

    pub(super) fn claim_latest(&mut self, peer: NodeId) {
        self.claim(peer, self.applier.checksums.latest());
    }

    fn claim(&mut self, peer: NodeId, samples: Vec<Sample>) {
        let (backed, settings) = (self.backed(), Digest::of(&self.setup.app_settings));
        self.tell(peer, &Note::Claim(Claim { samples, backed, settings }));
    }

    pub(super) fn on_claim(&mut self, from: NodeId, claim: Claim) {
        if self.node.roster().member(from).is_some() {
            let peer = self.audit.peers.entry(from).or_default();
            (peer.settings, peer.backed) = (claim.settings, claim.backed);
            self.compare_with(from, claim.samples);
        }
    }

    fn compare_with(&mut self, id: NodeId, samples: Vec<Sample>) {
        let Some(peer) = self.audit.peers.get_mut(&id) else { return };
        let is_news = peer.differs.is_none();
        peer.compare(&self.applier.checksums, samples);
        let Some(entries) = peer.difference() else { return };
        if *entries.end() <= peer.backed {
            if self.audit.outvoted.is_none() {
                tracing::error!(
                    ?entries,
                    "this node's application has diverged from the majority's, so it serves no \
                     reply or output; see `diarchy status`"
                );
            }
            self.audit.outvoted = self
                .audit
                .outvoted
                .iter()
                .cloned()
                .chain([entries.clone()])
                .min_by_key(|it| *it.end() - *it.start());
        }
        if is_news {
            let node = self.node.roster().member(id).map(|member| &member.name);
            tracing::error!(node, ?entries, "a peer's replies or outputs differ from this node's");
            // So that the peer can tell more closely where it began.
            self.claim(id, self.applier.checksums.all());
        }
    }
}
