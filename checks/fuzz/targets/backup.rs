//! Any file is restored or refused, and a folder that is restored opens with all its outputs.
#![no_main]

use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

use diarchy::config::{self, Cluster, Spec};
use diarchy::operations::Operator;
use diarchy::storage::{self, Files, Options};
use tempfile::TempDir;

/// The magic word and the version.
const START: usize = 9;

/// It never calls its node.
static OPERATOR: LazyLock<(Operator, TempDir)> = LazyLock::new(|| {
    let (folder, mut spec) = (tempfile::tempdir().unwrap(), Spec::default());
    spec.add_node("a1", "a", "127.0.0.1:1");
    config::create(&folder, &spec).unwrap();
    (Operator::new(&folder, Duration::ZERO).unwrap(), folder)
});

/// Makes the checksum of each part right, so that what is in it gets read.
fn mend_checksums(file: &mut [u8]) -> Option<()> {
    let (start, mut rest) = file.split_at_mut_checked(START)?;
    let mut checksum = crc32c::crc32c(start);
    loop {
        let length = u32::from_le_bytes(*rest.first_chunk()?) as usize;
        let (part, after) = rest.split_at_mut_checked(4 + length)?;
        let (stored, after) = after.split_first_chunk_mut()?;
        checksum = crc32c::crc32c_append(checksum, part);
        (*stored, rest) = (checksum.to_le_bytes(), after);
    }
}

fn verify(cluster: &Cluster) {
    let disk = Files::lock(&cluster.data_folder("a1")).unwrap();
    let founding = cluster.founding_roster().into();
    let node = storage::recover(disk, Options::default(), founding).unwrap();
    assert_eq!(node.outputs.through(), node.durable.applied.last.index);
    let mut after = node.outputs.oldest();
    while after < node.outputs.through() {
        after = node.outputs.read(after, 1 << 20).unwrap().last().unwrap().through;
    }
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let (operator, folder) = (&OPERATOR.0, tempfile::tempdir().unwrap());
    let (backup, into) = (folder.path().join("backup"), folder.path().join("new"));
    // One input in eight keeps its checksums, and half are taken as a takeover takes them.
    let (is_mended, may_have_diverged) = (file.len() % 8 != 7, file.len() % 2 == 0);
    let mut file = file.to_vec();
    is_mended.then(|| mend_checksums(&mut file));
    fs::write(&backup, file).unwrap();
    match operator.found(&backup, &operator.cluster().nodes, may_have_diverged, &into) {
        Ok(_) => verify(&Cluster::load(into).unwrap()),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
