//! The journal's promises, one at a time.

use diarchy::{
    protocol::{Entry, Index, Kind, Term},
    simulation::SimDisk,
    storage::{self, Disk, DiskFile, Error, Files, Journal, Notice, Options},
};

use crate::samples::{
    checkpoint, command, contents, damage_text, filled, load_all, named, recover, refusal, roster,
    write,
};

fn sizes(disk: &SimDisk) -> Vec<usize> {
    let size = |name: &String| contents(disk, name).len();
    named(disk, ".log").iter().map(size).collect()
}

fn flush_nothing(journal: &mut Journal<SimDisk>) {
    journal.flush(&write(Term(1), journal.last().index + 1, Vec::new()), Index::ZERO).unwrap();
}

#[test]
fn a_flush_changes_no_block_that_holds_an_earlier_one() {
    let disk = SimDisk::new(1);
    let options = Options::default();
    let mut journal = storage::recover(disk.clone(), options, roster("east")).unwrap().journal;
    let name = named(&disk, ".log").remove(0);
    for (index, size) in Index(1).onward().zip([1, 3986, 3987, 3988, 9000, 1]) {
        let before = contents(&disk, &name);
        journal
            .flush(&write(Term(1), index, vec![command(Term(1), vec![7; size])]), Index::ZERO)
            .unwrap();
        let after = contents(&disk, &name);
        let mut changed =
            before.chunks(4096).zip(after.chunks(4096)).filter(|(old, new)| old != new);
        assert!(changed.all(|(old, _)| old == [0; 4096]));
    }
}

#[test]
fn a_flush_writes_a_frame_and_the_watermark_into_room_that_is_there_and_flushes_once() {
    let disk = SimDisk::new(1);
    let mut node = filled(&disk, Index::ZERO);
    let (changes, files) = (disk.changes(), disk.files());
    node.journal
        .flush(&write(Term(1), Index(1), vec![command(Term(1), "a"); 5]), Index::ZERO)
        .unwrap();
    assert_eq!((disk.changes(), disk.files()), (changes + 3, files));
}

#[test]
fn segments_start_small_and_grow_to_a_limit() {
    let disk = SimDisk::new(1);
    filled(&disk, Index(40));
    assert_eq!(sizes(&disk), [512, 1024, 2048, 2048, 2048]);
}

#[test]
fn a_spare_is_used_when_ready_and_never_waited_for() {
    let disk = SimDisk::new(1);
    let mut journal = filled(&disk, Index(1)).journal;
    let late = journal.spare().unwrap();
    assert!(journal.spare().is_none());
    let mut fill_up_to = |segments| {
        while sizes(&disk).len() < segments {
            flush_nothing(&mut journal);
        }
    };
    fill_up_to(2);
    late.prepare().unwrap();
    fill_up_to(3);
    assert_eq!(sizes(&disk), [512, 512, 1024]);
    assert!(named(&disk, ".tmp").is_empty());
}

#[test]
fn a_spare_that_finds_the_disk_full_gives_its_room_back() {
    let disk = SimDisk::new(1);
    let mut journal = filled(&disk, Index(1)).journal;
    disk.set_capacity(Some(1400));
    let free = disk.free_space().unwrap();
    assert!(refusal(journal.spare().unwrap().prepare()).is_disk_full());
    assert_eq!(disk.free_space().unwrap(), free);
    (0..3).for_each(|_| flush_nothing(&mut journal));
    assert_eq!(sizes(&disk), [512, 512]);
}

#[test]
fn bulky_frames_in_reserved_segments_are_read_back_from_a_real_disk() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Files::lock(folder.path()).unwrap();
    let reopen = || storage::recover(disk.clone(), Options::default(), roster("east")).unwrap();
    let entries: Vec<Entry> = (1..=24).map(|byte| command(Term(1), vec![byte; 1 << 20])).collect();
    let mut journal = reopen().journal;
    for (entry, index) in entries.iter().zip(1..) {
        journal.flush(&write(Term(1), Index(index), vec![entry.clone()]), Index::ZERO).unwrap();
        journal.spare().into_iter().for_each(|spare| spare.prepare().unwrap());
    }
    drop(journal);
    let node = reopen();
    assert!(named(&disk, ".log").len() > 4 && node.notices.is_empty());
    assert!(node.durable.entries == entries);
}

#[test]
fn after_one_failure_every_call_is_refused() {
    for fault in [SimDisk::fail_next_write, SimDisk::fail_next_flush] {
        let disk = SimDisk::new(1);
        let mut journal = filled(&disk, Index(1)).journal;
        let next = write(Term(1), Index(2), vec![command(Term(1), "b")]);
        fault(&disk);
        assert!(matches!(journal.flush(&next, Index::ZERO), Err(Error::Io { .. })));
        assert!(matches!(journal.flush(&next, Index::ZERO), Err(Error::Failed(_))));
        assert!(matches!(journal.mark(Index(1)), Err(Error::Failed(_))));
        assert!(matches!(journal.load(Index(1), Index(1), 1), Err(Error::Failed(_))));
        assert!(matches!(journal.compact(Index(1)), Err(Error::Failed(_))));
    }
}

#[test]
#[should_panic(expected = "a write at 3 to a log committed to 3")]
fn a_committed_entry_is_never_overwritten() {
    let mut journal = filled(&SimDisk::new(1), Index(5)).journal;
    journal.mark(Index(3)).unwrap();
    journal.flush(&write(Term(2), Index(3), Vec::new()), Index(3)).unwrap();
}

#[test]
fn compaction_drops_whole_segments_and_what_is_gone_loads_as_nothing() {
    let disk = SimDisk::new(1);
    let mut node = filled(&disk, Index(40));
    node.snapshots.store(&checkpoint(Term(1), Index(20)), b"").unwrap();
    node.journal.compact(Index(20)).unwrap().run().unwrap();
    let base = node.journal.base().index;
    assert_eq!((base, sizes(&disk).len()), (Index(8), 3));
    assert_eq!(node.journal.load(Index(8), Index(40), 1).unwrap(), []);
    assert_eq!(
        node.journal.load(Index(10), Index(10), 9999).unwrap(),
        [command(Term(1), "order 10")]
    );
    assert_eq!(recover(&disk).unwrap().durable.base.index, Index(8));
}

#[test]
fn a_large_frame_is_read_once_however_many_batches_it_makes() {
    let mut journal = filled(&SimDisk::new(1), Index::ZERO).journal;
    journal
        .flush(&write(Term(1), Index(1), vec![command(Term(1), "0123456789"); 500]), Index::ZERO)
        .unwrap();
    let address = |entry: &Entry| match &entry.kind {
        Kind::Command(payload) => payload.as_ptr().addr(),
        Kind::Roster(_) => unreachable!("only commands were written"),
    };
    let entries = load_all(&mut journal, 300);
    assert_eq!(entries.len(), 500);
    let mut neighbours = entries.array_windows();
    assert!(neighbours.all(|[a, b]| address(b) == address(a) + 31), "not one buffer");
}

/// A client that knew the format could send the very frames that another log has at that place.
#[test]
fn frames_inside_a_payload_are_not_frames() {
    let (disk, twin, stranger) = (SimDisk::new(1), SimDisk::new(1), SimDisk::new(2));
    for (source, from) in [(twin, 128), (stranger, 237)] {
        filled(&source, Index(2));
        let frames = contents(&source, &named(&source, ".log")[0]);
        let disk = disk.fork();
        let mut journal = filled(&disk, Index::ZERO).journal;
        let payload = command(Term(1), frames[from..400].to_vec());
        journal.flush(&write(Term(1), Index(1), vec![payload]), Index::ZERO).unwrap();
        damage_text(&disk, "order 1");
        // As if the power had gone before the flush ended.
        disk.remove("flushed").unwrap();
        let node = recover(&disk).unwrap();
        assert!(matches!(node.notices[..], [Notice::TornTail { offset: 128, .. }]));
        assert_eq!(node.durable.entries, []);
    }
}

#[test]
fn torn_tails_of_real_files_are_cut_wiped_and_reported_once() {
    // Where the frame of a third entry would go, and where the file ends.
    const END: u64 = 384;
    const SIZE: u64 = 512;
    let garbage = [0xa7; 4096].as_slice();
    let cases: [(u64, &[u8], usize, bool); 6] = [
        (END, &garbage[..50], 2, true),
        (SIZE, garbage, 2, true),
        (SIZE, &[0; 4096], 2, false),
        (END - 22, &[0; 10], 1, true),
        (END - 72, &[0; 60], 1, true),
        (END - 128, &[0; 60], 1, true),
    ];
    for (offset, bytes, kept, is_reported) in cases {
        let folder = tempfile::tempdir().unwrap();
        let disk = Files::lock(folder.path()).unwrap();
        filled(&disk, Index(2));
        let name = named(&disk, ".log").remove(0);
        disk.open(&name).unwrap().write_at(offset, bytes).unwrap();
        // As if the power had gone before the flush ended.
        disk.remove("flushed").unwrap();

        let node = recover(&disk).unwrap();
        assert_eq!(node.durable.entries.len(), kept);
        let names_it = |notice: &Notice| notice.to_string().contains(&name);
        assert_eq!(node.notices.iter().any(names_it), is_reported);
        drop(node);
        let mut node = recover(&disk).unwrap();
        assert_eq!(node.notices, []);
        let next = write(Term(1), Index(kept as u64 + 1), vec![command(Term(1), "next")]);
        node.journal.flush(&next, Index::ZERO).unwrap();
        assert_eq!(recover(&disk).unwrap().durable.entries.len(), kept + 1);
    }
}
