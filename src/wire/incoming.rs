//! The receiving half of a session: puts segments in order, and cuts the streams into messages.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes, BytesMut};

use super::MAX_MESSAGE;
use super::frame::{SPAN, Segment};
use super::send_queue::PREFIX;

/// Counted for every segment that comes early.
const EARLY_OVERHEAD: usize = 64;

/// Control has a numbering of its own, so it waits for no other class's lost segment. The others
/// wait for every segment, so they never overtake control.
#[derive(Default)]
pub struct Incoming {
    control: Reassembly<1>,
    others: Reassembly<2>,
}

impl Incoming {
    /// The first segment that is missing.
    pub fn next(&self) -> u64 {
        self.others.next
    }

    pub fn has_gaps(&self) -> bool {
        !self.others.early.is_empty()
    }

    pub fn weight(&self) -> usize {
        let held: usize = self.streams().map(BytesMut::len).sum();
        held + self.control.early_weight + self.others.early_weight
    }

    pub fn wants(&self, number: u64) -> bool {
        self.others.wants(number)
    }

    /// Stores a segment that it [wants](Self::wants).
    pub fn insert(&mut self, segment: &Segment<'_>) {
        let [control, replication, bulk] = segment.pieces;
        if !control.is_empty() && self.control.wants(segment.control_number) {
            self.control.insert(segment.control_number, [control]);
        }
        self.others.insert(segment.number, [replication, bulk]);
    }

    /// Appends a bit for each segment from the first that is missing.
    pub fn write_bitmap(&self, out: &mut Vec<u8>) {
        let start = out.len();
        for number in self.others.early.keys() {
            let bit = (number - self.next()) as usize;
            out.resize(start + bit / 8 + 1, 0);
            out[start + bit / 8] |= 1 << (bit % 8);
        }
    }

    fn streams(&self) -> impl Iterator<Item = &BytesMut> {
        self.control.streams.iter().chain(&self.others.streams)
    }

    /// The peer has begun a message that is over the limit.
    pub fn is_broken(&self) -> bool {
        self.streams().filter_map(announced).any(|length| length > MAX_MESSAGE)
    }

    pub fn has_message(&self) -> bool {
        self.streams().any(|stream| whole(stream).is_some())
    }

    /// One of the most urgent class that has any.
    pub fn take_message(&mut self) -> Option<Bytes> {
        let mut streams = self.control.streams.iter_mut().chain(&mut self.others.streams);
        let (length, stream) = streams.find_map(|stream| Some((whole(stream)?, stream)))?;
        stream.advance(PREFIX);
        let message = stream.split_to(length).freeze();
        if stream.is_empty() {
            // An idle link holds no buffer.
            *stream = BytesMut::new();
        }
        Some(message)
    }
}

fn announced(stream: &BytesMut) -> Option<usize> {
    Some(u32::from_le_bytes(*stream.first_chunk()?) as usize)
}

/// The length of the first message, if all of it has come.
fn whole(stream: &BytesMut) -> Option<usize> {
    announced(stream).filter(|&length| length <= MAX_MESSAGE.min(stream.len() - PREFIX))
}

/// `N` streams whose pieces share one numbering.
struct Reassembly<const N: usize> {
    next: u64,
    streams: [BytesMut; N],
    early: BTreeMap<u64, [Box<[u8]>; N]>,
    early_weight: usize,
}

impl<const N: usize> Default for Reassembly<N> {
    fn default() -> Self {
        let streams = std::array::from_fn(|_| BytesMut::new());
        Self { next: 0, streams, early: BTreeMap::new(), early_weight: 0 }
    }
}

impl<const N: usize> Reassembly<N> {
    fn wants(&self, number: u64) -> bool {
        (self.next..self.next + SPAN).contains(&number) && !self.early.contains_key(&number)
    }

    fn insert(&mut self, number: u64, pieces: [&[u8]; N]) {
        let weight = |pieces: [&[u8]; N]| pieces.iter().fold(EARLY_OVERHEAD, |n, it| n + it.len());
        if number > self.next {
            self.early_weight += weight(pieces);
            self.early.insert(number, pieces.map(Box::from));
            return;
        }
        self.append(pieces);
        while let Some(pieces) = self.early.remove(&self.next) {
            let pieces = pieces.each_ref().map(|piece| &**piece);
            self.early_weight -= weight(pieces);
            self.append(pieces);
        }
    }

    fn append(&mut self, pieces: [&[u8]; N]) {
        for (stream, piece) in self.streams.iter_mut().zip(pieces).filter(|it| !it.1.is_empty()) {
            stream.extend_from_slice(piece);
        }
        self.next += 1;
    }
}
