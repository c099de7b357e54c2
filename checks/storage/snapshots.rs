//! Choosing, sending and founding from snapshots.

use diarchy::{
    protocol::{Durable, Index, Term},
    simulation::SimDisk,
    storage::{Draft, Error, Notice, Options, found},
};

use crate::samples::{checkpoint, command, filled, named, recover, refusal, unpack, write};

const IMAGE: &[u8] = &[42; 1000];

/// The chunks in which a peer sends its snapshot at 1:9.
fn chunks() -> Vec<Vec<u8>> {
    let snapshots = filled(&SimDisk::new(1), Index(9)).snapshots;
    snapshots.store(&checkpoint(Term(1), Index(9)), IMAGE).unwrap();
    let outgoing = snapshots.send(Index(9)).unwrap().unwrap();
    snapshots.remove_before(Index(10)).unwrap();
    assert!(snapshots.send(Index(9)).unwrap().is_none());
    let offsets = (0..outgoing.size()).step_by(300);
    offsets.map(|offset| outgoing.read(offset, 300).unwrap().to_vec()).collect()
}

#[test]
fn a_fetched_snapshot_counts_only_once_the_log_restarts_after_it() {
    let disk = SimDisk::new(2);
    let mut node = filled(&disk, Index(2));
    let mut incoming = Draft::new(disk.clone());
    chunks().iter().for_each(|chunk| incoming.append(chunk));
    let snapshot = unpack(node.snapshots.accept(incoming).unwrap());
    assert_eq!(snapshot, (checkpoint(Term(1), Index(9)), IMAGE.into()));

    let early = recover(&disk.fork()).unwrap();
    assert_eq!((early.snapshot.map(unpack), early.durable.entries.len()), (None, 2));
    assert!(early.snapshots.list().unwrap().is_empty());

    let mut restart = write(Term(1), Index(10), Vec::new());
    restart.restart_after = Some(snapshot.0.last);
    node.journal.flush(&restart, Index::ZERO).unwrap();
    disk.crash(1);
    assert_eq!(recover(&disk).unwrap().snapshot.map(unpack), Some(snapshot));
}

#[test]
fn a_partial_or_damaged_transfer_leaves_nothing_behind() {
    let spoilers: [fn(&mut Vec<Vec<u8>>); 4] = [
        |chunks| chunks.clear(),
        |chunks| chunks.truncate(3),
        |chunks| chunks.swap(0, 1),
        |chunks| chunks[2][5] ^= 1,
    ];
    for spoil in spoilers {
        let disk = SimDisk::new(2);
        let node = filled(&disk, Index::ZERO);
        let (before, mut chunks) = (disk.files(), chunks());
        spoil(&mut chunks);
        let mut incoming = Draft::new(disk.clone());
        chunks.iter().for_each(|chunk| incoming.append(chunk));
        assert!(matches!(node.snapshots.accept(incoming), Err(Error::FileDamaged(_))));
        assert_eq!(disk.files(), before);
    }
}

#[test]
fn a_damaged_snapshot_gives_way_to_an_older_one() {
    let disk = SimDisk::new(1);
    let node = filled(&disk, Index(9));
    node.snapshots.store(&checkpoint(Term(1), Index(4)), b"older").unwrap();
    node.snapshots.store(&checkpoint(Term(1), Index(8)), b"newer").unwrap();
    disk.damage(&named(&disk, ".snap")[1], 20);
    let node = recover(&disk).unwrap();
    assert_eq!(unpack(node.snapshot.unwrap()).1, "older");
    assert!(matches!(node.notices[..], [Notice::SnapshotDamaged(_)]));
    assert_eq!(node.snapshots.list().unwrap(), [Index(4)]);
}

#[test]
fn a_node_is_founded_from_a_snapshot_alone() {
    let (disk, at) = (SimDisk::new(1), checkpoint(Term(3), Index(70)));
    found(&disk, Options::TINY, &at, IMAGE).unwrap();
    disk.crash(1);
    let mut node = recover(&disk).unwrap();
    let mut expected = Durable::new(at.roster.clone());
    (expected.ballot.term, expected.base, expected.applied) = (Term(3), at.last, at.clone());
    assert_eq!(node.durable, expected);
    assert_eq!(unpack(node.snapshot.unwrap()).1, IMAGE);
    assert_eq!((node.outputs.oldest(), node.outputs.through()), (Index(70), Index(70)));
    node.journal
        .flush(&write(Term(4), Index(71), vec![command(Term(4), "on")]), Index(70))
        .unwrap();

    let again = refusal(found(&disk, Options::TINY, &at, IMAGE));
    assert!(matches!(again, Error::FolderNotEmpty(_)));
}

#[test]
fn an_image_of_many_megabytes_goes_to_the_disk_as_it_comes() {
    let disk = SimDisk::new(1);
    let (snapshots, at) = (filled(&disk, Index(9)).snapshots, checkpoint(Term(1), Index(9)));
    let image: Vec<u8> = (0..3_000_001u32).map(|it| (it % 251) as u8).collect();
    let mut draft = snapshots.begin(&at);
    image.chunks(70_001).for_each(|chunk| draft.append(chunk));
    assert_eq!(named(&disk, ".tmp").len(), 1);
    snapshots.finish(draft, Index(9)).unwrap();
    assert!(unpack(snapshots.load(Index(9)).unwrap()) == (at, image.into()));
    assert_eq!(named(&disk, ".tmp").len(), 0);
}
