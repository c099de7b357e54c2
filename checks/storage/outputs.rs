//! The store of outputs gives back what was appended, or an error. It never shows a gap.

use diarchy::{
    protocol::Index,
    simulation::SimDisk,
    storage::{Block, Disk, Error, Notice, Outputs},
};
use proptest::{collection::vec, prelude::*};

use crate::samples::{contents, named, recover, refusal, seeded};

fn open(disk: &SimDisk) -> Outputs<SimDisk> {
    recover(disk).unwrap().outputs
}

fn block(after: Index, entries: u64, size: usize) -> Block {
    Block { after, through: after + entries, bytes: vec![after.0 as u8; size].into() }
}

/// Flushed blocks of two entries each, every third of them empty.
fn filled(disk: &SimDisk) -> (Outputs<SimDisk>, Vec<Block>) {
    let mut outputs = open(disk);
    let blocks: Vec<Block> = (0..45).map(|n| block(Index(2 * n), 2, n as usize % 3 * 20)).collect();
    blocks.iter().for_each(|block| outputs.append(block).unwrap());
    outputs.flush().unwrap();
    (outputs, blocks)
}

/// Reads to the end or to an error, and checks all that it gets against `appended`.
fn follow(
    outputs: &Outputs<SimDisk>,
    start: Index,
    max_bytes: usize,
    appended: &[Block],
) -> Result<(), Error> {
    let has_outputs = |block: &&Block| !block.bytes.is_empty() && block.through > start;
    let mut expected = appended.iter().filter(has_outputs).peekable();
    let mut after = start;
    while after < outputs.through() {
        let blocks = outputs.read(after, max_bytes)?;
        let sizes = blocks.iter().map(|block| block.bytes.len()).filter(|&size| size > 0);
        assert!(sizes.clone().count() <= 1 || sizes.sum::<usize>() <= max_bytes);
        assert!(!blocks.is_empty());
        for block in blocks {
            assert!(block.after == after || (after == start && block.after < start));
            assert!(block.through > after);
            after = block.through;
            let due = expected.next_if(|next| next.after < after);
            assert_eq!(due, Some(&block).filter(has_outputs));
        }
    }
    assert_eq!(outputs.read(after, max_bytes)?, []);
    Ok(())
}

#[test]
fn blocks_that_are_appended_together_fill_the_same_files() {
    let (singly, together) = (SimDisk::new(1), SimDisk::new(1));
    let ((_, blocks), mut outputs) = (filled(&singly), open(&together));
    blocks.chunks(19).for_each(|some| outputs.append_all(some).unwrap());
    outputs.flush().unwrap();
    follow(&open(&together), Index::ZERO, 100, &blocks).unwrap();
    assert!(named(&singly, ".out").len() > 1);
    assert_eq!(named(&together, ".out"), named(&singly, ".out"));
}

#[derive(Clone, Debug)]
enum Step {
    Append(u64, usize),
    Flush,
    Retain(u64),
    Restart(u64),
}

fn step() -> impl Strategy<Value = Step> {
    let size = prop_oneof![Just(0), 1..200usize, 1..200usize];
    prop_oneof![
        24 => (1..4u64, size).prop_map(|(entries, size)| Step::Append(entries, size)),
        4 => Just(Step::Flush),
        2 => (0..2000u64).prop_map(Step::Retain),
        1 => (0..30u64).prop_map(Step::Restart),
    ]
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_crash_anywhere_keeps_what_was_flushed(
        runs in vec((vec(step(), 0..60), 0..120u64, any::<u64>()), 1..4),
        max_bytes in 0..700usize,
    ) {
        let disk = SimDisk::new(1);
        let mut outputs = open(&disk);
        let mut appended: Vec<Block> = Vec::new();
        for (steps, changes, seed) in runs {
            let mut flushed = outputs.through();
            // What the step that failed would have made the flushed end.
            let mut attempted = flushed..=flushed;
            disk.fail_after(changes);
            for step in steps {
                let through = outputs.through();
                let outcome = match step {
                    Step::Append(entries, size) => {
                        let block = block(through, entries, size);
                        appended.push(block.clone());
                        outputs.append(&block)
                    }
                    Step::Retain(bytes) => outputs.retain(bytes, Index::MAX),
                    Step::Flush => {
                        attempted = through..=through;
                        outputs.flush().map(|()| flushed = through)
                    }
                    Step::Restart(ahead) => {
                        attempted = through + ahead..=through + ahead;
                        outputs.restart_after(through + ahead).map(|()| flushed = through + ahead)
                    }
                };
                if outcome.is_err() {
                    break;
                }
                attempted = flushed..=flushed;
                appended.retain(|block| block.after < outputs.through());
            }
            drop(outputs);
            disk.crash(seed);
            let node = recover(&disk).unwrap();
            prop_assert_eq!(node.notices, []);
            outputs = node.outputs;
            let through = outputs.through();
            prop_assert!(through == flushed || attempted.contains(&through));
            appended.retain(|block| block.after < through);
            for start in outputs.oldest().through(through).step_by(7) {
                follow(&outputs, start, max_bytes, &appended).unwrap();
            }
        }
    }
}

#[test]
fn empty_blocks_are_not_written() {
    let disk = SimDisk::new(1);
    let mut outputs = open(&disk);
    let changes = disk.changes();
    (0..1000).for_each(|after| outputs.append(&block(Index(after), 1, 0)).unwrap());
    assert_eq!(disk.changes(), changes);
    outputs.flush().unwrap();
    assert_eq!(open(&disk).read(Index(10), 1).unwrap(), [block(Index(10), 990, 0)]);
}

#[test]
fn retention_keeps_what_is_wanted_and_names_what_is_gone() {
    let disk = SimDisk::new(1);
    let (mut outputs, blocks) = filled(&disk);
    outputs.retain(1 << 20, Index::MAX).unwrap();
    assert_eq!(outputs.oldest(), Index::ZERO);
    outputs.retain(0, Index(40)).unwrap();
    let oldest = outputs.oldest();
    assert!((1..=40).contains(&oldest.0));
    follow(&outputs, oldest, 100, &blocks).unwrap();
    let error = refusal(outputs.read(oldest - 1, 100));
    assert!(matches!(error, Error::Gone { oldest: told } if told == oldest));
    outputs.retain(0, Index::MAX).unwrap();
    assert_eq!(named(&disk, ".out").len(), 1);
}

#[test]
fn a_flush_that_runs_late_undoes_nothing() {
    let disk = SimDisk::new(1);
    let (mut outputs, _) = filled(&disk);
    outputs.append(&block(Index(90), 1, 9)).unwrap();
    let (first, second) = (outputs.flush_later(), outputs.flush_later());
    outputs.append(&block(Index(91), 1, 9)).unwrap();
    first.run().unwrap();
    assert_eq!(open(&disk.fork()).through(), Index(91));
    outputs.restart_after(Index(200)).unwrap();
    second.run().unwrap();
    assert_eq!(open(&disk).oldest(), Index(200));
}

#[test]
fn a_full_disk_can_be_tried_again_but_a_failed_flush_cannot() {
    let disk = SimDisk::new(1);
    let (mut outputs, mut blocks) = filled(&disk);
    blocks.push(block(Index(90), 1, 9));
    disk.set_capacity(Some(0));
    assert!(refusal(outputs.append(&blocks[45])).is_disk_full());
    assert!(refusal(outputs.flush()).is_disk_full());
    disk.set_capacity(None);
    outputs.append(&blocks[45]).unwrap();
    follow(&outputs, Index::ZERO, 100, &blocks).unwrap();
    disk.fail_next_flush();
    assert!(matches!(outputs.flush(), Err(Error::Io { .. })));
    assert!(matches!(outputs.flush(), Err(Error::Failed(_))));
}

/// Damage is an error when it is read, or is cut off at the start so that the blocks come again.
fn assert_announced(disk: &SimDisk, name: &str, blocks: &[Block]) {
    let node = recover(disk).unwrap();
    let mut outputs = node.outputs;
    match follow(&outputs, outputs.oldest(), 100, blocks) {
        Ok(()) => assert!(matches!(node.notices[..], [Notice::OutputsCut { .. }])),
        Err(Error::OutputsDamaged { path, .. }) => return assert_eq!(path, disk.path(name)),
        Err(other) => panic!("{other}"),
    }
    let kept = outputs.through();
    let mut again = blocks.iter().filter(|block| block.after >= kept);
    again.try_for_each(|block| outputs.append(block)).unwrap();
    assert_eq!(outputs.through(), Index(90));
    follow(&outputs, Index::ZERO, 100, blocks).unwrap();
}

#[test]
fn any_damaged_byte_is_announced() {
    let whole = SimDisk::new(1);
    let (_, blocks) = filled(&whole);
    let open_segment = named(&whole, ".out").pop().unwrap();
    let padding = contents(&whole, &open_segment).iter().rposition(|byte| *byte != 0).unwrap();
    for (name, size) in whole.files().iter().filter(|(name, _)| name.contains("out")) {
        for offset in 0..*size {
            let disk = whole.fork();
            disk.damage(name, offset);
            if *name == open_segment && offset > padding as u64 {
                follow(&open(&disk), Index::ZERO, 100, &blocks).unwrap();
            } else {
                assert_announced(&disk, name, &blocks);
            }
        }
    }
}

#[test]
fn a_missing_segment_is_never_taken_for_entries_without_outputs() {
    let whole = SimDisk::new(1);
    let (_, blocks) = filled(&whole);
    let names = named(&whole, ".out");
    assert!(names.len() >= 3);
    for name in &names {
        let disk = whole.fork();
        disk.remove(name).unwrap();
        assert_announced(&disk, name, &blocks);
    }
}
