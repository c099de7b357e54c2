//! `format-1.txt` is a data folder as format version 1 stores it. Every release must open it.

use std::fs;

use diarchy::{
    protocol::{Entry, Incarnation, Index, Kind, NodeId, Term, Time, Txid},
    simulation::SimDisk,
    storage::{Block, DataFolder, RunState},
};

use crate::samples::{checkpoint, command, contents, recover, roster, write};

const PINNED: &str = include_str!("format-1.txt");
const LOST: Option<Txid> = Some(Txid { term: Term(2), index: Index(9) });

/// Each line has a name, a size, and the bytes without their trailing zeros.
fn pinned() -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    PINNED.lines().map(|line| {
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
fn the_pinned_folder_opens() {
    let root = tempfile::tempdir().unwrap();
    pinned().for_each(|(name, bytes)| fs::write(root.path().join(name), bytes).unwrap());
    let folder = DataFolder::open(root.path(), [7; 16], "a1").unwrap();
    assert_eq!((folder.id, folder.incarnation), (NodeId::new(3), Incarnation(99)));
    assert_eq!(RunState::load(&folder.disk).unwrap(), run_state());

    let node = recover(&folder.disk).unwrap();
    assert_eq!(node.notices, []);
    let (snapshot, durable) = (node.snapshot.unwrap(), node.durable);
    assert_eq!(
        (snapshot.checkpoint, snapshot.image),
        (checkpoint(Term(2), Index(4)), "image".into())
    );
    let ballot = durable.ballot;
    assert_eq!((ballot.term, ballot.vote, ballot.lost), (Term(3), Some(NodeId::new(2)), LOST));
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
    node.journal.mark(Index(5)).unwrap();

    let written = disk.files().into_iter().map(|(name, _)| (contents(&disk, &name), name));
    let pinned = pinned().filter(|(name, _)| *name != "identity");
    itertools::assert_equal(written, pinned.map(|(name, bytes)| (bytes, name.to_owned())));
}
