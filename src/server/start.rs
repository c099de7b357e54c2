//! From a disk to a running driver.

use super::applying::Applier;
use super::evidence::Evidence;
use super::faults::Faults;
use super::recent::Recent;
use super::reminders::Nonces;
use super::snapshots::Snapshots;
use super::{ArchiveWorker, Clock, Driver, Error, JournalWorker, Setup, World};
use crate::protocol::{Durable, Entry, Roster};
use crate::service::{Application, MAX_MESSAGE, Service};
use crate::storage::{self, Disk, Recovered, RunState};

/// A node whose state is rebuilt, and whose core has yet to take its first step.
pub struct Started<D: Disk> {
    /// What the core will restart from.
    pub durable: Durable,
    journal: JournalWorker<D>,
    archive: ArchiveWorker<D>,
    setup: Setup,
    applier: Applier,
    snapshots: Snapshots,
    faults: Faults,
    nonces: Nonces,
}

/// The workers do the jobs that the driver submits to its world.
pub struct Launched<W, D: Disk> {
    pub driver: Driver<W>,
    pub journal: JournalWorker<D>,
    pub archive: ArchiveWorker<D>,
}

/// Recovers the disk, restores the newest snapshot, and replays the committed entries after it.
pub fn start<D: Disk>(
    setup: Setup,
    disk: D,
    mut application: Box<dyn Application>,
    clock: Clock,
) -> Result<Started<D>, Error> {
    setup.check()?;
    // Settings that fail here never reach the log, where they would stop every node.
    if setup.app_settings.len() > MAX_MESSAGE {
        return Err(Error::Settings("they are more than 1 MiB as JSON; shorten them".into()));
    }
    application.configure(&setup.app_settings).map_err(Error::Settings)?;
    let salvaged = Evidence::salvage(&disk)?;
    let Recovered { mut journal, snapshots: stored, mut outputs, snapshot, durable, notices } =
        recover_or_repair(&setup, &disk)?;
    notices.iter().for_each(|notice| tracing::warn!("{notice}"));

    let (evidence, checksums) = salvaged.load(disk.clone(), setup.storage)?;
    let recent = Recent::after(outputs.through());
    let mut applier = Applier::new(Service::new(application), recent, evidence);
    let mut snapshots = Snapshots::default();
    if let Some(snapshot) = snapshot {
        snapshots.restore(&snapshot, &mut applier)?;
    }
    let applied = durable.applied.last.index;
    let mut next = snapshots.newest + 1;
    // What small flushes take on the disk is mostly padding, and counts towards the next snapshot.
    let padded = if next <= applied { journal.size_after(snapshots.newest) } else { 0 };
    while next <= applied {
        let entries = journal.load(next, applied, 1 << 20)?;
        applier.apply(next, &entries, |_, _| {})?;
        snapshots.weight_since += entries.iter().map(Entry::weight).sum::<usize>() as u64;
        next += entries.len() as u64;
        let is_due = applier.recent.has_full_block();
        while is_due && let Some(block) = applier.recent.take_block() {
            outputs.append(&block)?;
            applier.recent.stored(block.bytes.len());
        }
    }
    if applier.recent.through() < applied && durable.applied.roster.members.len() == 1 {
        return Err(Error::OutputsLost(applier.recent.through()));
    }

    snapshots.weight_since = snapshots.weight_since.max(padded);
    let faults = Faults::resume(RunState::load(&disk)?, clock);
    // A simulated disk that is rolled back draws the same number again.
    let random = disk.random().map_err(Error::System)? ^ clock.wall().0;
    Ok(Started {
        nonces: Nonces::after(random),
        journal: JournalWorker::new(journal),
        archive: ArchiveWorker::new(disk, outputs, stored, checksums, setup.retain),
        durable,
        setup,
        applier,
        snapshots,
        faults,
    })
}

impl<D: Disk> Started<D> {
    pub fn launch<W: World>(self, world: W, clock: Clock) -> Result<Launched<W, D>, Error> {
        let Self { durable, journal, archive, setup, applier, snapshots, faults, nonces } = self;
        let mut driver =
            Driver::new(setup, world, clock, durable, (applier, snapshots), faults, nonces)?;
        driver.on_free_space(archive.free_space());
        Ok(Launched { driver, journal, archive })
    }
}

/// A node on its own is never cut: nobody could give it back what it would lose.
fn recover_or_repair<D: Disk>(setup: &Setup, disk: &D) -> Result<Recovered<D>, Error> {
    let recover = || storage::recover(disk.clone(), setup.storage, setup.founding.clone());
    match recover() {
        Err(damage) if damage.needs_repair() && has_peers(setup, disk)? => {
            tracing::error!("{damage}");
            let repaired = storage::repair(disk, setup.storage)?;
            tracing::warn!(
                last = %repaired.last,
                "cut the log at the damage; this node will not vote until it has copied the rest"
            );
            Ok(recover()?)
        }
        recovered => Ok(recovered?),
    }
}

/// The cluster file may still list members that the log has seen removed.
fn has_peers(setup: &Setup, disk: &impl Disk) -> Result<bool, Error> {
    let others_in = |roster: Roster| roster.members.iter().any(|member| member.id != setup.id);
    Ok(setup.has_peers && storage::newest_roster(disk)?.is_none_or(others_in))
}
