//! Whatever befalls a data folder, recovery gives what was written or an error, and a repair that
//! succeeds leaves a folder that opens.
#![no_main]

#[allow(dead_code)]
#[path = "../../../src/simulation/disk.rs"]
mod disk;

use std::sync::Arc;

use diarchy::protocol::{
    Ballot, Checkpoint, Entry, Index, Kind, Member, NodeId, Roster, Term, Time, Write,
};
use diarchy::storage::{self, Block, Disk, DiskFile, Error, Options, Recovered};
use disk::SimDisk;
use libfuzzer_sys::arbitrary::{self, Arbitrary};

#[derive(Arbitrary, Debug)]
enum Work {
    Append { entries: u8 },
    Snapshot { compacts: bool },
}

#[derive(Arbitrary, Debug)]
enum Harm<'a> {
    Write { offset: u16, bytes: &'a [u8] },
    Zero { offset: u16, length: u16 },
    CopyWithin { from: u16, to: u16, length: u16 },
    CopyOver(u8),
    Truncate(u16),
    Remove,
}

fn roster() -> Arc<Roster> {
    let [name, site, address] = ["a1", "a", "a1:1"].map(String::from);
    let member =
        Member { id: NodeId::new(0), name, site, address, standby: false, incarnation: None };
    Arc::new(Roster::founding(vec![member], 1, "a".into()))
}

fn entry(index: Index) -> Entry {
    let command = format!("{index} ").repeat(index.0 as usize % 9);
    Entry { term: Term(1 + index.0 / 10), time: Time(index.0), kind: Kind::Command(command.into()) }
}

fn outputs(after: Index, through: Index) -> Block {
    Block { after, through, bytes: format!("{after}..{through}").into() }
}

fn recover(disk: &SimDisk) -> Result<Recovered<SimDisk>, Error> {
    storage::recover(disk.clone(), Options::TINY, roster())
}

fn fill(disk: &SimDisk, work: &[Work]) {
    let mut node = recover(disk).unwrap();
    for work in work {
        let last = node.journal.last();
        match *work {
            Work::Append { entries } => {
                let (first, end) = (last.index + 1, last.index + 1 + u64::from(entries % 8));
                let ballot = Ballot { term: entry(end).term, ..Ballot::default() };
                let entries = first.through(end).map(entry).collect();
                let write = Write { ballot, restart_after: None, first, entries };
                node.journal.flush(&write, last.index).unwrap();
                node.outputs.append(&outputs(last.index, end)).unwrap();
            }
            Work::Snapshot { .. } if last.index == Index::ZERO => {}
            Work::Snapshot { compacts } => {
                node.outputs.flush().unwrap();
                let checkpoint = Checkpoint { last, roster: roster() };
                node.snapshots.store(&checkpoint, &last.index.0.to_le_bytes()).unwrap();
                node.journal
                    .compact(if compacts { last.index } else { Index::ZERO })
                    .unwrap()
                    .run()
                    .unwrap();
            }
        }
    }
}

fn harm(disk: &SimDisk, which: u8, harm: &Harm) {
    let files = disk.files();
    let pick = |which: u8| files.get(usize::from(which) % files.len().max(1));
    let Some((name, size)) = pick(which) else { return };
    let (file, within) = (disk.open(name).unwrap(), |offset: u16| u64::from(offset) % (size + 1));
    let read = |(name, size): &(String, u64)| {
        let mut bytes = vec![0; *size as usize];
        disk.open(name).unwrap().read_at(0, &mut bytes).map(|()| bytes).unwrap()
    };
    match *harm {
        Harm::Write { offset, bytes } => file.write_at(within(offset), bytes),
        Harm::Zero { offset, length } => {
            file.write_at(within(offset), &vec![0; within(length) as usize])
        }
        Harm::CopyWithin { from, to, length } => {
            let bytes = &read(pick(which).unwrap())[within(from) as usize..];
            file.write_at(within(to), &bytes[..bytes.len().min(length.into())])
        }
        Harm::CopyOver(other) => {
            let bytes = read(pick(other).unwrap());
            file.truncate(0).and_then(|()| file.write_at(0, &bytes))
        }
        Harm::Truncate(length) => file.truncate(within(length)),
        Harm::Remove => disk.remove(name),
    }
    .unwrap();
}

fn verify(mut node: Recovered<SimDisk>) {
    if let Some(snapshot) = &node.snapshot {
        assert_eq!(snapshot.image[..], snapshot.checkpoint.last.index.0.to_le_bytes());
    }
    for index in (node.journal.base().index + 1).through(node.journal.last().index) {
        assert_eq!(node.journal.load(index, index, 0).unwrap(), [entry(index)]);
    }
    let mut after = node.outputs.oldest();
    while after < node.outputs.through()
        && let Ok(blocks) = node.outputs.read(after, 64)
    {
        assert!(!blocks.is_empty());
        for block in blocks {
            assert_eq!(block, outputs(after, block.through));
            after = block.through;
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: (Vec<Work>, Vec<(u8, Harm)>)| {
    let (disk, (work, harms)) = (SimDisk::new(0), input);
    fill(&disk, &work[..work.len().min(64)]);
    harms.iter().take(8).for_each(|(which, it)| harm(&disk, *which, it));
    match recover(&disk) {
        Ok(node) => verify(node),
        Err(error) if error.needs_repair() && storage::repair(&disk, Options::TINY).is_ok() => {
            verify(recover(&disk).unwrap());
        }
        Err(_) => {}
    }
});
