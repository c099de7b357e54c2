//! From a disk to a running driver.

use super::disk::{self, ArchiveWorker, JournalWorker};
use super::peers::Peers;
use super::state::{Applier, Divergence, Evidence, Outline, OutputCache, Runner, Snapshots, State};
use super::{Clock, Context, Driver, Environment, Error, Setup, Workers};
use crate::protocol::{Durable, Entry, Index, Roster};
use crate::service::{Application, MAX_MESSAGE};
use crate::storage::{self, Disk, Recovered, RunState};

/// A node whose disk is recovered, and whose core has yet to take its first step.
pub struct Started {
    /// What the core will restart from.
    pub durable: Durable,
    setup: Setup,
    state: State,
    run_state: RunState,
    free_space: u64,
    random: u64,
}

/// Recovers the disk, and rebuilds the leases and the history. The application catches up while
/// the node runs, so neither a large state nor a message that fails keeps the node out.
pub fn start<D: Disk>(
    setup: Setup,
    disk: D,
    mut application: Box<dyn Application>,
) -> Result<(Started, Workers<D>), Error> {
    setup.check()?;
    // Settings that fail here never reach the log, where they would stop every node.
    if setup.app_settings.len() > MAX_MESSAGE {
        return Err(Error::Settings("they are more than 1 MiB as JSON; shorten them".into()));
    }
    application.configure(&setup.app_settings).map_err(Error::Settings)?;
    let salvaged = Evidence::salvage(&disk)?;
    let Recovered { mut journal, snapshots: stored, outputs, snapshot, durable, notices } =
        recover_or_repair(&setup, &disk)?;
    notices.iter().for_each(|notice| tracing::warn!("{notice}"));
    let (evidence, checksums) = salvaged.load(disk.clone(), setup.storage)?;

    let outline = snapshot.map(Outline::read).transpose()?;
    let (newest, size) =
        outline.as_ref().map_or((Index::ZERO, 0), |it| (it.checkpoint().last.index, it.size()));
    let (mut coordination, summary) = outline.map(Outline::into_state).unwrap_or_default();
    if outputs.through() < newest && durable.applied.roster.members.len() == 1 {
        return Err(Error::OutputsLost(outputs.through()));
    }
    let mut divergence = Divergence::new(evidence);
    if newest > Index::ZERO {
        divergence.skip_to((newest, summary.processing.checksum));
    }
    let (applied, mut next, mut weight) = (durable.applied.last.index, newest + 1, 0);
    // What small flushes take on the disk is mostly padding, and counts towards the next snapshot.
    let padded = if next <= applied { journal.size_after(newest) } else { 0 };
    while next <= applied {
        for entry in &journal.load(next, applied, 1 << 20)? {
            coordination.follow(next, entry)?;
            (next, weight) = (next + 1, weight + Entry::weight(entry) as u64);
        }
    }
    let state = State::new(
        coordination,
        Applier::new(newest, summary, application.is_quick()),
        OutputCache::after(outputs.through()),
        divergence,
        Snapshots::new(newest, size, weight.max(padded)),
    );

    let (run_state, random) = (RunState::load(&disk)?, disk.random().map_err(Error::System)?);
    let (settings, founding) =
        (setup.app_settings.clone(), Durable::new(setup.founding.clone()).applied);
    let workers = Workers {
        journal: JournalWorker::new(journal),
        runner: Runner::new(application, settings, founding, disk.clone(), stored.clone()),
        archive: ArchiveWorker::new(disk, outputs, stored, checksums, setup.retain),
    };
    let free_space = workers.archive.free_space();
    Ok((Started { durable, setup, state, run_state, free_space, random }, workers))
}

impl Started {
    pub fn launch<E: Environment + 'static>(
        self,
        environment: E,
        clock: Clock,
    ) -> Result<Driver<E>, Error> {
        let Self { durable, setup, state, run_state, free_space, random } = self;
        // A simulated disk that is rolled back draws the same number again.
        let random = random ^ clock.wall().0;
        let mut cx = Context::new(setup, clock, durable, random.reverse_bits(), environment);
        let disk = disk::Disk::new(&mut cx, &state, run_state, free_space);
        Driver::new(cx, Peers::new(random), state, disk)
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
