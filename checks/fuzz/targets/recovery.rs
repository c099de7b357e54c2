//! Whatever befalls a data folder, recovery gives what was written or an error, and a repair that
//! succeeds leaves a folder that opens. No entry goes unnoticed while the watermark is spared.
#![no_main]

#[allow(dead_code)]
#[path = "../../../src/simulation/engine/disk.rs"]
mod disk;

use std::sync::Arc;

use diarchy::protocol::{
    Ballot, Checkpoint, Entry, Index, Kind, Member, NodeId, Roster, Term, Time, Txid, Write,
};
use diarchy::storage::{self, Block, Disk, DiskFile, Error, Options, Recovered};
use disk::SimDisk;
use libfuzzer_sys::arbitrary::{self, Arbitrary};

#[derive(Arbitrary, Debug)]
enum Work {
    Append {
        entries: u8,
    },
    Snapshot {
        compacts: bool,
    },
    Mark,
    RenewStamp,
    Restart,
    /// Keeps a copy of the folder, for [`Harm::PutBack`].
    Copy,
}

#[derive(Arbitrary, Debug)]
enum Harm<'a> {
    Write {
        offset: u16,
        bytes: &'a [u8],
    },
    Zero {
        offset: u16,
        length: u16,
    },
    CopyWithin {
        from: u16,
        to: u16,
        length: u16,
    },
    CopyOver(u8),
    Truncate(u16),
    Remove,
    /// Overwrites the file with its earlier self.
    PutBack,
    /// Overwrites some of a frame or a record, and makes its checksums right.
    Forge {
        frame: u8,
        offset: u8,
        bytes: &'a [u8],
    },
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

/// Gives where the log ends, and the copy.
fn fill(disk: &SimDisk, work: &[Work]) -> (Txid, SimDisk) {
    let (mut node, mut copy) = (recover(disk).unwrap(), disk.copy());
    for work in work {
        let last = node.journal.last();
        match *work {
            Work::Append { entries } => {
                let (first, end) = (last.index + 1, last.index + 1 + u64::from(entries % 8));
                let ballot = Ballot { term: entry(end).term, ..Ballot::default() };
                let entries: Vec<_> = first.through(end).map(entry).collect();
                let write = Write { ballot, restart_after: None, first, entries: entries.into() };
                node.journal.flush(&write, last.index).unwrap();
                node.outputs.append(&outputs(last.index, end)).unwrap();
            }
            Work::Mark => node.journal.mark(last.index).unwrap(),
            Work::RenewStamp => node.journal.renew_stamp().unwrap(),
            Work::Restart => {
                node.outputs.flush().unwrap();
                drop(node);
                node = recover(disk).unwrap();
            }
            Work::Copy => copy = disk.copy(),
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
    (node.journal.last(), copy)
}

/// The layouts are those of `docs/formats.md`.
fn forge(name: &str, file: &mut [u8], frame: u8, offset: u8, bytes: &[u8]) -> Option<()> {
    let overwrite = |place: &mut [u8]| {
        place.iter_mut().skip(offset.into()).zip(bytes).for_each(|(old, new)| *old = *new);
    };
    let start = usize::from(frame) * Options::TINY.block as usize % file.len().max(1);
    let place = match name.strip_suffix(".log") {
        Some(stem) => [stem.split_once('-')?.0.parse().ok()?, start as u64],
        None if name == "flushed" => [0, (start > 0).into()],
        None => {
            let (summed, checksum) = file.split_last_chunk_mut()?;
            overwrite(summed);
            *checksum = crc32c::crc32c(summed).to_le_bytes();
            return Some(());
        }
    };
    overwrite(file.get_mut(start + 12..)?);
    let (header, rest) = file[start..].split_first_chunk_mut::<88>()?;
    let body = rest.get(..u32::from_le_bytes(*header[16..].first_chunk()?) as usize)?;
    header[20..24].copy_from_slice(&crc32c::crc32c(body).to_le_bytes());
    let place = crc32c::crc32c(place.map(u64::to_le_bytes).as_flattened());
    let checksum = crc32c::crc32c_append(place, &header[12..]);
    header[8..12].copy_from_slice(&checksum.to_le_bytes());
    Some(())
}

/// Gives the name of the file.
fn harm(disk: &SimDisk, copy: &SimDisk, which: u8, harm: &Harm) -> Option<String> {
    let files = disk.files();
    let pick = |which: u8| files.get(usize::from(which) % files.len().max(1));
    let (name, size) = pick(which)?;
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
        Harm::PutBack => {
            let (only, files) = (copy.fork(), copy.files());
            let mut others = files.iter().filter(|(other, _)| other != name);
            others
                .try_for_each(|(other, _)| only.remove(other))
                .map(|()| disk.overwrite_with(&only))
        }
        Harm::Forge { frame, offset, bytes } => {
            let mut whole = read(pick(which).unwrap());
            forge(name, &mut whole, frame, offset, bytes);
            file.write_at(0, &whole)
        }
    }
    .unwrap();
    Some(name.clone())
}

fn verify(mut node: Recovered<SimDisk>) {
    if let Some(snapshot) = &node.snapshot {
        let (index, mut image) = (snapshot.checkpoint.last.index, Vec::new());
        std::io::Read::read_to_end(&mut node.snapshots.load(index).unwrap(), &mut image).unwrap();
        assert_eq!(image, index.0.to_le_bytes());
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

/// What is forged may say anything, but reading it and writing on must not panic.
fn exercise(mut node: Recovered<SimDisk>) {
    let last = node.journal.last();
    for index in (node.journal.base().index + 1).through(last.index) {
        let _ = node.journal.load(index, index, 0);
    }
    let _ = node.outputs.read(node.outputs.oldest(), usize::MAX);
    let (ballot, entries) = (node.durable.ballot, vec![entry(Index(1))]);
    let write = Write { ballot, restart_after: None, first: last.index + 1, entries: entries.into() };
    node.journal.flush(&write, last.index).unwrap();
}

libfuzzer_sys::fuzz_target!(|input: (Vec<Work>, Vec<(u8, Harm)>)| {
    let (disk, (work, harms)) = (SimDisk::new(0), input);
    let (written, copy) = fill(&disk, &work[..work.len().min(64)]);
    let harmed: Vec<_> =
        harms.iter().take(8).filter_map(|(which, it)| harm(&disk, &copy, *which, it)).collect();
    let is_forged = harms.iter().any(|(_, it)| matches!(it, Harm::Forge { .. }));
    // With no segment at all, it is `DataFolder` that refuses.
    if !disk.files().iter().any(|(name, _)| name.ends_with(".log")) {
        return;
    }
    let opened = match recover(&disk) {
        Err(error) if error.needs_repair() && storage::repair(&disk, Options::TINY).is_ok() => {
            recover(&disk).inspect_err(|error| assert!(is_forged, "{error}"))
        }
        opened => opened,
    };
    match opened {
        Ok(node) if is_forged => exercise(node),
        Ok(node) => {
            let owned_up = node.durable.ballot.lost.unwrap_or(node.journal.last());
            assert!(owned_up >= written || harmed.iter().any(|name| name == "flushed"));
            verify(node);
        }
        Err(_) => {}
    }
});
