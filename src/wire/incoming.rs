//! The receiving half of a session: puts segments in order, and cuts the streams into messages.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use super::MAX_MESSAGE;
use super::frame::{SPAN, Segment};
use super::send_queue::{IDLE_SLOTS, MESSAGE_OVERHEAD, PREFIX};

/// Counted for every segment that comes early.
const EARLY_OVERHEAD: usize = 64;

/// The room made for a message on its sender's word alone.
const TRUSTED_LENGTH: usize = 256 << 10;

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
        let held: usize = self.streams().map(Stream::weight).sum();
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

    fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.control.streams.iter().chain(&self.others.streams)
    }

    /// The peer has begun a message that is over the limit.
    pub fn is_broken(&self) -> bool {
        self.streams().any(|stream| stream.announced() > Some(MAX_MESSAGE))
    }

    pub fn has_message(&self) -> bool {
        self.streams().any(|stream| !stream.whole.is_empty())
    }

    /// One of the most urgent class that has any.
    pub fn take_message(&mut self) -> Option<Bytes> {
        let mut streams = self.control.streams.iter_mut().chain(&mut self.others.streams);
        streams.find_map(Stream::take)
    }
}

/// Each message gets a buffer of its own length, so it is copied once and keeps no other alive.
#[derive(Default)]
struct Stream {
    whole: VecDeque<Bytes>,
    whole_weight: usize,
    /// As much as has come of the next message.
    prefix: [u8; PREFIX],
    prefix_length: usize,
    body: Vec<u8>,
}

impl Stream {
    fn weight(&self) -> usize {
        self.whole_weight + self.prefix_length + self.body.len()
    }

    fn announced(&self) -> Option<usize> {
        (self.prefix_length == PREFIX).then(|| u32::from_le_bytes(self.prefix) as usize)
    }

    fn append(&mut self, mut piece: &[u8]) {
        while !piece.is_empty() {
            let (head, rest) = piece.split_at(piece.len().min(PREFIX - self.prefix_length));
            self.prefix[self.prefix_length..][..head.len()].copy_from_slice(head);
            self.prefix_length += head.len();
            let Some(length) = self.announced().filter(|&it| it <= MAX_MESSAGE) else { return };
            let (part, missing);
            missing = length - self.body.len();
            (part, piece) = rest.split_at(rest.len().min(missing));
            if self.body.spare_capacity_mut().len() < part.len() {
                self.body.reserve_exact(missing.min(TRUSTED_LENGTH.max(4 * self.body.len())));
            }
            self.body.extend_from_slice(part);
            if part.len() == missing {
                self.whole.push_back(std::mem::take(&mut self.body).into());
                (self.whole_weight, self.prefix_length) =
                    (self.whole_weight + MESSAGE_OVERHEAD + length, 0);
            }
        }
    }

    fn take(&mut self) -> Option<Bytes> {
        let message = self.whole.pop_front()?;
        self.whole_weight -= MESSAGE_OVERHEAD + message.len();
        if self.whole.is_empty() {
            self.whole.shrink_to(IDLE_SLOTS);
        }
        Some(message)
    }
}

/// `N` streams whose pieces share one numbering.
struct Reassembly<const N: usize> {
    next: u64,
    streams: [Stream; N],
    early: BTreeMap<u64, [Box<[u8]>; N]>,
    early_weight: usize,
}

impl<const N: usize> Default for Reassembly<N> {
    fn default() -> Self {
        let streams = std::array::from_fn(|_| Stream::default());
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
        self.streams.iter_mut().zip(pieces).for_each(|(stream, piece)| stream.append(piece));
        self.next += 1;
    }
}
