//! The bytes of one block.

use bytes::{Buf, BufMut, Bytes};

use crate::protocol::Index;
use crate::storage::checksum;

pub(super) const HEADER: usize = 28;

/// The outputs of the entries after `after`, up to and including `through`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub after: Index,
    pub through: Index,
    pub bytes: Bytes,
}

impl Block {
    pub(super) fn empty(after: Index, through: Index) -> Self {
        Self { after, through, bytes: Bytes::new() }
    }

    pub(super) fn stored_size(&self) -> usize {
        HEADER + self.bytes.len()
    }

    /// Adds it to `buffer`.
    pub(super) fn encode(&self, segment: Index, offset: u64, buffer: &mut Vec<u8>) {
        let start = buffer.len();
        buffer.put_u32_le(0);
        buffer.put_u64_le(self.bytes.len() as u64);
        buffer.put_u64_le(self.after.0);
        buffer.put_u64_le(self.through.0);
        buffer.put_slice(&self.bytes);
        let checksum = checksum::at(segment.0, offset, &buffer[start + 4..]);
        buffer[start..][..4].copy_from_slice(&checksum.to_le_bytes());
    }

    /// The length of the outputs and the `after` that a header claims, which nothing vouches for.
    pub(super) fn peek(header: &[u8]) -> Option<(u64, Index)> {
        let mut header = header.get(4..HEADER)?;
        Some((header.get_u64_le(), Index(header.get_u64_le())))
    }

    /// The intact blocks at the start of `buffer`, which was read at `offset`.
    pub(super) fn decode_all(
        mut buffer: Bytes,
        segment: Index,
        mut offset: u64,
    ) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let mut header = buffer.get(..HEADER)?;
            let expected = header.get_u32_le();
            let size = usize::try_from(header.get_u64_le()).ok()?.checked_add(HEADER)?;
            let (after, through) = (header.get_u64_le(), header.get_u64_le());
            if checksum::at(segment.0, offset, buffer.get(4..size)?) != expected {
                return None;
            }
            offset += size as u64;
            Some(Self {
                after: Index(after),
                through: Index(through),
                bytes: buffer.split_to(size).split_off(HEADER),
            })
        })
    }
}
