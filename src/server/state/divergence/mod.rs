//! Replicas compare checksums, so that an application that is not deterministic is caught.
//!
//! It is off the commit path: a difference is found within about T/2 of the entry that made it.

mod checksums;
mod comparison;
mod evidence;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use self::evidence::{Evidence, EvidenceRecord};

use self::checksums::{Checksums, Sample};
use self::comparison::{Cause, Comparison};
use self::evidence::{Mismatch, Schedule, Served};
use crate::protocol::{Index, Log, NodeId, NodeSet, Txid};
use crate::server::Context;
use crate::server::peers::PeerMessage;
use crate::service::Digest;

/// With nothing new, a claim is repeated after this many quarters of T, in case it was lost.
const REPEAT_AFTER: u32 = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    samples: Vec<Sample>,
    /// A majority of the voters agrees with the sender up to here.
    backed: Index,
    /// The `app_settings` in the sender's cluster file.
    settings: Digest,
}

/// Goes before each [`Claim`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Testimony {
    applied: Txid,
    served: Served,
    /// A checksum that any replay must give.
    settled: Option<Sample>,
    is_stopped: bool,
}

/// What may be done with an entry's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Sound,
    /// Its reply is not given: that was done before, or a later entry has yet to show it right.
    Withheld,
    Stopped,
}

#[derive(Debug, Default)]
pub struct Divergence {
    evidence: Evidence,
    schedule: Schedule,
    checksums: Checksums,
    /// How far a replay within this run is known to match what the run gave before.
    rechecked: Index,
    peers: BTreeMap<NodeId, Comparison>,
    /// Where this node's results went wrong, which has stopped its application until a restart.
    stopped_at: Option<RangeInclusive<Index>>,
    cause: Option<Cause>,
    /// The checksum that it should have given there.
    right: Option<Sample>,
    /// That is a peer's word, which has replaced this node's own evidence.
    is_overruled: bool,
    /// Those that have testified since this node started, and so since its program may have changed.
    witnesses: NodeSet,
    due: Duration,
    /// The last index, `backed` and `Served` that were claimed last, and how many rounds ago.
    claimed: (Index, Index, Served),
    quiet_rounds: u32,
}

/// This node's own results.
impl Divergence {
    pub fn new(evidence: Evidence) -> Self {
        Self { evidence, ..Self::default() }
    }

    /// A snapshot has been restored, which has this checksum.
    pub fn skip_to(&mut self, sample: Sample) {
        self.checksums.push(sample.0, sample.1);
        self.evidence.skip_to(sample);
    }

    /// Takes the checksum after an entry, and the records of that entry's outputs.
    pub(super) fn check(&mut self, sample: Sample, outputs: &[u8]) -> Verdict {
        let (index, checksum) = sample;
        if self.stopped_at.is_some() {
            return Verdict::Stopped;
        } else if index <= self.evidence.checked() {
            return self.recheck(sample);
        }
        let Err(Mismatch { entries, due }) = self.evidence.check(sample, outputs) else {
            self.checksums.push(index, checksum);
            return if self.evidence.is_in_doubt() { Verdict::Withheld } else { Verdict::Sound };
        };
        // Peers compare with what this node gave before or, failing that, find where it went wrong.
        let samples = match due {
            Some(due) if *entries.start() == index => self.evidence.stand_by(due),
            _ => [sample].into(),
        };
        samples.into_iter().for_each(|(index, checksum)| self.checksums.push(index, checksum));
        self.stop_application(entries, Cause::Served);
        self.right = due;
        Verdict::Stopped
    }

    /// A program that was mended after a failure must give what it gave before that.
    fn recheck(&mut self, (index, checksum): Sample) -> Verdict {
        match self.checksums.at(index) {
            Some(due) if due != checksum => {
                self.stop_application(self.rechecked + 1..=index, Cause::Served);
                self.right = Some((index, due));
                return Verdict::Stopped;
            }
            Some(_) => self.rechecked = index,
            None => {}
        }
        Verdict::Withheld
    }

    /// Rechecks begin after this entry.
    pub(super) fn rewind_to(&mut self, index: Index) {
        self.rechecked = index;
    }

    /// A reader has been given the outputs up to this entry.
    pub fn note_read(&mut self, read: Index) {
        self.note_served(Served { read, ..Served::default() });
    }

    fn note_served(&mut self, served: Served) {
        if self.stopped_at.is_none() {
            self.evidence.raise(served);
        }
    }

    pub(super) fn raise_replay_floor(&mut self, to: Index) {
        self.evidence.raise_replay_floor(to);
    }

    pub(super) fn on_written(&mut self) {
        self.schedule.on_written();
    }

    pub(super) fn on_flushed(&mut self) {
        self.schedule.on_flushed();
    }

    pub(super) fn end_turn(&mut self, cx: &mut Context) {
        if self.due <= cx.now() {
            self.compare_with_all(cx);
        }
        while let Some(job) = self.schedule.next_job(cx.now(), &mut self.evidence) {
            cx.submit(job);
        }
    }

    pub(super) fn finish_stop(&mut self, cx: &mut Context) {
        self.schedule.last_jobs(&mut self.evidence).into_iter().for_each(|job| cx.submit(job));
    }

    pub(super) fn deadline(&self) -> Duration {
        self.schedule.deadline(&self.evidence).map_or(self.due, |write| write.min(self.due))
    }

    pub fn stopped_at(&self) -> Option<&RangeInclusive<Index>> {
        self.stopped_at.as_ref()
    }

    /// A later entry has yet to show whether the latest results are right.
    pub fn is_in_doubt(&self) -> bool {
        self.evidence.is_in_doubt()
    }

    /// Whether this entry is known to have been applied, here or by a peer, in any run.
    pub fn has_been_applied(&self, index: Index) -> bool {
        index <= self.evidence.furthest()
    }

    pub(super) fn replay_floor(&self) -> Index {
        self.evidence.replay_floor()
    }

    /// Once it has stopped, this can only place the fault more closely.
    fn stop_application(&mut self, entries: RangeInclusive<Index>, cause: Cause) {
        self.cause = self.cause.max(Some(cause));
        let vagueness = |it: &RangeInclusive<Index>| (*it.end(), *it.end() - *it.start());
        if self.stopped_at.as_ref().is_some_and(|known| vagueness(known) <= vagueness(&entries)) {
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
        (self.stopped_at, self.quiet_rounds) = (Some(entries), REPEAT_AFTER);
    }
}

/// What the peers say.
impl Divergence {
    /// The peer may have come back with another state and another cluster file. It hears what was
    /// served before it gets any entry to replay.
    pub(super) fn greet(&mut self, cx: &mut Context, peer: NodeId) {
        self.peers.remove(&peer);
        self.quiet_rounds = REPEAT_AFTER;
        self.claim_latest(cx, peer);
    }

    fn compare_with_all(&mut self, cx: &mut Context) {
        self.due = cx.now() + cx.timeout() / 4;
        self.peers.retain(|&id, _| cx.node().roster().member(id).is_some());
        for peer in self.peers.keys().copied().collect_vec() {
            self.compare_with(cx, peer, Vec::new());
        }
        let backed = self.backed(cx);
        self.note_served(Served { confirmed: backed, ..Served::default() });
        let news = (self.checksums.last_index(), backed, self.evidence.served());
        self.quiet_rounds += 1;
        if news != self.claimed || self.quiet_rounds >= REPEAT_AFTER {
            (self.claimed, self.quiet_rounds) = (news, 0);
            cx.linked_members().iter().for_each(|peer| self.claim_latest(cx, peer));
        }
    }

    /// A node whose application has stopped backs nobody.
    fn backed(&self, cx: &Context) -> Index {
        let own = self.evidence.verified();
        let agreed = |voter| match self.peers.get(&voter) {
            _ if self.stopped_at.is_some() => Index::ZERO,
            _ if voter == cx.node().id() => own,
            peer => peer.filter(|it| !it.is_stopped).map_or(Index::ZERO, |it| it.agreed.min(own)),
        };
        cx.node().roster().voters.reached_by_majority(agreed)
    }

    pub fn claim_latest(&self, cx: &mut Context, peer: NodeId) {
        self.claim(cx, peer, self.checksums.latest());
    }

    fn claim(&self, cx: &mut Context, peer: NodeId, samples: Vec<Sample>) {
        let served = self.evidence.served();
        let settled = self.checksums.at_or_before(served.read.max(served.confirmed));
        let testimony = Testimony {
            applied: cx.log().checkpoint().last,
            served,
            settled: settled.into_iter().chain(self.right).max_by_key(|&(index, _)| index),
            is_stopped: self.stopped_at.is_some(),
        };
        cx.tell(peer, &PeerMessage::Testimony(testimony));
        let (backed, settings) = (self.backed(cx), Digest::of(&cx.setup().app_settings));
        cx.tell(peer, &PeerMessage::Claim(Claim { samples, backed, settings }));
    }

    pub fn on_testimony(&mut self, cx: &Context, from: NodeId, testimony: Testimony) {
        let Testimony { applied, served, settled, is_stopped } = testimony;
        let is_forked = contradicts(cx.log(), applied);
        let peer = self.peers.entry(from).or_default();
        // The results of other entries say nothing of this node's application.
        (peer.served, peer.is_stopped) =
            (Some(if is_forked { Served::default() } else { served }), is_stopped);
        let is_first = !self.witnesses.contains(from) && self.stopped_at.is_none();
        let Some(right) = settled.filter(|_| is_first && !is_forked) else { return };
        self.witnesses = self.witnesses.with(from);
        if right.0 > cx.log().applied().min(self.evidence.furthest()) {
            self.evidence.expect(right);
        } else if is_stopped {
            peer.settled = Some(right);
            self.heed_settled(from);
        }
    }

    fn heed_settled(&mut self, peer: NodeId) {
        let (checked, Served { read, confirmed }) =
            (self.evidence.checked(), self.evidence.served());
        let settled =
            self.peers.get_mut(&peer).and_then(|it| it.settled.take_if(|it| it.0 <= checked));
        if let Some(right @ (index, checksum)) = settled
            && read.max(confirmed) < index
            && self.checksums.at(index).is_some_and(|own| own != checksum)
        {
            self.give_way(read.max(confirmed) + 1..=index, right, Cause::Served);
        }
    }

    pub fn on_claim(&mut self, cx: &mut Context, from: NodeId, claim: Claim) {
        if cx.node().roster().member(from).is_some() {
            let peer = self.peers.entry(from).or_default();
            (peer.settings, peer.backed) = (claim.settings, claim.backed);
            self.compare_with(cx, from, claim.samples);
        }
    }

    fn compare_with(&mut self, cx: &mut Context, id: NodeId, samples: Vec<Sample>) {
        self.heed_settled(id);
        let Some(peer) = self.peers.get_mut(&id) else { return };
        let is_news = peer.differs.is_none();
        peer.compare(&self.checksums, samples);
        let (in_common, difference) =
            (peer.served_in_common(), peer.difference().zip(peer.differs));
        let cause = peer.overrules(self.evidence.served());
        self.note_served(in_common);
        let Some((entries, theirs)) = difference else { return };
        if let Some(cause) = cause {
            self.give_way(entries.clone(), theirs, cause);
        }
        if is_news {
            let node = cx.node().roster().member(id).map(|member| &member.name);
            tracing::error!(node, ?entries, "a peer's replies or outputs differ from this node's");
            // So that the peer can tell more closely where it began.
            self.claim(cx, id, self.checksums.all());
        }
    }

    /// The right checksum replaces this node's own on its disk, so only a mended program passes.
    fn give_way(&mut self, entries: RangeInclusive<Index>, right: Sample, cause: Cause) {
        if !self.is_overruled || self.right.is_some_and(|known| right.0 < known.0) {
            self.evidence.overrule(*entries.start() - 1, right);
            (self.right, self.is_overruled) = (Some(right), true);
        }
        self.stop_application(entries, cause);
    }

    /// A node whose results differ from those served before lists itself too.
    pub fn differences(&self, own: NodeId) -> Vec<(NodeId, RangeInclusive<Index>)> {
        let replayed = self.stopped_at.clone().filter(|_| self.cause == Some(Cause::Served));
        let peers = self.peers.iter().filter_map(|(&id, peer)| Some((id, peer.difference()?)));
        peers.chain(replayed.map(|entries| (own, entries))).collect()
    }

    /// Whether the peer's application has stopped for its results.
    pub(super) fn has_stopped(&self, cx: &Context, peer: NodeId) -> bool {
        self.peers.get(&peer).is_some_and(|it| {
            it.is_stopped
                || it.differs.is_some_and(|(at, _)| it.served.is_none() && at <= self.backed(cx))
        })
    }

    pub(super) fn differs_from(&self, peer: NodeId) -> bool {
        self.peers.get(&peer).is_some_and(|it| it.differs.is_some())
    }

    pub(super) fn agreed_with(&self, peer: NodeId) -> Index {
        self.peers.get(&peer).map_or(Index::ZERO, |it| it.agreed)
    }

    pub(super) fn those_with_settings(&self, settings: Digest) -> NodeSet {
        self.those(|peer| peer.settings == settings)
    }

    /// The peers that are known to run a later release than 0.1.0.
    pub fn upgraded(&self) -> NodeSet {
        self.those(|peer| peer.served.is_some())
    }

    pub fn are_all_upgraded(&self, cx: &Context) -> bool {
        self.upgraded().with(cx.node().id()).includes(cx.node().roster().everyone())
    }

    fn those(&self, test: impl Fn(&Comparison) -> bool) -> NodeSet {
        self.peers.iter().filter(|(_, peer)| test(peer)).map(|(&id, _)| id).collect()
    }
}

/// Whether a peer that has applied this entry has committed another log than this node.
fn contradicts(log: &Log, theirs: Txid) -> bool {
    let ours = log.checkpoint().last;
    match theirs.index <= ours.index {
        true => log.txid(theirs.index).is_some_and(|held| held != theirs),
        false => theirs.term < ours.term,
    }
}
