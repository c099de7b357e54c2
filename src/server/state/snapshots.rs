//! When a node takes a snapshot, and what it may then drop.
//!
//! A snapshot holds up its application, so nodes take theirs in turn. The node that answers clients
//! goes last: it takes its own if a peer's was quick, and otherwise copies that peer's file.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Divergence;
use super::peer_apps::PeerApps;
use crate::protocol::{Index, NodeId};
use crate::server::{ArchiveJob, Context, JournalJob};
use crate::service::Response;
use crate::wire::LinkId;

/// A pause of up to one part in this many of T is not worth avoiding.
const BRIEF: u32 = 8;

/// A quick application is taken to need no longer than that for an image of this size.
const SMALL: u64 = 16 << 20;

/// After a snapshot, the application works for this many times as long before the next.
const REST: u32 = 4;

/// How many T a node waits for its turn, and the one that answers for a peer's file.
const TURN_PATIENCE: u32 = 120;
const COPY_PATIENCE: u32 = 1200;

/// For how many T after a failure the node does not promise a snapshot to a peer.
const DISTRUST: u32 = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SnapshotProgress {
    turn: Turn,
    /// The node answers clients, and waits for a peer's snapshot that covers this entry.
    wanted: Option<Index>,
    /// The latest that it took itself, and for how long that held up its application.
    offer: Option<(Index, Duration)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Turn {
    #[default]
    Unable,
    Idle,
    Waiting,
    Taking,
}

#[derive(Clone, Copy)]
pub(super) struct Readiness {
    pub(super) is_able: bool,
    /// The entry that a snapshot would end with.
    pub(super) position: Option<Index>,
    pub(super) is_free: bool,
    pub(super) is_quick: bool,
    pub(super) is_answering: bool,
    pub(super) is_short: bool,
}

#[derive(Debug, Default)]
pub struct Snapshots {
    /// The last index of the newest one that is stored, or 0, and the size of its image.
    newest: Index,
    size: u64,
    /// What the journal has grown by since one last fell due.
    weight: u64,
    /// The entry that the next must cover, and since when the application has been past it.
    due: Option<Index>,
    ready_since: Option<Duration>,
    /// The entry that each operator waits for a snapshot to cover.
    orders: BTreeMap<LinkId, Index>,
    /// A skipped entry, which must never be replayed.
    skipped: Option<Index>,
    stage: Stage,
    progress: SnapshotProgress,
    copy: Option<(NodeId, Index)>,
    rest_until: Duration,
    distrusted_until: Duration,
    wake_at: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Idle,
    Taking,
    Storing(Duration),
}

impl Snapshots {
    pub fn new(newest: Index, size: u64, weight: u64) -> Self {
        Self { newest, size, weight, ..Self::default() }
    }

    pub fn add_weight(&mut self, weight: u64) {
        self.weight += weight;
    }

    pub fn order(&mut self, link: LinkId, through: Option<Index>) {
        match through {
            Some(through) => self.orders.insert(link, through),
            None => self.orders.remove(&link),
        };
    }

    pub(super) fn require_at_once(&mut self, through: Index) {
        self.skipped = self.skipped.max(Some(through));
    }

    pub(super) fn skip_to(&mut self, newest: Index, size: u64) {
        (self.newest, self.size, self.weight, self.due) = (newest, size, 0, None);
    }

    pub(super) fn should_take(
        &mut self,
        cx: &Context,
        own: Readiness,
        peers: &PeerApps,
        divergence: &Divergence,
    ) -> bool {
        (self.progress.wanted, self.copy, self.wake_at) = (None, None, None);
        if self.stage != Stage::Idle {
            return false;
        }
        let is_trusted = own.is_able && !own.is_short && self.distrusted_until <= cx.now();
        self.progress.turn = if is_trusted { Turn::Idle } else { Turn::Unable };
        let due = self.what_is_due(cx, own, peers);
        let Some(due) = due.filter(|&due| own.is_able && own.position >= Some(due)) else {
            self.ready_since = None;
            return false;
        };
        let since = *self.ready_since.get_or_insert(cx.now());
        let is_brief = |(_, pause): (Index, Duration)| pause * BRIEF <= cx.timeout();
        let may_take = if self.skipped.is_some()
            || (own.is_quick && self.progress.offer.map_or(self.size <= SMALL, is_brief))
        {
            true
        } else if own.is_answering {
            // A peer's file would seal this node's outputs under that peer's checksum.
            let able = || {
                let agreeing =
                    peers.reports(cx).filter(|&(peer, _)| !divergence.differs_from(peer));
                agreeing.filter(|(_, it)| it.snapshot.turn != Turn::Unable)
            };
            // A neighbour's spares the link between the sites.
            let site = cx.node().roster().neighbours(cx.node().id());
            let has_neighbour = able().any(|(peer, _)| site.contains(peer));
            let helpers = || able().filter(|&(peer, _)| !has_neighbour || site.contains(peer));
            let offers = helpers().filter_map(|(peer, it)| Some((peer, it.snapshot.offer?)));
            let offer = offers.filter(|(_, offer)| offer.0 >= due).min_by_key(|(_, offer)| offer.0);
            self.progress.wanted = Some(due);
            self.copy = offer.map(|(peer, (index, _))| (peer, index)).filter(|&(peer, index)| {
                own.position >= Some(index) && divergence.agreed_with(peer) >= index
            });
            own.is_short
                || offer.is_some_and(|(_, offer)| is_brief(offer))
                || helpers().next().is_none()
                || cx.now() >= since + cx.timeout() * COPY_PATIENCE
        } else {
            self.progress.turn = Turn::Waiting;
            self.is_own_turn(cx, since, peers)
        };
        if !may_take || !own.is_free {
            return false;
        }
        (self.stage, self.progress.turn, self.copy) = (Stage::Taking, Turn::Taking, None);
        true
    }

    /// A large state is snapshotted less often, so that the cost for each entry stays the same.
    fn what_is_due(&mut self, cx: &Context, own: Readiness, peers: &PeerApps) -> Option<Index> {
        if self.due.is_none() && (self.rest_until <= cx.now() || own.is_short) {
            let offered = self.progress.offer.map(|(index, _)| index);
            let wanted = peers.reports(cx).filter_map(|(_, it)| it.snapshot.wanted).max();
            let is_heavy = self.weight >= cx.setup().snapshot_every.max(self.size);
            self.due = if is_heavy && cx.log().applied() > self.newest {
                Some(cx.log().applied())
            } else {
                wanted.filter(|&it| Some(it) > offered && !own.is_answering)
            };
            self.weight = if self.due.is_some() { 0 } else { self.weight };
        }
        let ordered = self.orders.values().copied().filter(|&it| it > self.newest).min();
        self.skipped.filter(|&it| it > self.newest).or(ordered).or(self.due)
    }

    /// They all fall due at about one entry, so each first gives the others time to say so.
    fn is_own_turn(&mut self, cx: &Context, since: Duration, peers: &PeerApps) -> bool {
        let processor = cx.node().roster().processor;
        let rivals = || peers.reports(cx).filter(|&(peer, _)| peer != processor);
        let heard_by = since + cx.timeout() / 4;
        if cx.now() < heard_by && rivals().next().is_some() {
            self.wake_at = Some(heard_by);
            return false;
        }
        let goes_first =
            |peer, turn| turn == Turn::Taking || (turn == Turn::Waiting && peer < cx.node().id());
        !rivals().any(|(peer, it)| goes_first(peer, it.snapshot.turn))
            || cx.now() >= since + cx.timeout() * TURN_PATIENCE
    }

    pub(super) fn on_taken(&mut self, pause: Duration) {
        self.stage = Stage::Storing(pause);
    }

    pub(super) fn on_application_failed(&mut self, cx: &mut Context, cause: &str) {
        if self.stage == Stage::Taking {
            self.on_stored(
                cx,
                Index::ZERO,
                Err(format!("its application failed: {cause}")),
                Index::ZERO,
            );
        }
    }

    pub(super) fn on_stored(
        &mut self,
        cx: &mut Context,
        index: Index,
        size: Result<u64, String>,
        keep_after: Index,
    ) {
        let pause = if let Stage::Storing(pause) = self.stage { pause } else { Duration::ZERO };
        (self.stage, self.ready_since) = (Stage::Idle, None);
        match size {
            Ok(size) => {
                self.progress.offer = Some((index, pause));
                let is_brief = pause * BRIEF <= cx.timeout();
                self.rest_until = if is_brief { cx.now() } else { cx.now() + pause * REST };
                self.adopt(cx, index, size, keep_after);
            }
            Err(why) => {
                tracing::warn!("no snapshot was stored, because {why}");
                self.distrusted_until = cx.now() + cx.timeout() * DISTRUST;
                (self.due, self.skipped, self.rest_until) = (None, None, self.distrusted_until);
                self.deny_orders(cx, &format!("no snapshot was stored, because {why}"));
            }
        }
    }

    /// The snapshot before stays, with the entries since. A replica that is only a little behind
    /// then needs no snapshot, and damage to the newest loses nothing.
    pub fn adopt(&mut self, cx: &mut Context, index: Index, size: u64, keep_after: Index) {
        self.due.take_if(|due| *due <= index);
        self.ready_since = None;
        if index > self.newest {
            cx.submit(JournalJob::Compact(self.newest));
            cx.submit(ArchiveJob::Prune { index: self.newest, keep_after });
            (self.newest, self.size) = (index, size);
        }
    }

    /// Gives the index up to which no entry may be replayed from now on, if that has risen.
    pub(super) fn answer_orders(&mut self, cx: &mut Context) -> Option<Index> {
        let newest = self.newest;
        let mut floor = self.skipped.take_if(|skipped| *skipped <= newest).map(|_| newest);
        for (link, _) in self.orders.extract_if(.., |_, due| *due <= newest) {
            cx.respond(link, &Response::SnapshotStored(newest));
            floor = Some(newest);
        }
        floor
    }

    /// Those that a stored snapshot meets are left to be answered.
    pub(super) fn deny_orders(&mut self, cx: &mut Context, why: &str) {
        let newest = self.newest;
        self.orders.extract_if(.., |_, due| *due > newest).for_each(|(link, _)| cx.deny(link, why));
    }

    pub fn newest(&self) -> Index {
        self.newest
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The peer's snapshot that this node should store in place of one of its own.
    pub fn wanted_copy(&self) -> Option<(NodeId, Index)> {
        self.copy
    }

    pub(super) fn is_taking(&self) -> bool {
        self.stage == Stage::Taking
    }

    pub(super) fn progress(&self) -> SnapshotProgress {
        self.progress
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.wake_at
    }
}
