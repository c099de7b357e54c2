//! Replicas compare checksums, so that an application that is not deterministic is caught.
//!
//! It is off the commit path: a difference is found within about T/2 of the entry that made it.

mod comparison;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use comparison::{Cause, Comparison};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::checksums::Sample;
use super::evidence::{Mismatch, Served};
use super::peers::Note;
use super::{Driver, World};
use crate::protocol::{Index, NodeId, NodeSet, Txid};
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

/// Goes before each [`Claim`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Testimony {
    applied: Txid,
    served: Served,
    /// A checksum that any replay must give.
    settled: Option<Sample>,
    is_stopped: bool,
}

#[derive(Debug, Default)]
pub(super) struct Audit {
    peers: BTreeMap<NodeId, Comparison>,
    /// Where this node's results went wrong, which has stopped its application until a restart.
    pub(super) outvoted: Option<RangeInclusive<Index>>,
    cause: Option<Cause>,
    /// The checksum that it should have given there.
    right: Option<Sample>,
    /// That is a peer's word, which has replaced this node's own evidence.
    is_overruled: bool,
    /// Those that have testified since this node started, and so since its program may have changed.
    witnesses: NodeSet,
    pub(super) due: Duration,
    /// The last index, `backed` and `Served` that were claimed last, and how many rounds ago.
    claimed: (Index, Index, Served),
    quiet_rounds: u32,
}

impl Audit {
    /// A node whose results differ from those served before lists itself too.
    pub(super) fn differences(&self, own: NodeId) -> Vec<(NodeId, RangeInclusive<Index>)> {
        let replayed = self.outvoted.clone().filter(|_| self.cause == Some(Cause::Served));
        let peers = self.peers.iter().filter_map(|(&id, peer)| Some((id, peer.difference()?)));
        peers.chain(replayed.map(|entries| (own, entries))).collect()
    }

    pub(super) fn those_with_settings(&self, settings: Digest) -> NodeSet {
        self.those(|peer| peer.settings == settings)
    }

    /// The peers that are known to run a later release than 0.1.0.
    pub(super) fn upgraded(&self) -> NodeSet {
        self.those(|peer| peer.served.is_some())
    }

    fn those(&self, test: impl Fn(&Comparison) -> bool) -> NodeSet {
        self.peers.iter().filter(|(_, peer)| test(peer)).map(|(&id, _)| id).collect()
    }

    /// Why this node serves no output.
    pub(super) fn refusal(&self) -> Option<TailEnd> {
        self.outvoted.as_ref().map(|_| TailEnd::Diverged)
    }
}

impl<W: World> Driver<W> {
    /// The peer may have come back with another state and another cluster file. It hears what was
    /// served before it gets any entry to replay.
    pub(super) fn greet_for_audit(&mut self, peer: NodeId) {
        self.audit.peers.remove(&peer);
        self.audit.quiet_rounds = REPEAT_AFTER;
        self.claim_latest(peer);
    }

    pub(super) fn keep_auditing(&mut self) {
        self.heed_mismatch();
        if self.clock.now < self.audit.due {
            return;
        }
        self.audit.due = self.clock.now + self.setup.settings.timeout / 4;
        let roster = self.node.roster().clone();
        self.audit.peers.retain(|&id, _| roster.member(id).is_some());
        for peer in self.audit.peers.keys().copied().collect_vec() {
            self.compare_with(peer, Vec::new());
        }
        let backed = self.backed();
        self.note_served(Served { confirmed: backed, ..Served::default() });
        let news = (self.applier.checksums.last_index(), backed, self.applier.evidence.served());
        self.audit.quiet_rounds += 1;
        if news != self.audit.claimed || self.audit.quiet_rounds >= REPEAT_AFTER {
            (self.audit.claimed, self.audit.quiet_rounds) = (news, 0);
            for peer in self.peers.linked.intersection(roster.everyone()).iter() {
                self.claim_latest(peer);
            }
        }
    }

    pub(super) fn note_served(&mut self, served: Served) {
        if self.audit.outvoted.is_none() {
            self.applier.evidence.raise(served);
        }
    }

    /// A processor that is outvoted answers nobody, and keeps the role if it is alone in its site.
    pub(super) fn should_answer(&self) -> bool {
        let is_overruled = |it: &Comparison| {
            it.is_stopped
                || it.differs.is_some_and(|(at, _)| it.served.is_none() && at <= self.backed())
        };
        let processor = self.audit.peers.get(&self.node.roster().processor);
        self.audit.outvoted.is_none()
            && (self.node.is_processor()
                || (self.is_sequencer() && processor.is_some_and(is_overruled)))
    }

    /// A node whose application has stopped backs nobody.
    fn backed(&self) -> Index {
        let (voters, own) = (self.node.roster().voters, self.applier.evidence.verified());
        let agreed = |voter| match self.audit.peers.get(&voter) {
            _ if self.audit.outvoted.is_some() => Index::ZERO,
            _ if voter == self.node.id() => own,
            peer => peer.filter(|it| !it.is_stopped).map_or(Index::ZERO, |it| it.agreed.min(own)),
        };
        voters.reached_by_majority(agreed)
    }

    pub(super) fn claim_latest(&mut self, peer: NodeId) {
        self.claim(peer, self.applier.checksums.latest());
    }

    fn claim(&mut self, peer: NodeId, samples: Vec<Sample>) {
        let served = self.applier.evidence.served();
        let settled = self.applier.checksums.at_or_before(served.read.max(served.confirmed));
        let testimony = Testimony {
            applied: self.node.log().checkpoint().last,
            served,
            settled: settled.into_iter().chain(self.audit.right).max_by_key(|&(index, _)| index),
            is_stopped: self.audit.outvoted.is_some(),
        };
        self.tell(peer, &Note::Testimony(testimony));
        let (backed, settings) = (self.backed(), Digest::of(&self.setup.app_settings));
        self.tell(peer, &Note::Claim(Claim { samples, backed, settings }));
    }

    pub(super) fn on_testimony(&mut self, from: NodeId, testimony: Testimony) {
        let Testimony { applied, served, settled, is_stopped } = testimony;
        let is_forked = self.contradicts_log(applied);
        let peer = self.audit.peers.entry(from).or_default();
        // The results of other entries say nothing of this node's application.
        (peer.served, peer.is_stopped) =
            (Some(if is_forked { Served::default() } else { served }), is_stopped);
        let is_first = !self.audit.witnesses.contains(from) && self.audit.outvoted.is_none();
        let Some(right @ (index, checksum)) = settled.filter(|_| is_first && !is_forked) else {
            return;
        };
        self.audit.witnesses = self.audit.witnesses.with(from);
        let Served { read, confirmed } = self.applier.evidence.served();
        if index > self.node.log().applied() {
            self.applier.evidence.expect(right);
        } else if is_stopped
            && read.max(confirmed) < index
            && self.applier.checksums.at(index).is_some_and(|own| own != checksum)
        {
            self.give_way(read.max(confirmed) + 1..=index, right, Cause::Served);
        }
    }

    /// Whether a peer that has applied this entry has committed another log than this node.
    fn contradicts_log(&self, theirs: Txid) -> bool {
        let (log, ours) = (self.node.log(), self.node.log().checkpoint().last);
        match theirs.index <= ours.index {
            true => log.txid(theirs.index).is_some_and(|held| held != theirs),
            false => theirs.term < ours.term,
        }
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
        let (in_common, difference) =
            (peer.served_in_common(), peer.difference().zip(peer.differs));
        let cause = peer.overrules(self.applier.evidence.served());
        self.note_served(in_common);
        let Some((entries, theirs)) = difference else { return };
        if let Some(cause) = cause {
            self.give_way(entries.clone(), theirs, cause);
        }
        if is_news {
            let node = self.node.roster().member(id).map(|member| &member.name);
            tracing::error!(node, ?entries, "a peer's replies or outputs differ from this node's");
            // So that the peer can tell more closely where it began.
            self.claim(id, self.applier.checksums.all());
        }
    }

    pub(super) fn heed_mismatch(&mut self) {
        if let Some(Mismatch { entries, due }) = self.applier.mismatch.take() {
            self.stop_application(entries, Cause::Served);
            self.audit.right = due;
        }
    }

    /// The right checksum replaces this node's own on its disk, so only a mended program passes.
    fn give_way(&mut self, entries: RangeInclusive<Index>, right: Sample, cause: Cause) {
        if !self.audit.is_overruled || self.audit.right.is_some_and(|known| right.0 < known.0) {
            self.applier.evidence.overrule(*entries.start() - 1, right);
            (self.audit.right, self.audit.is_overruled) = (Some(right), true);
        }
        self.stop_application(entries, cause);
    }

    /// Once it has stopped, this can only place the fault more closely.
    fn stop_application(&mut self, entries: RangeInclusive<Index>, cause: Cause) {
        self.applier.service.halt();
        self.audit.cause = self.audit.cause.max(Some(cause));
        let vagueness = |it: &RangeInclusive<Index>| (*it.end(), *it.end() - *it.start());
        if self.audit.outvoted.as_ref().is_some_and(|known| vagueness(known) <= vagueness(&entries))
        {
            return;
        }
        let place = crate::service::place_of(&entries);
        match cause {
            Cause::Served => tracing::error!(
                "the application has stopped {place}: its replies or outputs differ from those \
                 served before. Start this node with the program that gave them; to change the \
                 program, see \"Upgrade an application\" in docs/runbook.md"
            ),
            Cause::Majority => tracing::error!(
                "the application has stopped {place}: it has diverged from the majority's, so \
                 this node serves no reply or output; see `diarchy status`"
            ),
        }
        (self.audit.outvoted, self.audit.quiet_rounds) = (Some(entries), REPEAT_AFTER);
    }
}
