//! Values and steps that the other files share.

use std::sync::Arc;

use bytes::Bytes;
use std::io::Read;

use diarchy::storage::Snapshot;
use diarchy::{
    protocol::{
        Ballot, Checkpoint, Entry, Index, Kind, Member, NodeId, Roster, Term, Time, Txid, Write,
    },
    simulation::SimDisk,
    storage::{self, Disk, DiskFile, Error, Journal, Options, Recovered},
};
use proptest::test_runner::{Config, RngSeed};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Rosters differ by `site`.
pub fn roster(site: &str) -> Arc<Roster> {
    let member = Member {
        id: NodeId::new(0),
        name: "a1".into(),
        site: site.into(),
        address: "127.0.0.1:7000".into(),
        standby: false,
        incarnation: None,
    };
    Arc::new(Roster::founding(vec![member], 1, site.into()))
}

pub fn checkpoint(term: Term, index: Index) -> Checkpoint {
    Checkpoint { last: Txid { term, index }, roster: roster("east") }
}

pub fn command(term: Term, payload: impl Into<Bytes>) -> Entry {
    Entry { term, time: Time(7), kind: Kind::Command(payload.into()) }
}

pub fn write(term: Term, first: Index, entries: Vec<Entry>) -> Write {
    Write {
        ballot: Ballot { term, vote: Some(NodeId::new(2)), lost: None },
        restart_after: None,
        first,
        entries: entries.into(),
    }
}

pub fn recover<D: Disk>(disk: &D) -> Result<Recovered<D>, Error> {
    storage::recover(disk.clone(), Options::TINY, roster("east"))
}

/// A journal of term 1 with a flush for each of `count` entries, none known to be committed.
pub fn filled<D: Disk>(disk: &D, count: Index) -> Recovered<D> {
    let mut node = recover(disk).unwrap();
    for index in 1..=count.0 {
        let entry = command(Term(1), format!("order {index}"));
        node.journal.flush(&write(Term(1), Index(index), vec![entry]), Index::ZERO).unwrap();
    }
    node
}

pub fn load_all<D: Disk>(journal: &mut Journal<D>, max_weight: usize) -> Vec<Entry> {
    let mut entries = Vec::new();
    loop {
        let first = journal.base().index + 1 + entries.len() as u64;
        let batch = journal.load(first, Index::MAX, max_weight).unwrap();
        if batch.is_empty() {
            return entries;
        }
        assert!(batch.len() == 1 || batch.iter().map(Entry::weight).sum::<usize>() <= max_weight);
        entries.extend(batch);
    }
}

pub fn named(disk: &impl Disk, suffix: &str) -> Vec<String> {
    let mut names = disk.list().unwrap();
    names.retain(|name| name.ends_with(suffix));
    names.sort();
    names
}

pub fn contents(disk: &impl Disk, name: &str) -> Vec<u8> {
    let file = disk.open(name).unwrap();
    let mut bytes = vec![0; file.size().unwrap() as usize];
    file.read_at(0, &mut bytes).unwrap();
    bytes
}

/// Damages the first byte of `text` in the log, and tells where that is.
pub fn damage_text(disk: &SimDisk, text: &str) -> (String, u64) {
    let find = |name: String| {
        let bytes = contents(disk, &name);
        let offset = bytes.windows(text.len()).position(|at| at == text.as_bytes())?;
        Some((name, offset as u64))
    };
    let (name, offset) = named(disk, ".log").into_iter().find_map(find).unwrap();
    disk.damage(&name, offset);
    (name, offset)
}

/// The error of a call whose success cannot be printed.
#[track_caller]
pub fn refusal<T>(outcome: Result<T, Error>) -> Error {
    outcome.err().expect("it should be refused")
}

/// A snapshot's checkpoint and image.
pub fn unpack<D: Disk>(mut snapshot: Snapshot<D>) -> (Checkpoint, Bytes) {
    let mut image = Vec::new();
    snapshot.read_to_end(&mut image).unwrap();
    (snapshot.checkpoint, image.into())
}
