//! `format-N.txt` is a data folder with a journal of that format. Every release must open each.

use std::fs;

use diarchy::{
    protocol::{Entry, Incarnation, Index, Kind, NodeId, Term, Time, Txid},
    simulation::SimDisk,
    storage::{Block, DataFolder, Disk, DiskFile, Notice, RunState},
};

use crate::samples::{
    checkpoint, command, contents, load_all, named, recover, roster, unpack, write,
};

const FORMAT_1: &str = include_str!("format-1.txt");
const FORMAT_2: &str = include_str!("format-2.txt");
const LOST: Option<Txid> = Some(Txid { term: Term(2), index: Index(9) });

/// Each line has a name, a size, and the bytes without their trailing zeros.
fn pinned(sample: &'static str) -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    sample.lines().map(|line| {
        let [name, size, bytes] = line.split(' ').collect::<Vec<_>>().try_into().unwrap();
        let mut bytes = hex::decode(bytes).unwrap();
        bytes.resize(size.parse().unwrap(), 0);
        (name, bytes)
    })
}

fn entries() -> Vec<Entry> {
    let roster = Entry { kind: Kind::Roster(roster("west")), ..command(Term(3), "") };
    vec![roster, command(Term(3), "buy 10")]
}

fn blocks() -> [Block; 3] {
    [(0, 1, "x".repeat(500)), (1, 3, String::new()), (3, 4, "filled".into())].map(
        |(after, through, text)| Block {
            after: Index(after),
            through: Index(through),
            bytes: text.into(),
        },
    )
}

fn run_state() -> RunState {
    RunState { faults: vec![Time(1_700_000_000_000_000)], stopped_cleanly: true }
}

#[test]
fn the_pinned_folders_open() {
    assert_opens(FORMAT_1, false);
    // Its stamp was made on another disk.
    assert_opens(FORMAT_2, true);
}

fn assert_opens(sample: &'static str, is_copy: bool) {
    let root = tempfile::tempdir().unwrap();
    pinned(sample).for_each(|(name, bytes)| fs::write(root.path().join(name), bytes).unwrap());
    let folder = DataFolder::open(root.path(), [7; 16], "a1").unwrap();
    assert_eq!((folder.id, folder.incarnation), (NodeId::new(3), Incarnation(99)));
    assert_eq!(RunState::load(&folder.disk).unwrap(), run_state());

    let node = recover(&folder.disk).unwrap();
    assert_eq!(node.notices, Vec::from_iter(is_copy.then(|| Notice::Copied(root.path().into()))));
    let (snapshot, durable) = (node.snapshot.unwrap(), node.durable);
    assert_eq!(unpack(snapshot), (checkpoint(Term(2), Index(4)), "image".into()));
    let ballot = durable.ballot;
    assert_eq!((ballot.term, ballot.vote), (Term(3), Some(NodeId::new(2))));
    assert_eq!(ballot.lost, if is_copy { Some(Txid::UNKNOWN) } else { LOST });
    assert_eq!(durable.applied.last, Txid { term: Term(3), index: Index(5) });
    assert_eq!(durable.applied.roster, roster("west"));
    assert_eq!(durable.entries, entries()[1..]);
    assert_eq!(node.outputs.read(Index::ZERO, 1000).unwrap(), blocks());
}

#[test]
fn the_same_steps_still_write_the_pinned_bytes() {
    let disk = SimDisk::new(1);
    let mut node = recover(&disk).unwrap();
    run_state().store(&disk).unwrap();
    blocks().iter().for_each(|block| node.outputs.append(block).unwrap());
    node.outputs.flush().unwrap();
    node.snapshots.store(&checkpoint(Term(2), Index(4)), b"image").unwrap();
    let mut write = write(Term(3), Index(5), entries());
    (write.restart_after, write.ballot.lost) = (Some(checkpoint(Term(2), Index(4)).last), LOST);
    node.journal.flush(&write, Index::ZERO).unwrap();
    node.journal.mark(Index(5)).unwrap();

    let written = disk.files().into_iter().map(|(name, _)| (contents(&disk, &name), name));
    let pinned = pinned(FORMAT_2).filter(|(name, _)| *name != "identity");
    itertools::assert_equal(written, pinned.map(|(name, bytes)| (bytes, name.to_owned())));
}

#[test]
fn a_crash_anywhere_in_the_move_from_format_1_loses_nothing_and_no_old_frame_is_written_beside() {
    for (changes, seed) in itertools::iproduct!(0..45, 0..10) {
        let disk = SimDisk::new(seed);
        for (name, bytes) in pinned(FORMAT_1) {
            let file = disk.create(name).unwrap();
            file.write_at(0, &bytes).and_then(|()| file.flush()).unwrap();
        }
        disk.flush_names().unwrap();
        let old = named(&disk, ".log").pop().unwrap();
        let before = contents(&disk, &old);
        disk.fail_after(changes);
        drop(recover(&disk));
        disk.crash(seed);
        let mut node = recover(&disk).unwrap();
        assert_eq!((node.durable.ballot.lost, &node.notices[..]), (LOST, &[][..]));
        node.journal.flush(&write(Term(3), Index(7), entries()), Index::ZERO).unwrap();
        let all = load_all(&mut recover(&disk).unwrap().journal, 1000);
        assert_eq!(all, [entries(), entries()].concat());
        assert!(contents(&disk, &old) == before);
    }
}
