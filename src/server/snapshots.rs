//! When a node takes a snapshot, and what it may then drop.

use std::collections::BTreeMap;

use super::applying::Applier;
use super::{ArchiveJob, Driver, Error, Job, JournalJob, World};
use crate::protocol::{Index, Input};
use crate::service::{Response, place_of};
use crate::storage::Snapshot;
use crate::wire::LinkId;

#[derive(Debug, Default)]
pub(super) struct Snapshots {
    /// The last index of the newest one that is stored; 0 if there is none.
    pub(super) newest: Index,
    pub(super) size: u64,
    /// The weight of the entries applied since.
    pub(super) weight_since: u64,
    /// A peer's, while the core decides whether to use it.
    pub(super) fetched: Option<Snapshot>,
    /// The entry that each operator waits for a snapshot to cover.
    pub(super) orders: BTreeMap<LinkId, Index>,
    storing: bool,
}

impl Snapshots {
    pub(super) fn restore(&mut self, snapshot: &Snapshot, into: &mut Applier) -> Result<(), Error> {
        into.service.restore(&snapshot.image).map_err(Error::Application)?;
        self.newest = snapshot.checkpoint.last.index;
        self.size = snapshot.image.len() as u64;
        self.weight_since = 0;
        let checksum = into.service.processing().checksum;
        into.checksums.push(self.newest, checksum);
        into.evidence.skip_to((self.newest, checksum));
        Ok(())
    }
}

impl<W: World> Driver<W> {
    pub(super) fn keep_snapshots(&mut self) -> Result<(), Error> {
        self.answer_snapshot_orders();
        // The disk may keep those entries, but a peer that lacks them must take the snapshot.
        let floor = self.applier.evidence.replay_floor().min(self.snapshots.newest);
        if floor > self.node.log().base().index {
            self.step(Input::Compacted(floor))?;
        }
        self.snapshot_if_due()
    }

    fn answer_snapshot_orders(&mut self) {
        if let Some(entries) = &self.audit.outvoted
            && !self.snapshots.orders.is_empty()
        {
            self.deny_snapshot_orders(&format!(
                "its application has stopped {}",
                place_of(entries)
            ));
        }
        let Snapshots { orders, newest, .. } = &mut self.snapshots;
        let newest = *newest;
        for (link, _) in orders.extract_if(.., |_, due| *due <= newest).collect::<Vec<_>>() {
            self.applier.evidence.raise_replay_floor(newest);
            self.respond(link, &Response::SnapshotStored(newest));
        }
    }

    fn deny_snapshot_orders(&mut self, why: &str) {
        std::mem::take(&mut self.snapshots.orders).into_keys().for_each(|it| self.deny(it, why));
    }

    /// A large state is snapshotted less often, so that the cost for each entry stays the same.
    fn snapshot_if_due(&mut self) -> Result<(), Error> {
        let Snapshots { size, weight_since, storing, ref orders, .. } = self.snapshots;
        let is_due = weight_since >= self.setup.snapshot_every.max(size)
            || orders.values().any(|&due| due <= self.node.log().applied());
        if storing || !is_due || self.lacks_outputs() {
            return Ok(());
        }
        // Without a snapshot of the wrong state, a restart can replay its way to the right one.
        if self.audit.outvoted.is_some() || self.applier.evidence.is_in_doubt() {
            return Ok(());
        }
        let image = self.applier.service.snapshot().map_err(Error::Application)?;
        self.store_outputs();
        let checkpoint = self.node.log().checkpoint();
        self.world.submit(Job::Archive(ArchiveJob::StoreSnapshot(checkpoint, image)));
        (self.snapshots.storing, self.snapshots.weight_since) = (true, 0);
        Ok(())
    }

    /// The snapshot before stays, with the entries since. A replica that is only a little behind
    /// then needs no snapshot, and damage to the newest loses nothing.
    pub(super) fn on_snapshot_stored(&mut self, index: Index, size: Option<u64>) {
        self.snapshots.storing = false;
        let previous = self.snapshots.newest;
        let Some(size) = size else {
            tracing::warn!("the disk has no room for a snapshot");
            return self.deny_snapshot_orders("its disk has no room for a snapshot");
        };
        if index > previous {
            (self.snapshots.newest, self.snapshots.size) = (index, size);
            self.world.submit(Job::Journal(JournalJob::Compact(previous)));
            let keep_after = self.applier.service.processing().consumers.keep_after();
            self.world.submit(Job::Archive(ArchiveJob::Prune { index: previous, keep_after }));
        }
    }

    pub(super) fn restore(&mut self) -> Result<(), Error> {
        let snapshot = self.snapshots.fetched.take().expect("the core restores only on `Fetched`");
        self.snapshots.restore(&snapshot, &mut self.applier)?;
        tracing::info!(index = %self.snapshots.newest, "restored a peer's snapshot");
        Ok(())
    }
}
