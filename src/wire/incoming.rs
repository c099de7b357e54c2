//! The receiving half of a session: puts segments in order, and cuts the stream into messages.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes, BytesMut};

use super::MAX_MESSAGE;
use super::frame::SPAN;
use super::send_queue::PREFIX;

/// Counted for every segment that comes early.
const EARLY_OVERHEAD: usize = 64;

#[derive(Default)]
pub struct Incoming {
    /// The first segment that is missing.
    next: u64,
    stream: BytesMut,
    early: BTreeMap<u64, Box<[u8]>>,
    early_weight: usize,
}

impl Incoming {
    pub fn next(&self) -> u64 {
        self.next
    }

    pub fn has_gaps(&self) -> bool {
        !self.early.is_empty()
    }

    pub fn weight(&self) -> usize {
        self.stream.len() + self.early_weight
    }

    pub fn wants(&self, number: u64) -> bool {
        (self.next..self.next + SPAN).contains(&number) && !self.early.contains_key(&number)
    }

    /// Stores a segment that it [wants](Self::wants).
    pub fn insert(&mut self, number: u64, bytes: &[u8]) {
        if number > self.next {
            self.early_weight += EARLY_OVERHEAD + bytes.len();
            self.early.insert(number, bytes.into());
            return;
        }
        self.stream.extend_from_slice(bytes);
        self.next += 1;
        while let Some(bytes) = self.early.remove(&self.next) {
            self.early_weight -= EARLY_OVERHEAD + bytes.len();
            self.stream.extend_from_slice(&bytes);
            self.next += 1;
        }
    }

    /// Appends a bit for each segment from the first that is missing.
    pub fn write_bitmap(&self, out: &mut Vec<u8>) {
        let start = out.len();
        for number in self.early.keys() {
            let bit = (number - self.next) as usize;
            out.resize(start + bit / 8 + 1, 0);
            out[start + bit / 8] |= 1 << (bit % 8);
        }
    }

    fn announced(&self) -> Option<usize> {
        let prefix = self.stream.first_chunk()?;
        Some(u32::from_le_bytes(*prefix) as usize)
    }

    /// The peer has begun a message that is over the limit.
    pub fn is_broken(&self) -> bool {
        self.announced().is_some_and(|length| length > MAX_MESSAGE)
    }

    pub fn has_message(&self) -> bool {
        self.announced().is_some_and(|length| length <= MAX_MESSAGE.min(self.stream.len() - PREFIX))
    }

    pub fn take_message(&mut self) -> Option<Bytes> {
        let length = self.announced().filter(|_| self.has_message())?;
        self.stream.advance(PREFIX);
        let message = self.stream.split_to(length).freeze();
        if self.stream.is_empty() {
            // An idle link holds no buffer.
            self.stream = BytesMut::new();
        }
        Some(message)
    }
}
