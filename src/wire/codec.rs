//! Values to bytes and back. The datagram's version covers these encodings too.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::MAX_MESSAGE;
use crate::protocol::{Entry, Envelope, Kind, LogSlice, Message, Roster, Term, Time};

/// The first byte of every envelope. Other messages between nodes must start with another.
pub const ENVELOPE_TAG: u8 = 0;

/// Bounds on what an envelope can make its reader allocate. The core's batches are far smaller.
const MAX_ENTRIES: usize = MAX_MESSAGE / Entry::OVERHEAD;
const MAX_HEAD: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the message is malformed: {0}")]
    Malformed(#[from] postcard::Error),
    #[error("the message has {0} bytes after its end")]
    Trailing(usize),
    #[error("the message is not an envelope")]
    NotAnEnvelope,
}

/// # Panics
/// If the type uses a part of serde that postcard lacks, such as a sequence of unknown length.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Bytes {
    let size = postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default());
    append(Vec::with_capacity(size.unwrap_or(0)), value).into()
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    let (value, rest) = postcard::take_from_bytes(bytes)?;
    finished(rest).map(|()| value)
}

/// The tag, the envelope without its entries, and then, if it has a slice, the entries.
pub fn encode_envelope(envelope: &Envelope) -> Bytes {
    let mut head = envelope.clone();
    let entries = slice(&mut head.message).map(|slice| std::mem::take(&mut slice.entries));
    let weight: usize = entries.iter().flat_map(|all| all.iter()).map(Entry::weight).sum();
    let mut bytes = Vec::with_capacity(64 + weight);
    bytes.push(ENVELOPE_TAG);
    bytes = append(bytes, &head);
    if let Some(entries) = entries {
        bytes = append(bytes, &entries);
    }
    bytes.into()
}

/// The commands in the result are slices of `bytes`.
pub fn decode_envelope(bytes: &Bytes) -> Result<Envelope, DecodeError> {
    let Some((&ENVELOPE_TAG, body)) = bytes.split_first() else {
        return Err(DecodeError::NotAnEnvelope);
    };
    let head = &body[..body.len().min(MAX_HEAD)];
    let (mut envelope, after) = postcard::take_from_bytes::<Envelope>(head)?;
    let rest = &body[head.len() - after.len()..];
    match slice(&mut envelope.message) {
        Some(slice) if slice.entries.is_empty() => slice.entries = entries(bytes, rest)?,
        Some(_) => return Err(DecodeError::NotAnEnvelope),
        None => finished(rest)?,
    }
    Ok(envelope)
}

/// [`Entry`], with its command borrowed: decoding a `Bytes` would copy it.
#[derive(Deserialize)]
struct BorrowedEntry<'a> {
    term: Term,
    time: Time,
    #[serde(borrow)]
    kind: BorrowedKind<'a>,
}

#[derive(Deserialize)]
enum BorrowedKind<'a> {
    Command(&'a [u8]),
    Roster(Arc<Roster>),
}

fn entries(whole: &Bytes, part: &[u8]) -> Result<Arc<[Entry]>, DecodeError> {
    let mut reader = postcard::Deserializer::from_bytes(part);
    let count = usize::deserialize(&mut reader)?;
    if count > MAX_ENTRIES.min(part.len()) {
        return Err(DecodeError::NotAnEnvelope);
    }
    let mut entries = Vec::with_capacity(count);
    for _ in 0..count {
        let BorrowedEntry { term, time, kind } = BorrowedEntry::deserialize(&mut reader)?;
        let kind = match kind {
            BorrowedKind::Command(command) => Kind::Command(whole.slice_ref(command)),
            BorrowedKind::Roster(roster) => Kind::Roster(roster),
        };
        entries.push(Entry { term, time, kind });
    }
    finished(reader.finalize()?).map(|()| entries.into())
}

fn slice(message: &mut Message) -> Option<&mut LogSlice> {
    match message {
        Message::Sync { slice, .. } | Message::Copy { slice, .. } => Some(slice),
        _ => None,
    }
}

fn append<T: Serialize + ?Sized>(mut bytes: Vec<u8>, value: &T) -> Vec<u8> {
    postcard::to_io(value, &mut bytes).expect("postcard can encode every type that we send");
    bytes
}

fn finished(rest: &[u8]) -> Result<(), DecodeError> {
    match rest.len() {
        0 => Ok(()),
        extra => Err(DecodeError::Trailing(extra)),
    }
}
