//! A real data folder serves one node of one cluster, once at a time.

use std::{fs, path::PathBuf};

use diarchy::{
    protocol::{Index, NodeId, Time},
    simulation::SimDisk,
    storage::{DataFolder, Disk, Error, RunState},
};
use tempfile::TempDir;

use crate::samples::{filled, named, recover, refusal};

const CLUSTER: [u8; 16] = [7; 16];

fn created() -> (TempDir, PathBuf) {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("data/a1");
    DataFolder::create(&path, CLUSTER, NodeId::new(3), "a1").unwrap();
    (root, path)
}

fn open(path: &PathBuf) -> Result<DataFolder, Error> {
    DataFolder::open(path, CLUSTER, "a1")
}

#[test]
fn a_folder_keeps_its_identity_and_its_log() {
    let (_root, path) = created();
    let first = open(&path).unwrap();
    filled(&first.disk, Index(20));
    assert!(first.disk.free_space().unwrap() > 0);
    let incarnation = first.incarnation;
    drop(first);
    let second = open(&path).unwrap();
    assert_eq!((second.id, second.incarnation), (NodeId::new(3), incarnation));
    assert_eq!(recover(&second.disk).unwrap().durable.entries.len(), 20);
}

#[test]
fn a_copy_of_a_new_folder_is_another_incarnation() {
    let (root, path) = created();
    let copy = root.path().join("copy");
    fs::create_dir(&copy).unwrap();
    fs::copy(path.join("identity"), copy.join("identity")).unwrap();
    assert_ne!(open(&path).unwrap().incarnation, open(&copy).unwrap().incarnation);
}

#[test]
fn the_lock_lasts_as_long_as_anything_can_write() {
    let (_root, path) = created();
    let journal = recover(&open(&path).unwrap().disk).unwrap().journal;
    assert!(matches!(open(&path), Err(Error::FolderInUse(_))));
    drop(journal);
    open(&path).unwrap();
}

#[test]
fn the_wrong_node_or_cluster_is_refused_before_anything_is_written() {
    let (_root, path) = created();
    let message = refusal(DataFolder::open(&path, CLUSTER, "b2")).to_string();
    assert!(message.contains("belongs to node a1, not b2"), "{message}");
    let stranger = DataFolder::open(&path, [8; 16], "a1");
    assert!(matches!(stranger, Err(Error::OtherCluster(_))));
    let again = DataFolder::create(&path, CLUSTER, NodeId::new(4), "b2");
    assert!(matches!(again, Err(Error::FolderNotEmpty(_))));
    assert_eq!(fs::read_dir(&path).unwrap().count(), 1);
}

#[test]
fn a_folder_that_has_lost_its_files_is_refused_with_the_remedy() {
    let (_root, path) = created();
    let logs = named(&open(&path).unwrap().disk, ".log");
    logs.iter().for_each(|log| fs::remove_file(path.join(log)).unwrap());
    let no_log = refusal(open(&path));
    fs::remove_file(path.join("identity")).unwrap();
    let empty = refusal(open(&path));
    fs::remove_dir(&path).unwrap();
    let errors = [no_log, empty, refusal(open(&path))];
    assert!(matches!(
        errors,
        [Error::LogDeleted(_), Error::FolderEmpty(_), Error::FolderMissing(_)]
    ));
    for message in errors.map(|error| error.to_string()) {
        assert!(message.contains(path.to_str().unwrap()) && message.contains("member replace"));
    }
}

#[test]
fn a_newer_format_is_told_from_damage() {
    let (_root, path) = created();
    let mut bytes = fs::read(path.join("identity")).unwrap();
    bytes[8] += 1;
    fs::write(path.join("identity"), &bytes).unwrap();
    assert!(matches!(open(&path), Err(Error::IdentityDamaged(_))));
    let (summed, checksum) = bytes.split_last_chunk_mut().unwrap();
    *checksum = crc32c::crc32c(summed).to_le_bytes();
    fs::write(path.join("identity"), &bytes).unwrap();
    assert!(matches!(open(&path), Err(Error::NewerFormat { version: 2, .. })));
}

#[test]
fn the_run_state_is_replaced_whole_or_not_at_all() {
    let state = |faults: &[u64], stopped_cleanly| RunState {
        faults: faults.iter().copied().map(Time).collect(),
        stopped_cleanly,
    };
    assert_eq!(RunState::load(&SimDisk::new(1)).unwrap(), state(&[], true));
    let (old, new) = (state(&[5], true), state(&[5, 9], false));
    for (changes, seed) in itertools::iproduct!(0..9, 0..10) {
        let disk = SimDisk::new(1);
        old.store(&disk).unwrap();
        disk.fail_after(changes);
        let is_stored = new.store(&disk).is_ok();
        disk.crash(seed);
        let found = RunState::load(&disk).unwrap();
        assert!(found == new || (found == old && !is_stored));
        disk.damage("state", 9);
        assert_eq!(RunState::load(&disk).unwrap(), state(&[], false));
    }
}
