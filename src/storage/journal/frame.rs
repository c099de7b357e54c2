//! The bytes of one flush.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};

use crate::protocol::{Ballot, Entry, Index, Kind, NodeId, Term, Time, Txid};
use crate::storage::checksum;

/// Version 1 had no padding, no watermark and no stamp.
pub const VERSION: u8 = 2;
pub const HEADER: usize = 88;
/// The salt, and the header's own checksum.
const PREFIX: usize = 12;
const NO_VOTE: u8 = u8::MAX;

/// Where a frame lies. The header's checksum covers this, so a copy of it elsewhere is no frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// Drawn for each log and never sent, so that no payload can imitate a header.
    pub salt: u64,
    pub segment: u64,
    pub offset: u64,
}

impl Place {
    pub fn at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    fn checksum(self, fields: &[u8]) -> u32 {
        checksum::at(self.segment, self.offset, fields)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Opens a segment.
    Start = 1,
    /// Drops the entries after `previous`, and appends its own.
    Append = 2,
    /// Drops every entry, and appends its own.
    Restart = 3,
    /// Closes a segment, which shows that there is a later one.
    Seal = 4,
    /// Lies outside the segments, and says how far they are flushed.
    Watermark = 5,
}

/// What every frame repeats, so that the last header alone is enough for a repair.
#[derive(Clone, Copy, Default)]
pub struct HardState {
    pub ballot: Ballot,
    /// Committed, and on this disk.
    pub applied: Index,
    /// The greatest txid with which the log has ever ended.
    pub highest: Txid,
}

#[derive(Clone, Copy)]
pub struct Header {
    pub version: u8,
    pub purpose: Purpose,
    pub hard_state: HardState,
    /// The entry before the frame's first.
    pub previous: Txid,
    /// Zeros pad the frame to a multiple of this.
    pub block: u64,
    body_length: u32,
    body_checksum: u32,
}

impl Header {
    /// The intact header at the start of `bytes`, whatever the state of its body.
    pub fn read(bytes: &[u8], place: Place) -> Option<Self> {
        let mut fields = bytes.get(..HEADER)?;
        if fields.get_u64_le() != place.salt || fields.get_u32_le() != place.checksum(fields) {
            return None;
        }
        let version = fields.get_u8();
        let purposes =
            [Purpose::Start, Purpose::Append, Purpose::Restart, Purpose::Seal, Purpose::Watermark];
        let purpose = *purposes.get(usize::from(fields.get_u8()).checked_sub(1)?)?;
        let vote = NodeId::try_from(fields.get_u8()).ok();
        let flags = fields.get_u8();
        let (has_lost, block) = (flags & 1 != 0, 1 << (flags >> 1 & 15));
        let (body_length, body_checksum) = (fields.get_u32_le(), fields.get_u32_le());
        let (term, applied) = (Term(fields.get_u64_le()), Index(fields.get_u64_le()));
        let [lost, highest, previous] = [(); 3]
            .map(|()| Txid { term: Term(fields.get_u64_le()), index: Index(fields.get_u64_le()) });
        let lost = has_lost.then_some(lost);
        Some(Self {
            version,
            purpose,
            hard_state: HardState { ballot: Ballot { term, vote, lost }, applied, highest },
            previous,
            block,
            body_length,
            body_checksum,
        })
    }

    /// How far it is to the next frame.
    pub fn frame_size(&self) -> u64 {
        (HEADER as u64 + u64::from(self.body_length)).next_multiple_of(self.block)
    }

    /// The last intact header in `bytes`, which start at `place`, and where its frame ends.
    pub fn find_last(bytes: &[u8], place: Place) -> Option<(Self, Place)> {
        possible_starts(bytes, place).rev().find_map(|(rest, place)| {
            Self::read(rest, place).map(|it| (it, place.at(place.offset + it.frame_size())))
        })
    }
}

/// Each place in `bytes` that has the salt with which a frame begins, and the bytes from there on.
pub fn possible_starts(
    bytes: &[u8],
    place: Place,
) -> impl DoubleEndedIterator<Item = (&[u8], Place)> {
    let salt = place.salt.to_le_bytes();
    let salted = bytes.array_windows().enumerate().filter(move |(_, window)| **window == salt);
    salted.map(move |(at, _)| (&bytes[at..], place.at(place.offset + at as u64)))
}

/// The intact frame at the start of `bytes`: its header and its body.
pub fn read(bytes: &[u8], place: Place) -> Option<(Header, &[u8])> {
    let header = Header::read(bytes, place)?;
    let body = bytes[HEADER..].get(..header.body_length as usize)?;
    (crc32c::crc32c(body) == header.body_checksum).then_some((header, body))
}

/// Fills in the header of `frame`, whose body follows [`HEADER`] bytes of room. The caller pads it.
pub fn finish(
    frame: &mut [u8],
    place: Place,
    block: u64,
    purpose: Purpose,
    hard_state: HardState,
    previous: Txid,
) {
    let (header, body) = frame.split_at_mut(HEADER);
    let (mut prefix, summed) = header.split_at_mut(PREFIX);
    let Ballot { term, vote, lost } = hard_state.ballot;
    let mut fields = &mut *summed;
    fields.put_u8(VERSION);
    fields.put_u8(purpose as u8);
    fields.put_u8(vote.map_or(NO_VOTE, NodeId::number));
    fields.put_u8(u8::from(lost.is_some()) | (block.ilog2() as u8) << 1);
    fields.put_u32_le(length(body));
    fields.put_u32_le(crc32c::crc32c(body));
    fields.put_u64_le(term.0);
    fields.put_u64_le(hard_state.applied.0);
    for txid in [lost.unwrap_or_default(), hard_state.highest, previous] {
        fields.put_u64_le(txid.term.0);
        fields.put_u64_le(txid.index.0);
    }
    prefix.put_u64_le(place.salt);
    prefix.put_u32_le(place.checksum(summed));
}

fn length(bytes: &[u8]) -> u32 {
    u32::try_from(bytes.len()).expect("the core's limits keep a write far below 4 GiB")
}

/// An entry as it lies in a frame's body.
pub struct StoredEntry<'a> {
    pub term: Term,
    time: Time,
    pub is_roster: bool,
    payload: &'a [u8],
}

impl<'a> StoredEntry<'a> {
    pub fn put(entry: &Entry, frame: &mut Vec<u8>) {
        let encoded;
        let (is_roster, payload): (bool, &[u8]) = match &entry.kind {
            Kind::Command(command) => (false, command),
            Kind::Roster(roster) => {
                encoded = postcard::to_stdvec(roster).expect("a roster serialises");
                (true, &encoded)
            }
        };
        let mut head = [0; 21];
        let mut fields = &mut head[..];
        fields.put_u64_le(entry.term.0);
        fields.put_u64_le(entry.time.0);
        fields.put_u8(is_roster.into());
        fields.put_u32_le(length(payload));
        frame.extend_from_slice(&head);
        frame.extend_from_slice(payload);
    }

    pub fn all(mut body: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (term, time) =
                (Term(body.try_get_u64_le().ok()?), Time(body.try_get_u64_le().ok()?));
            let is_roster = body.try_get_u8().ok()? != 0;
            let length = body.try_get_u32_le().ok()?;
            let payload = body.split_off(..length as usize)?;
            Some(Self { term, time, is_roster, payload })
        })
    }

    /// A command shares `buffer`, in which the entry must lie.
    pub fn decode(&self, buffer: &Bytes) -> Option<Entry> {
        let kind = if self.is_roster {
            Kind::Roster(Arc::new(postcard::from_bytes(self.payload).ok()?))
        } else {
            Kind::Command(buffer.slice_ref(self.payload))
        };
        Some(Entry { term: self.term, time: self.time, kind })
    }
}
