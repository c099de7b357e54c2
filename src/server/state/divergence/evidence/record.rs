//! Evidence as it is stored.

use serde::{Deserialize, Serialize};

use crate::protocol::Index;
use crate::server::state::divergence::checksums::Sample;
use crate::service::Digest;
use crate::storage::{self, ChecksumFiles, Disk};
use crate::wire::codec;

/// The marks of the newest record replace those of all before it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct EvidenceRecord {
    pub(super) served: Served,
    pub(super) replay_floor: Index,
    pub(super) facts: Vec<Fact>,
}

/// How far others may have come to rely on a node's results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Served {
    /// A reader has been given the outputs, by this node or by one that agrees with it.
    pub read: Index,
    /// A majority of the voters has at some time agreed.
    pub confirmed: Index,
}

/// Add new ones at the end.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Fact {
    /// The running checksum after each entry.
    Checksums(Run),
    /// The digest of each entry's outputs.
    Outputs(Run),
    /// What earlier facts say of the entries after this one is wrong.
    VoidAfter(Index),
}

/// A digest for each of some consecutive entries.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Run {
    pub(super) first: Index,
    pub(super) digests: Vec<Digest>,
}

impl Run {
    pub(super) fn of((first, digest): Sample) -> Self {
        Self { first, digests: vec![digest] }
    }

    pub(super) fn push(&mut self, (index, digest): Sample) {
        if self.digests.is_empty() {
            self.first = index;
        }
        self.digests.push(digest);
    }

    pub(super) fn samples(self) -> impl Iterator<Item = Sample> {
        self.first.onward().zip(self.digests)
    }
}

impl EvidenceRecord {
    pub(super) fn decode(note: &[u8]) -> Option<Self> {
        codec::decode(note).ok()
    }

    /// A full disk must not stop a node, and the next checksum that it does store covers these too.
    pub fn append_to<D: Disk>(&self, files: &mut ChecksumFiles<D>) -> Result<(), storage::Error> {
        let ends = self.facts.iter().map(|fact| match fact {
            Fact::Checksums(run) | Fact::Outputs(run) => run.first + run.digests.len() as u64 - 1,
            Fact::VoidAfter(index) => *index,
        });
        match files.append(ends.max().unwrap_or_default(), &codec::encode(self)) {
            Err(error) if error.is_disk_full() => Ok(()),
            outcome => outcome,
        }
    }
}
