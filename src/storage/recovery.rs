//! From whatever a crash left on disk to what a node starts with.

use std::{fmt, path::PathBuf, sync::Arc};

use super::{
    Disk, Error, Journal, Options, Outputs, Snapshot, Snapshots,
    journal::{self, Scan},
    named,
};
use crate::protocol::{Ballot, Checkpoint, Durable, Entry, Index, Kind, Roster, Term, Txid};

pub struct Recovered<D: Disk> {
    pub journal: Journal<D>,
    pub snapshots: Snapshots<D>,
    /// As at their last flush. They may end after `snapshot`; they end before it only if it was
    /// fetched from a peer, or if damage has cut them back.
    pub outputs: Outputs<D>,
    /// Restore this, then replay from the journal up to `durable.applied`.
    pub snapshot: Option<Snapshot<D>>,
    pub durable: Durable,
    pub notices: Vec<Notice>,
}

/// What recovery mended unaided, for the operator's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    TornTail { path: PathBuf, offset: u64, length: u64 },
    Copied(PathBuf),
    SnapshotDamaged(PathBuf),
    OutputsCut { path: PathBuf, through: Index },
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TornTail { path, offset, length } => {
                let path = path.display();
                write!(f, "cut off a torn write of {length} bytes at byte {offset} of {path}")
            }
            Self::Copied(path) => write!(
                f,
                "the data folder {} has been copied or put back, and may lack what this node has \
                 promised; it will not vote until its peers have shown what that is",
                path.display()
            ),
            Self::SnapshotDamaged(path) => {
                write!(f, "removed the damaged snapshot {}", path.display())
            }
            Self::OutputsCut { path, through } => {
                let path = path.display();
                write!(f, "{path} is damaged or missing: the outputs now end at entry {through}")
            }
        }
    }
}

/// Opens everything on `disk`; one with no journal is a node that has never run. All that it
/// returns is flushed. On an error that [`Error::needs_repair`], no data has been changed.
pub fn recover<D: Disk>(
    disk: D,
    options: Options,
    founding: Arc<Roster>,
) -> Result<Recovered<D>, Error> {
    remove_drafts(&disk)?;
    journal::create_if_absent(&disk, &options)?;
    let mut scan = Scan::of(&disk, &options)?;
    if let Some(damage) = scan.damage.take() {
        return Err(damage);
    }

    let mut notices = Vec::new();
    let snapshots = Snapshots::new(disk.clone());
    let snapshot = newest_intact(&snapshots, |last| scan.layout.holds(last), &mut notices)?;
    let base = scan.layout.base;
    let mut applied = match &snapshot {
        Some(snapshot) => snapshot.checkpoint.clone(),
        None if base.index == Index::ZERO => Durable::new(founding).applied,
        None => {
            let path = disk.path("");
            return Err(Error::NoSnapshot { path, base });
        }
    };
    // Later ones are damaged, or were fetched and never taken up.
    for index in snapshots.list()? {
        if index > applied.last.index {
            snapshots.remove(index)?;
        }
    }

    let replayed = applied.last.index + 1..=scan.hard_state.applied;
    let roster_at = scan.rosters.iter().copied().rfind(|index| replayed.contains(index));
    if !replayed.is_empty() {
        applied.last = scan.layout.txid(*replayed.end()).expect("a hint lies within its log");
    }
    let mut term_starts = scan.layout.term_starts.clone();
    term_starts.retain(|start| start.index <= applied.last.index);

    let mut journal = scan.open(&disk, &options, &mut notices)?;
    if let Some(index) = roster_at
        && let Some(Kind::Roster(roster)) = journal.load(index, index, 0)?.pop().map(|at| at.kind)
    {
        applied.roster = roster;
    }
    let ballot = journal.ballot();
    let entries = entries_after(&mut journal, applied.last.index)?;
    Ok(Recovered {
        outputs: Outputs::open(disk, options, &mut notices)?,
        journal,
        snapshots,
        snapshot,
        durable: Durable { ballot, base, term_starts, applied, entries },
        notices,
    })
}

/// The newest roster that can be read on a damaged disk, where [`recover`] gives none.
pub fn newest_roster(disk: &impl Disk) -> Result<Option<Roster>, Error> {
    let snapshot = newest_intact(&Snapshots::new(disk.clone()), |_| true, &mut Vec::new())?;
    let applied =
        snapshot.map(|it| (it.checkpoint.last.index, Roster::clone(&it.checkpoint.roster)));
    let rosters = applied.into_iter().chain(journal::last_roster(disk)?);
    Ok(rosters.max_by_key(|&(index, _)| index).map(|(_, roster)| roster))
}

/// What [`repair`] left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repaired {
    /// Where the log now ends.
    pub last: Txid,
    /// As in [`Ballot::lost`].
    pub lost: Option<Txid>,
}

/// Cuts the log at its first damage, atomically, keeping the latest term and vote. Drop what
/// [`recover`] gave before calling it, and recover again afterwards.
///
/// If what is left does not reach the newest intact snapshot, the log starts again after that; if
/// no snapshot reaches what is left, from nothing. It fails with [`Error::BeyondRepair`] if the
/// end of the log is gone.
pub fn repair<D: Disk>(disk: &D, options: Options) -> Result<Repaired, Error> {
    remove_drafts(disk)?;
    let scan = Scan::of(disk, &options)?;
    let hard_state = scan.final_hard_state(disk)?;
    let layout = &scan.layout;
    let snapshot = newest_intact(&Snapshots::new(disk.clone()), |_| true, &mut Vec::new())?;
    let covered = snapshot.map_or(Txid::default(), |snapshot| snapshot.checkpoint.last);
    let restart_after = (!layout.holds(covered)).then_some(covered);
    if scan.damage.is_none() && restart_after.is_none() {
        let (last, lost) = (layout.last, scan.hard_state.ballot.lost);
        return Ok(Repaired { last, lost });
    }

    let last = restart_after.unwrap_or(layout.last);
    let ballot = hard_state.ballot.after_damage(hard_state.highest, last);
    scan.cut(disk, &options, ballot, hard_state.highest, restart_after)?;
    Ok(Repaired { last, lost: ballot.lost })
}

/// Gives a node that has never run the state in a snapshot, and a log that starts after it. The
/// folder is not stamped, since it has yet to be copied to its host.
pub fn found<D: Disk>(
    disk: &D,
    options: Options,
    checkpoint: &Checkpoint,
    image: &[u8],
) -> Result<Outputs<D>, Error> {
    journal::create_if_absent(disk, &options)?;
    let scan = Scan::of(disk, &options)?;
    let has_run =
        scan.hard_state.ballot.term > Term::ZERO || scan.hard_state.highest.index > Index::ZERO;
    if has_run || scan.damage.is_some() {
        return Err(Error::FolderNotEmpty(disk.path("")));
    }
    let last = checkpoint.last;
    Snapshots::new(disk.clone()).store(checkpoint, image)?;
    let ballot = Ballot { term: last.term, ..Ballot::default() };
    scan.cut(disk, &options, ballot, last, Some(last))?;
    let mut outputs = Outputs::open(disk.clone(), options, &mut Vec::new())?;
    outputs.restart_after(last.index).map(|()| outputs)
}

/// Also flushes the names, which a process that was killed may have changed.
fn remove_drafts(disk: &impl Disk) -> Result<(), Error> {
    let mut names = named::list(disk)?;
    names.retain(|name| name.ends_with(named::UNFINISHED));
    names.iter().try_for_each(|name| named::remove(disk, name))?;
    named::flush_names(disk)
}

fn newest_intact<D: Disk>(
    snapshots: &Snapshots<D>,
    fits: impl Fn(Txid) -> bool,
    notices: &mut Vec<Notice>,
) -> Result<Option<Snapshot<D>>, Error> {
    for index in snapshots.list()?.into_iter().rev() {
        match snapshots.load(index) {
            Ok(snapshot) if fits(snapshot.checkpoint.last) => return Ok(Some(snapshot)),
            Ok(_) => {}
            Err(Error::FileDamaged(path)) => notices.push(Notice::SnapshotDamaged(path)),
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

fn entries_after<D: Disk>(journal: &mut Journal<D>, index: Index) -> Result<Vec<Entry>, Error> {
    let mut entries = Vec::new();
    while let next = index + 1 + entries.len() as u64
        && next <= journal.last().index
    {
        entries.extend(journal.load(next, Index::MAX, usize::MAX)?);
    }
    Ok(entries)
}
