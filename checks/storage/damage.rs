//! Damage is harmless, or refused by name and then repaired. It is never wrong data.

use diarchy::{
    protocol::{Ballot, Index, Term, Txid},
    simulation::SimDisk,
    storage::{Disk, DiskFile, Error, Notice, Options, Repaired, repair},
};
use proptest::{collection::vec, prelude::*};

use crate::{
    model::{Model, Step, step},
    samples::{checkpoint, contents, damage_text, filled, named, recover, refusal, seeded, write},
};

fn txid(index: u64) -> Txid {
    Txid { term: Term(1), index: Index(index) }
}

/// A disk on which the steps were taken, and each state that it went through. It ends with a
/// write, so that no hint is in the watermark alone.
fn history(steps: &[Step]) -> (SimDisk, Vec<Model>) {
    let disk = SimDisk::new(3);
    let (mut model, mut node) = (Model::new(), recover(&disk).unwrap());
    let mut states = vec![model.clone()];
    let last = Step::Write { cut: 0, sizes: vec![20], elect: true, commit: 0 };
    for step in steps.iter().chain([&last]) {
        model.take(step, &mut node).unwrap();
        states.push(model.clone());
    }
    node.journal.mark(Index::ZERO).unwrap();
    (disk, states)
}

/// The latest promises are kept, the log is one that the node has had, and any loss is owned up to.
fn assert_repaired(disk: &SimDisk, states: &[Model]) {
    let latest = states.last().unwrap();
    let mut node = recover(disk).unwrap();
    let Ballot { term, vote, lost } = node.durable.ballot;
    assert_eq!((term, vote), (latest.ballot.term, latest.ballot.vote));
    let highest = states.iter().map(Model::last).max().unwrap();
    assert_eq!(lost, (node.journal.last() < highest).then_some(highest));
    assert!(node.durable.applied.last.index <= latest.applied());
    assert!(states.iter().any(|state| state.contains(&mut node)));
}

fn judge(disk: &SimDisk, name: &str, offset: u64, states: &[Model]) {
    let latest = states.last().unwrap();
    let error = match recover(disk) {
        Ok(mut node) => {
            if latest.is_recovered_as(&mut node) {
                return;
            }
            let expected = match node.notices[..] {
                [Notice::SnapshotDamaged(_)] => Model { snapshot: Index::ZERO, ..latest.clone() },
                _ => panic!("byte {offset} of {name} changed the state unannounced"),
            };
            return assert!(expected.is_recovered_as(&mut node), "byte {offset} of {name}");
        }
        Err(error) => error,
    };
    match &error {
        Error::LogDamaged { path, offset: at, .. } => {
            assert!(*path == disk.path(name) && *at <= offset, "{error}")
        }
        Error::NoSnapshot { .. } => assert!(name.ends_with(".snap"), "{error}"),
        _ => panic!("byte {offset} of {name}: {error}"),
    }
    assert!(error.needs_repair());
    repair(disk, Options::TINY).unwrap();
    assert_repaired(disk, states);
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn no_single_damaged_byte_gives_wrong_data(steps in vec(step(), 10..25)) {
        let (disk, states) = history(&steps);
        for (name, size) in disk.files() {
            for offset in 0..size {
                let disk = disk.fork();
                disk.damage(&name, offset);
                judge(&disk, &name, offset, &states);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_crash_during_repair_hides_no_loss(
        steps in vec(step(), 5..40),
        file: prop::sample::Index,
        byte in 0..512u64,
        changes in 0..22u64,
        seed: u64,
    ) {
        let (disk, states) = history(&steps);
        disk.damage(file.get::<String>(&named(&disk, ".log")), byte);
        if recover(&disk.fork()).is_ok() {
            return Ok(());
        }
        disk.fail_after(changes);
        drop(repair(&disk, Options::TINY).and_then(|_| recover(&disk)));
        disk.crash(seed);
        if let Err(error) = recover(&disk) {
            prop_assert!(error.needs_repair());
            repair(&disk, Options::TINY).unwrap();
        }
        assert_repaired(&disk, &states);
    }
}

#[test]
fn an_end_that_is_zeroed_or_garbled_from_any_byte_on_is_a_known_loss_even_after_a_power_cut() {
    let whole = SimDisk::new(1);
    let mut journal = filled(&whole, Index(7)).journal;
    let vote = write(Term(2), Index(8), Vec::new());
    journal.flush(&vote, Index::ZERO).unwrap();
    let killed = whole.fork();
    journal.mark(Index::ZERO).unwrap();
    whole.crash(0);
    let name = named(&whole, ".log").pop().unwrap();
    let bytes = contents(&whole, &name);
    let end = bytes.iter().rposition(|&byte| byte != 0).unwrap();
    for (whole, from, fill) in itertools::iproduct!([whole, killed], 128..end, [0, 0xa7]) {
        let disk = whole.fork();
        disk.open(&name).unwrap().write_at(from as u64, &vec![fill; bytes.len() - from]).unwrap();
        assert!(refusal(recover(&disk)).needs_repair());
        repair(&disk, Options::TINY).unwrap();
        let node = recover(&disk).unwrap();
        let lost = Some(txid(7)).filter(|&lost| lost > node.journal.last());
        assert_eq!(node.durable.ballot, Ballot { lost, ..vote.ballot });
    }
}

#[test]
fn repair_keeps_all_before_the_damage() {
    let disk = SimDisk::new(1);
    filled(&disk, Index(30));
    let (name, _) = damage_text(&disk, "order 12");
    let before = disk.files();
    let message = refusal(recover(&disk)).to_string();
    assert!(message.contains(&name) && message.contains("at byte"), "{message}");
    assert_eq!(disk.files(), before);

    let (last, lost) = (txid(11), Some(txid(30)));
    assert_eq!(repair(&disk, Options::TINY).unwrap(), Repaired { last, lost });
    assert_eq!(recover(&disk).unwrap().durable.entries.len(), 11);

    damage_text(&disk, "order 5");
    let last = txid(4);
    assert_eq!(repair(&disk, Options::TINY).unwrap(), Repaired { last, lost });
}

#[test]
fn repair_goes_on_from_a_snapshot_beyond_the_damage() {
    let disk = SimDisk::new(1);
    filled(&disk, Index(30)).snapshots.store(&checkpoint(Term(1), Index(20)), b"state").unwrap();
    damage_text(&disk, "order 12");
    repair(&disk, Options::TINY).unwrap();
    let node = recover(&disk).unwrap();
    assert_eq!((node.journal.base(), node.journal.last()), (txid(20), txid(20)));
    assert_eq!(node.durable.ballot.lost, Some(txid(30)));
}

#[test]
fn repair_leaves_an_intact_log_alone() {
    let disk = SimDisk::new(1);
    filled(&disk, Index(30));
    let before = disk.files();
    assert_eq!(repair(&disk, Options::TINY).unwrap().lost, None);
    assert_eq!(disk.files(), before);
}

#[test]
fn any_missing_segment_is_refused() {
    let whole = SimDisk::new(1);
    filled(&whole, Index(40));
    let names = named(&whole, ".log");
    assert!(names.len() >= 4);
    for name in &names {
        let disk = whole.fork();
        disk.remove(name).unwrap();
        match refusal(recover(&disk)) {
            Error::NoSnapshot { .. } => assert_eq!(name, &names[0]),
            Error::LogDamaged { path, .. } => assert_eq!(path, disk.path(name)),
            other => panic!("{other}"),
        }
        match repair(&disk, Options::TINY) {
            Err(Error::BeyondRepair(_)) => assert_eq!(Some(name), names.last()),
            repaired => {
                assert_ne!(Some(name), names.last(), "the last vote was in it");
                assert_eq!(repaired.unwrap().lost, Some(txid(40)));
                assert_eq!(recover(&disk).unwrap().durable.ballot.lost, Some(txid(40)));
            }
        }
    }
}

#[test]
fn a_newest_segment_that_is_cut_short_or_blanked_is_beyond_repair() {
    let whole = SimDisk::new(1);
    filled(&whole, Index(40));
    let name = named(&whole, ".log").pop().unwrap();
    for (size, zeros) in [(0, 0), (300, 0), (0, 2048)] {
        let disk = whole.fork();
        let file = disk.open(&name).unwrap();
        file.truncate(size).unwrap();
        file.write_at(size, &vec![0; zeros]).unwrap();
        assert!(matches!(refusal(recover(&disk)), Error::LogDamaged { .. }));
        assert!(matches!(repair(&disk, Options::TINY), Err(Error::BeyondRepair(_))));
    }
}

#[test]
fn decay_that_a_load_finds_is_never_taken_for_a_torn_write() {
    for index in [3, 30] {
        let disk = SimDisk::new(1);
        let mut node = filled(&disk, Index(30));
        let (name, _) = damage_text(&disk, &format!("order {index}"));
        let error = refusal(node.journal.load(Index(index), Index(index), 1));
        assert!(matches!(&error, Error::LogDecayed { path, .. } if *path == disk.path(&name)));
        drop(node);
        assert!(refusal(recover(&disk)).needs_repair());
        assert_eq!(repair(&disk, Options::TINY).unwrap().lost, Some(txid(30)));
    }
}

#[test]
fn a_segment_from_another_node_is_refused() {
    let (disk, other) = (SimDisk::new(1), SimDisk::new(2));
    filled(&disk, Index(1));
    filled(&other, Index(1));
    disk.create(&named(&other, ".log")[0]).unwrap();
    assert!(matches!(refusal(recover(&disk)), Error::MixedLogs(..)));
}
