//! Finds the outputs that a replay is about to make again.

use super::{Block, extent};
use crate::protocol::Index;
use crate::storage::named::{self, NamedFile};
use crate::storage::{Disk, Error, Snapshots};

/// Gives `take` each intact block that reaches past the newest snapshot, flushed or not. Call it
/// before recovery, which drops those that were not flushed.
pub fn surviving_outputs(disk: &impl Disk, mut take: impl FnMut(Block)) -> Result<(), Error> {
    let snapshot = Snapshots::new(disk.clone()).list()?.pop().unwrap_or_default();
    let segments = named::numbers(disk, extent::SUFFIX)?;
    let first = segments.partition_point(|&segment| Index(segment) <= snapshot).saturating_sub(1);
    for segment in segments.into_iter().skip(first).map(Index) {
        let bytes = NamedFile::open(disk, &extent::name(segment))?.read_all()?;
        let blocks = Block::decode_all(bytes.into(), segment, 0);
        blocks.filter(|block| block.through > snapshot).for_each(&mut take);
    }
    Ok(())
}
