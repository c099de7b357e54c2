//! A folder that was copied or put back is in doubt, durably, and no other is.

use diarchy::{
    protocol::{Index, Term, Txid},
    simulation::SimDisk,
    storage::{self, Disk, DiskFile, Files, Notice, Options, repair},
};

use crate::samples::{checkpoint, command, contents, filled, named, recover, write};

/// What a node with peers has lost, by its own account, once it has started.
fn lost<D: Disk>(disk: &D) -> Option<Txid> {
    let repaired = |_| repair(disk, Options::TINY).and_then(|_| recover(disk));
    recover(disk).or_else(repaired).unwrap().durable.ballot.lost
}

/// A disk with `count` more entries than the copy that was taken of it.
fn outgrown(count: u64) -> (SimDisk, SimDisk) {
    let disk = SimDisk::new(1);
    let mut journal = filled(&disk, Index(3)).journal;
    journal.renew_stamp().unwrap();
    let copy = disk.copy();
    for index in Index(4).through(Index(3 + count)) {
        journal.flush(&write(Term(1), index, vec![command(Term(1), "x")]), Index::ZERO).unwrap();
    }
    journal.renew_stamp().unwrap();
    (disk, copy)
}

#[test]
fn a_copy_is_in_doubt_with_its_stamp_or_without_and_the_original_is_not() {
    let (disk, copy) = outgrown(1);
    let bare = copy.copy();
    bare.remove(&named(&bare, ".stamp")[0]).unwrap();
    assert_eq!(
        [lost(&disk), lost(&copy), lost(&bare)],
        [None, Some(Txid::UNKNOWN), Some(Txid::UNKNOWN)]
    );
}

#[test]
fn any_files_of_a_copy_that_are_put_over_the_folder_lose_nothing_unnoticed() {
    for count in [1, 30] {
        let (whole, copy) = outgrown(count);
        let names = named(&copy, "");
        for chosen in 0..1u32 << names.len() {
            let (disk, some) = (whole.fork(), copy.fork());
            let left_out = names.iter().zip(0..).filter(|(_, bit)| chosen >> bit & 1 == 0);
            left_out.for_each(|(name, _)| some.remove(name).unwrap());
            disk.overwrite_with(&some);
            let (lost, last) = (lost(&disk), recover(&disk).unwrap().journal.last());
            assert!(lost.unwrap_or(last).index >= Index(3 + count), "{:?}", named(&some, ""));
        }
    }
}

#[test]
fn no_crash_while_a_copy_is_opened_clears_the_doubt() {
    for (changes, seed, in_place) in itertools::iproduct!(0..40, 0..8, [false, true]) {
        let (mut disk, copy) = outgrown(1);
        if in_place {
            disk.overwrite_with(&copy)
        } else {
            disk = copy
        }
        disk.fail_after(changes);
        drop(repair(&disk, Options::TINY).and_then(|_| recover(&disk)));
        disk.crash(seed);
        assert_eq!(lost(&disk), Some(Txid::UNKNOWN));
    }
}

#[test]
fn a_doubt_that_is_resolved_does_not_come_back() {
    let (_, copy) = outgrown(1);
    let mut node = recover(&copy).unwrap();
    assert!(matches!(node.notices[..], [Notice::Copied(_)]));
    node.journal.flush(&write(Term(2), Index(4), Vec::new()), Index::ZERO).unwrap();
    copy.crash(1);
    assert_eq!((lost(&copy), named(&copy, ".stamp").len()), (None, 1));
}

#[test]
fn a_folder_that_a_restore_has_written_may_be_copied_to_its_host() {
    let disk = SimDisk::new(1);
    storage::found(&disk, Options::TINY, &checkpoint(Term(2), Index(9)), b"").unwrap();
    assert_eq!(lost(&disk.copy()), None);
}

#[test]
fn a_real_file_keeps_its_origin_when_renamed_and_no_successor_has_it() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Files::lock(folder.path()).unwrap();
    drop(filled(&disk, Index(3)));
    assert_eq!(lost(&disk), None);
    let stamp = named(&disk, ".stamp").remove(0);
    let successor = disk.create("other").unwrap();
    successor.write_at(0, &contents(&disk, &stamp)).unwrap();
    disk.rename("other", &stamp).unwrap();
    assert_eq!(lost(&disk), Some(Txid::UNKNOWN));
}
