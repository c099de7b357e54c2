//! The simulated disk really loses things; otherwise the other checks would show nothing.

use std::collections::BTreeSet;

use diarchy::{
    simulation::SimDisk,
    storage::{Disk, DiskFile},
};

use crate::samples::{contents, named};

/// A flushed file of two sectors of ones, overwritten with twos.
fn overwritten() -> SimDisk {
    let disk = SimDisk::new(1);
    let file = disk.create("a").unwrap();
    file.write_at(0, &[1; 128]).unwrap();
    file.flush().unwrap();
    disk.flush_names().unwrap();
    file.write_at(0, &[2; 128]).unwrap();
    disk
}

fn outcomes<T: Ord>(disk: &SimDisk, look: impl Fn(&SimDisk) -> T) -> BTreeSet<T> {
    let after_crash = |seed| {
        let disk = disk.fork();
        disk.crash(seed);
        look(&disk)
    };
    (0..100).map(after_crash).collect()
}

fn sectors(disk: &SimDisk) -> (u8, u8) {
    let bytes = contents(disk, "a");
    (bytes[0], bytes[64])
}

#[test]
fn unflushed_sectors_survive_in_any_mix() {
    let disk = overwritten();
    assert_eq!(outcomes(&disk, sectors).len(), 4);
    disk.open("a").unwrap().flush().unwrap();
    assert_eq!(outcomes(&disk, sectors), [(2, 2)].into());
}

#[test]
fn a_flush_after_a_failed_one_stores_only_what_was_written_again() {
    let disk = overwritten();
    let file = disk.open("a").unwrap();
    disk.fail_next_flush();
    file.flush().unwrap_err();
    file.write_at(0, &[2]).unwrap();
    file.flush().unwrap();
    assert_eq!(outcomes(&disk, sectors), [(2, 1), (2, 2)].into());
}

#[test]
fn unflushed_names_survive_in_any_mix() {
    let disk = overwritten();
    disk.rename("a", "b").unwrap();
    disk.create("c").unwrap();
    let names = |disk: &SimDisk| named(disk, "").concat();
    assert_eq!(outcomes(&disk, names), ["a", "ac", "b", "bc"].map(String::from).into());
    disk.flush_names().unwrap();
    assert_eq!(outcomes(&disk, names), ["bc".to_owned()].into());
}
