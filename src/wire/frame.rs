//! What a data datagram holds once it is opened.

use std::time::Duration;

use bytes::{Buf, BufMut};

use super::counters::Dropped;
use super::header::{DATA_HEADER, NUMBER};

const DELAY: usize = 3;

/// What a datagram has besides its frame: the header, and the cipher's tag.
pub const SEALING: usize = DATA_HEADER + 16;

/// The length of a frame with a segment, less the segment's bytes.
pub const SEGMENT_HEADER: usize = 1 + NUMBER + NUMBER + DELAY + NUMBER;

/// What a segment with classes has besides: its number in control, and three lengths.
pub const CLASSES_HEADER: usize = NUMBER + 3 * size_of::<u16>();

/// What a segment of a group has besides those: its place.
pub const GROUP_HEADER: usize = 1;

/// How far past the first missing segment a sender may go. A bit for each fits in any datagram.
pub const SPAN: u64 = 8192;

const SEGMENT: u8 = 1;
const URGENT: u8 = 2;
const CLOSE: u8 = 4;
const GAPS: u8 = 8;
const BUSY: u8 = 16;
const PROMPT: u8 = 32;
const CLASSES: u8 = 64;
const GROUPED: u8 = 128;

/// The receiver's state. Every frame carries it, so losing one costs nothing.
#[derive(Clone, Copy, Debug)]
pub struct Ack {
    /// The first segment that is missing.
    pub next: u64,
    /// The greatest packet number seen, or 0.
    pub newest: u64,
    /// How long ago that packet came.
    pub delay: Duration,
    /// Some segments after `next` have come.
    pub gaps: bool,
    /// Send no more for now.
    pub busy: bool,
    /// Packets were lost lately, so acknowledgements are not being delayed.
    pub prompt: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    Segment(Segment<'a>),
    /// Bit `i` is set if segment `next + i` has come.
    Received(&'a [u8]),
    Parity(Parity<'a>),
    Close,
}

/// A piece of each class's stream. An empty one only asks for an acknowledgement.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    pub number: u64,
    /// How many earlier segments held control.
    pub control_number: u64,
    pub urgent: bool,
    pub pieces: [&'a [u8]; 3],
    pub grouped: Option<Grouped<'a>>,
}

/// A segment's place in its group, and the rest of its frame, which the parity covers.
#[derive(Clone, Copy, Debug)]
pub struct Grouped<'a> {
    pub place: u8,
    pub bytes: &'a [u8],
}

/// Of `count` segments from `first`. Its frame is as long as the longest of theirs.
#[derive(Clone, Copy, Debug)]
pub struct Parity<'a> {
    pub first: u64,
    pub count: u8,
    pub sum: &'a [u8],
}

impl<'a> Segment<'a> {
    /// From the part of a frame that begins with the number in control.
    pub fn with_classes(number: u64, urgent: bool, mut bytes: &'a [u8]) -> Result<Self, Dropped> {
        let control_number = bytes.try_get_uint_le(NUMBER)?;
        let lengths = [bytes.try_get_u16_le()?, bytes.try_get_u16_le()?, bytes.try_get_u16_le()?];
        let mut pieces = [&[][..]; 3];
        for (piece, length) in pieces.iter_mut().zip(lengths) {
            *piece = bytes.split_off(..usize::from(length)).ok_or(Dropped::Garbage)?;
        }
        Ok(Self { number, control_number, urgent, pieces, grouped: None })
    }
}

/// A segment that holds only replication need not say so.
pub fn needs_classes([control, _, bulk]: [usize; 3]) -> bool {
    control + bulk > 0
}

/// The caller appends the pieces. `classes` has the number in control, and their lengths. Only a
/// segment with classes may have a `place` in a group.
pub fn write_segment(
    ack: Ack,
    number: u64,
    urgent: bool,
    place: Option<u8>,
    classes: Option<(u64, [usize; 3])>,
    out: &mut Vec<u8>,
) {
    write(
        ack,
        SEGMENT
            | bit(urgent, URGENT)
            | bit(classes.is_some(), CLASSES)
            | bit(place.is_some(), GROUPED),
        out,
    );
    out.put_uint_le(number, NUMBER);
    out.extend(place);
    if let Some((control_number, lengths)) = classes {
        out.put_uint_le(control_number, NUMBER);
        lengths.into_iter().for_each(|length| out.put_u16_le(length as u16));
    }
}

pub fn write_parity(ack: Ack, Parity { first, count, sum }: Parity, out: &mut Vec<u8>) {
    write(ack, GROUPED, out);
    out.put_uint_le(first, NUMBER);
    out.put_u8(count);
    out.put_slice(sum);
}

/// The caller appends the bitmap.
pub fn write_received(ack: Ack, out: &mut Vec<u8>) {
    write(ack, 0, out);
}

pub fn write_close(ack: Ack, out: &mut Vec<u8>) {
    write(ack, CLOSE, out);
}

fn write(ack: Ack, kind: u8, out: &mut Vec<u8>) {
    out.clear();
    out.put_u8(kind | bit(ack.gaps, GAPS) | bit(ack.busy, BUSY) | bit(ack.prompt, PROMPT));
    out.put_uint_le(ack.next, NUMBER);
    out.put_uint_le(ack.newest, NUMBER);
    out.put_uint_le(ack.delay.as_micros().min(0xff_ffff) as u64, DELAY);
}

fn bit(is_set: bool, bit: u8) -> u8 {
    if is_set { bit } else { 0 }
}

pub fn read(mut bytes: &[u8]) -> Result<(Ack, Body<'_>), Dropped> {
    let flags = bytes.try_get_u8()?;
    let has = |bit: u8| flags & bit != 0;
    let ack = Ack {
        next: bytes.try_get_uint_le(NUMBER)?,
        newest: bytes.try_get_uint_le(NUMBER)?,
        delay: Duration::from_micros(bytes.try_get_uint_le(DELAY)?),
        gaps: has(GAPS),
        busy: has(BUSY),
        prompt: has(PROMPT),
    };
    let body = if has(CLOSE) {
        Body::Close
    } else if has(SEGMENT) {
        let number = bytes.try_get_uint_le(NUMBER)?;
        let place = has(GROUPED).then(|| bytes.try_get_u8()).transpose()?;
        let (urgent, grouped) = (has(URGENT), place.map(|place| Grouped { place, bytes }));
        Body::Segment(match has(CLASSES) {
            true => Segment { grouped, ..Segment::with_classes(number, urgent, bytes)? },
            false => {
                Segment { number, control_number: 0, urgent, pieces: [&[], bytes, &[]], grouped }
            }
        })
    } else if has(GROUPED) {
        let (first, count) = (bytes.try_get_uint_le(NUMBER)?, bytes.try_get_u8()?);
        Body::Parity(Parity { first, count, sum: bytes })
    } else {
        Body::Received(bytes)
    };
    Ok((ack, body))
}
