//! The cost of a flush, beside the disk's own, and of reading the log back.
//!
//! The files go under `target`, since the temporary folder may be in memory.

use std::{hint::black_box, sync::Arc};

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use diarchy::{
    protocol::{Ballot, Entry, Index, Kind, Limits, Member, NodeId, Roster, Term, Time, Write},
    storage::{Disk, DiskFile, Files, Journal, Options, recover},
};
use tempfile::TempDir;

const PAYLOAD: &[u8] = &[7; 128];

fn folder() -> (TempDir, Files) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let disk = Files::lock(folder.path()).unwrap();
    (folder, disk)
}

fn open(disk: &Files) -> Journal<Files> {
    let member = Member {
        id: NodeId::new(0),
        name: "a1".into(),
        site: "a".into(),
        address: "127.0.0.1:7000".into(),
        standby: false,
        incarnation: None,
    };
    let founding = Arc::new(Roster::founding(vec![member], 1, "a".into()));
    recover(disk.clone(), Options::default(), founding).unwrap().journal
}

fn batch(entries: u64) -> Write {
    let entry = Entry { term: Term(1), time: Time::ZERO, kind: Kind::Command(PAYLOAD.into()) };
    Write {
        ballot: Ballot::default(),
        restart_after: None,
        first: Index(1),
        entries: vec![entry; entries as usize].into(),
    }
}

fn append(journal: &mut Journal<Files>, write: &mut Write) {
    let last = journal.last().index;
    write.first = last + 1;
    journal.flush(write, last).unwrap();
}

fn flush(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("flush");
    group.throughput(Throughput::Elements(1));
    group.bench_function("the disk alone", |bencher| {
        const SIZE: usize = 1 << 20;
        let (_folder, disk) = folder();
        let file = disk.create("zeros").unwrap();
        file.write_at(0, &vec![0; SIZE]).unwrap();
        file.flush().unwrap();
        let mut offsets = (0..SIZE as u64).step_by(PAYLOAD.len()).cycle();
        bencher.iter(|| {
            file.write_at(offsets.next().unwrap(), PAYLOAD).unwrap();
            file.flush().unwrap();
        });
    });
    // Filling new segments and removing old ones is counted too.
    for entries in [1, 256, 4096] {
        let (_folder, disk) = folder();
        let (mut journal, mut write) = (open(&disk), batch(entries));
        group.throughput(Throughput::Elements(entries));
        group.bench_function(BenchmarkId::new("entries", entries), |bencher| {
            bencher.iter(|| {
                append(&mut journal, &mut write);
                journal.compact(write.first - 1).unwrap().run().unwrap()
            });
        });
    }
}

/// Ten times the log should take ten times as long, whether its frames are small or large.
fn read_back(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("read back");
    for (entries, per_frame) in [(20_000, 100), (200_000, 100), (200_000, 20_000)] {
        let (_folder, disk) = folder();
        let (mut journal, mut write) = (open(&disk), batch(per_frame));
        (0..entries / per_frame).for_each(|_| append(&mut journal, &mut write));
        journal.mark(Index(entries)).unwrap();
        let shape = format!("{entries} in frames of {per_frame}");
        group.throughput(Throughput::Elements(entries));
        group.bench_function(BenchmarkId::new("load", &shape), |bencher| {
            bencher.iter(|| {
                let mut next = 1;
                while next <= entries {
                    let batch =
                        journal.load(Index(next), Index(entries), Limits::default().batch).unwrap();
                    next += black_box(batch).len() as u64;
                }
            });
        });
        drop(journal);
        group.bench_function(BenchmarkId::new("recover", &shape), |bencher| {
            bencher.iter(|| open(&disk));
        });
    }
}

criterion_group!(benches, flush, read_back);
criterion_main!(benches);
