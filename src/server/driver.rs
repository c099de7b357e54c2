//! Feeds the core its inputs, and carries out its effects.

use std::sync::Arc;
use std::time::Duration;

use super::answers::Answers;
use super::applying::Applier;
use super::audit::Audit;
use super::clients::Clients;
use super::downstream::Reports;
use super::faults::Faults;
use super::fetch::Fetch;
use super::folder::FolderWatch;
use super::leases::Leasing;
use super::metering::Metering;
use super::notes::Notes;
use super::peers::Peers;
use super::receipts::Receipts;
use super::relay::Relay;
use super::reminders::Nonces;
use super::rescue::Rescues;
use super::snapshots::Snapshots;
use super::space::Space;
use super::stage::Stage;
use super::tails::Tails;
use super::timers::Timers;
use super::{ArchiveJob, Clock, Done, Error, Job, JournalJob, Reader, Setup, World, logging};
use crate::client::Feeder;
use crate::protocol::{
    Durable, Effect, Entry, Envelope, Event, Fault, Index, Input, Node, Refusal, Role, Roster,
    Term, Time, Timer,
};
use crate::service::Digest;
use crate::wire::{Peer, codec};
use bytes::Bytes;

/// How long after the last commit an idle node notes it on disk, so that a restart knows of it.
const MARK_AFTER: Duration = Duration::from_millis(100);

/// A whole node, without a clock, socket or thread of its own.
///
/// A turn is [`Self::begin_turn`], any number of `on_` calls, and [`Self::end_turn`]. After an
/// error, the node must stop.
pub struct Driver<W> {
    pub world: W,
    pub(super) setup: Setup,
    pub(super) clock: Clock,
    pub(super) node: Node,
    pub(super) applier: Applier,
    pub(super) clients: Clients,
    pub(super) answers: Answers,
    pub(super) tails: Tails,
    pub(super) leasing: Leasing,
    pub(super) notes: Notes,
    pub(super) metering: Metering,
    pub(super) relay: Relay,
    pub(super) stage: Option<Stage>,
    pub(super) reports: Reports,
    pub(super) audit: Audit,
    /// The term in which it last proposed its settings, and those that they were to replace.
    pub(super) settings_proposed: Option<(Term, Option<Digest>)>,
    /// The term in which it proposed that expired session names should age.
    pub(super) ageing_proposed: Option<Term>,
    pub(super) peers: Peers,
    pub(super) rescues: Rescues,
    pub(super) snapshots: Snapshots,
    pub(super) fetch: Option<Fetch>,
    pub(super) faults: Faults,
    pub(super) space: Space,
    pub(super) folder: FolderWatch,
    pub(super) nonces: Nonces,
    pub(super) receipts: Receipts,
    /// When it stops at the latest, once it has been asked to.
    pub(super) stop_by: Option<Duration>,
    /// The core's answer to the proposal or order just given.
    pub(super) refusal: Option<Refusal>,
    pub(super) flush_overdue: bool,
    timers: Timers,
    effects: Vec<Effect>,
    mark_at: Option<Duration>,
    /// That of the flushes since an entry was last applied.
    padding: u64,
    told: Told,
}

/// What the core and the world were told last, so that they are told only of changes.
struct Told {
    time: Time,
    faults: u32,
    aside: bool,
    roster: Option<Arc<Roster>>,
    batch_ended: bool,
}

impl<W: World> Driver<W> {
    pub(super) fn new(
        setup: Setup,
        world: W,
        clock: Clock,
        durable: Durable,
        (applier, snapshots): (Applier, Snapshots),
        faults: Faults,
        nonces: Nonces,
    ) -> Result<Self, Error> {
        let mut effects = Vec::new();
        let node =
            Node::restart(setup.id, setup.incarnation, durable, &setup.settings, &mut effects);
        let mut driver = Self {
            world,
            stage: setup.upstream.clone().map(|source| Stage::new(Feeder::new(source))),
            setup,
            clock,
            node,
            applier,
            clients: Clients::default(),
            answers: Answers::default(),
            tails: Tails::default(),
            leasing: Leasing::default(),
            notes: Notes::default(),
            metering: Metering::default(),
            relay: Relay::default(),
            reports: Reports::new(),
            audit: Audit::default(),
            settings_proposed: None,
            ageing_proposed: None,
            peers: Peers::default(),
            rescues: Rescues::default(),
            snapshots,
            fetch: None,
            faults,
            space: Space::default(),
            folder: FolderWatch::default(),
            nonces,
            receipts: Receipts::default(),
            stop_by: None,
            refusal: None,
            flush_overdue: false,
            timers: Timers::default(),
            effects,
            mark_at: None,
            padding: 0,
            told: Told {
                time: Time::ZERO,
                faults: 0,
                aside: false,
                roster: None,
                batch_ended: true,
            },
        };
        driver.carry_out_effects()?;
        driver.inquire_if_in_doubt()?;
        driver.end_turn()?;
        Ok(driver)
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn begin_turn(&mut self, now: Duration) {
        self.clock.now = now;
        self.time_arrivals();
    }

    /// A client's `hello` is its [`crate::service::ClientId`].
    pub fn on_opened(&mut self, peer: Peer, hello: &[u8]) {
        match peer {
            Peer::Node(node) => self.on_peer_opened(node),
            Peer::Client(link) => self.on_client_opened(link, hello),
        }
    }

    pub fn on_closed(&mut self, peer: Peer) {
        match peer {
            Peer::Node(node) => self.on_peer_closed(node),
            Peer::Client(link) => self.on_client_closed(link),
        }
    }

    pub fn on_message(&mut self, peer: Peer, message: &Bytes) -> Result<(), Error> {
        match peer {
            Peer::Node(_) if self.rescues.is_suspended() || self.node.is_frozen() => Ok(()),
            Peer::Node(node) => self.on_peer_message(node, message),
            Peer::Client(link) => self.on_request(link, message),
        }
    }

    pub fn on_done(&mut self, done: Done) -> Result<(), Error> {
        match done {
            Done::Nothing => {}
            Done::Continue(chore) => self.world.submit(Job::Chore(chore)),
            Done::Inspected => self.folder.on_inspected(),
            Done::FolderGone(path) => self.folder.on_gone(&path),
            Done::Flushed { chore, padding } => {
                self.padding += padding;
                self.folder.on_flushed();
                chore.into_iter().for_each(|chore| self.world.submit(Job::Chore(chore)));
                self.flush_overdue = false;
                self.metering.flush_ended(self.clock.now);
                self.step(Input::Flushed)?;
            }
            Done::Loaded { peer, first, entries } => {
                self.peers.loading = self.peers.loading.without(peer);
                self.step(Input::Loaded { peer, first, entries })?;
            }
            Done::Compacted { base, chore } => {
                self.world.submit(Job::Chore(chore));
                self.step(Input::Compacted(base))?;
            }
            Done::Appended { bytes, free_space } => {
                self.applier.recent.stored(bytes);
                self.on_free_space(free_space);
            }
            Done::Read { reader: Reader::Tail { link, stream }, page } => {
                self.on_tail_read(link, stream, page);
            }
            Done::Read { reader: Reader::Peer { node, after }, page } => {
                self.send_outputs(node, after, page);
            }
            Done::SnapshotStored { index, size } => self.on_snapshot_stored(index, size),
            Done::ChunkRead { peer, index, offset, chunk } => {
                self.send_chunk(peer, index, offset, chunk);
            }
            Done::ChunkStored => self.on_chunk_stored(),
            Done::SnapshotReceived(snapshot) => self.on_snapshot_received(snapshot)?,
            Done::Captured { link, capture, copy } => self.on_captured(link, capture, copy),
            Done::EvidenceStored => self.applier.schedule.on_written(),
            Done::EvidenceFlushed => self.applier.schedule.on_flushed(),
            Done::RunStateStored => self.faults.storing = false,
            Done::FreeSpace(free) => {
                self.space.measuring = false;
                self.on_free_space(free);
            }
        }
        Ok(())
    }

    /// Timers come after the turn's messages, so a node that was held up blames nobody for it.
    pub fn end_turn(&mut self) -> Result<(), Error> {
        self.tell_core_of_health()?;
        while let Some(timer) = self.timers.take_due(self.clock.now) {
            self.step(Input::Timer(timer))?;
        }
        self.relay_into_round()?;
        self.log_notes()?;
        self.end_silent_leases()?;
        self.propose_settings()?;
        self.propose_ageing_names()?;
        self.feed_from_upstream()?;
        self.note_progress()?;
        if !self.told.batch_ended {
            self.step(Input::BatchEnd)?;
            self.told.batch_ended = true;
        }
        self.keep_credential();
        self.announce_view();
        self.follow_leases();
        self.brief_feeder();
        self.keep_auditing();
        self.keep_receipts();
        self.send_answers();
        self.tell_outcomes();
        self.feed_tails();
        self.keep_house()
    }

    /// When the next turn is due, if nothing comes sooner.
    pub fn next_deadline(&self) -> Duration {
        let fetch = self.fetch.as_ref().and_then(Fetch::deadline);
        let deadlines = [self.timers.next_deadline(), self.mark_at, fetch, self.stop_by];
        deadlines
            .into_iter()
            .chain([self.leasing.expiries.deadline(), self.stage_deadline(), Some(self.audit.due)])
            .chain([self.folder.deadline(), self.notes_deadline(), self.evidence_deadline()])
            .chain([self.receipts_deadline()])
            .flatten()
            .fold(self.space.measure_at, Duration::min)
    }

    /// A peer with a shorter timeout may just have come, and would not wait for the next heartbeat.
    pub(super) fn hasten_heartbeat(&mut self) {
        if self.world.shorter_timeout().is_some() {
            self.timers.set(Timer::Heartbeat, self.clock.now);
        }
    }

    fn tell_core_of_health(&mut self) -> Result<(), Error> {
        let faults = self.count_faults();
        if std::mem::replace(&mut self.told.faults, faults) != faults {
            self.step(Input::Faults(faults))?;
        }
        let aside = self.stop_by.is_some()
            || self.folder.is_gone()
            || self.space.is_short
            || self.is_choked()
            || self.audit.outvoted.is_some();
        if std::mem::replace(&mut self.told.aside, aside) != aside {
            self.step(Input::StandAside(aside))?;
        }
        Ok(())
    }

    /// Whether more entries would have nowhere to go.
    pub(super) fn is_choked(&self) -> bool {
        self.applier.recent.is_clogged() || self.space.is_exhausted || self.lacks_outputs()
    }

    fn keep_house(&mut self) -> Result<(), Error> {
        let roster = self.node.roster();
        if !self.told.roster.as_ref().is_some_and(|told| Arc::ptr_eq(told, roster)) {
            self.world.set_members(roster);
            self.told.roster = Some(roster.clone());
        }
        // A flush that is outstanding may have another behind it, which the mark must not overtake.
        if self.mark_at.take_if(|due| *due <= self.clock.now).is_some() && !self.node.is_flushing()
        {
            self.world.submit(Job::Journal(JournalJob::Mark(self.node.log().applied())));
        }
        if let Some(job) = self.folder.job_if_due(self.clock.now) {
            self.world.submit(job);
        }
        self.keep_fetching();
        self.store_faults();
        self.measure_space();
        self.keep_snapshots()?;
        self.store_evidence();
        Ok(())
    }

    pub(super) fn step(&mut self, input: Input) -> Result<(), Error> {
        // Only a sequencer stamps entries, and a follower cannot become one in a single step.
        if self.node.role() != Role::Follower && self.told.time != self.clock.wall() {
            self.told.time = self.clock.wall();
            self.step(Input::Clock(self.told.time))?;
        }
        self.told.batch_ended = false;
        let observed = self.world.is_observing().then(|| input.clone());
        self.node.step(&self.setup.settings, input, &mut self.effects);
        if let Some(input) = observed {
            self.world.observe(&self.node, input, &self.effects);
        }
        if self.effects.is_empty() { Ok(()) } else { self.carry_out_effects() }
    }

    fn carry_out_effects(&mut self) -> Result<(), Error> {
        let mut effects = std::mem::take(&mut self.effects);
        // The flush takes longest, so it starts first.
        effects.sort_by_key(|effect| !matches!(effect, Effect::Flush(_)));
        let outcome = effects.drain(..).try_for_each(|effect| self.carry_out(effect));
        self.effects = effects;
        outcome
    }

    fn carry_out(&mut self, effect: Effect) -> Result<(), Error> {
        match effect {
            Effect::Send { to, message } => {
                self.remind_before(&message, to);
                self.tell_lineage_before(&message, to);
                let Setup { id: from, incarnation, .. } = self.setup;
                let envelope = Envelope { from, incarnation, message };
                let bytes = codec::encode_envelope(&envelope);
                for node in to.iter() {
                    if self.node.may_linger(&self.setup.settings, node, &envelope.message) {
                        self.world.send_lingering(node, bytes.clone());
                    } else {
                        self.world.send(Peer::Node(node), bytes.clone());
                    }
                }
            }
            Effect::Flush(write) => {
                self.metering.flush_began = self.clock.now;
                let applied = self.node.log().applied();
                self.world.submit(Job::Journal(JournalJob::Flush { write, applied }));
                self.mark_at = Some(self.clock.now + MARK_AFTER);
            }
            Effect::SetTimer(timer, after) => {
                if timer == Timer::NoSequencer && self.node.sequencer().is_some() {
                    self.notes.last_led = Some(self.clock.now);
                }
                let pace = self.world.shorter_timeout().filter(|_| timer == Timer::Heartbeat);
                self.timers.set(timer, self.clock.now + pace.map_or(after, |it| it / 4));
            }
            Effect::Apply { first, entries } => self.apply(first, &entries)?,
            Effect::Load { peer, first, last, weight } => {
                // One for each peer bounds the queue; the answer makes the core ask again.
                if !self.peers.loading.contains(peer) {
                    self.peers.loading = self.peers.loading.with(peer);
                    self.world.submit(Job::Journal(JournalJob::Load { peer, first, last, weight }));
                }
            }
            Effect::FetchSnapshot(peer) => self.fetch_snapshot(peer),
            Effect::Restore(_) => self.restore()?,
            Effect::Report(Event::Refused(refusal)) => self.refusal = Some(refusal),
            Effect::Report(event) => {
                logging::event(&event, self.node.roster());
                self.metering.count(&event);
                self.take_note_of(&event);
                if let Event::Fault(fault) = event {
                    self.flush_overdue |= fault == Fault::SlowFlush;
                    self.faults.add(self.clock);
                }
            }
        }
        Ok(())
    }

    fn apply(&mut self, first: Index, entries: &[Entry]) -> Result<(), Error> {
        self.time_commits(entries);
        let (should_answer, is_sequencer) = (self.should_answer(), self.is_sequencer());
        self.applier.apply(first, entries, |client, answer| {
            // So a holder that reaches only the sequencer keeps its lease.
            if should_answer || (is_sequencer && answer.needs_no_application()) {
                self.answers.queue(client, answer);
            }
        })?;
        self.snapshots.weight_since += std::mem::take(&mut self.padding);
        self.heed_mismatch();
        self.snapshots.weight_since += entries.iter().map(Entry::weight).sum::<usize>() as u64;
        self.mark_at = Some(self.clock.now + MARK_AFTER);
        if self.applier.recent.has_full_block() {
            self.store_outputs();
        }
        Ok(())
    }

    pub(super) fn store_outputs(&mut self) {
        while let Some(block) = self.applier.recent.take_block() {
            self.world.submit(Job::Archive(ArchiveJob::Append(block)));
        }
    }
}
