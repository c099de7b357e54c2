//! What a data datagram holds once it is opened.

use std::time::Duration;

use bytes::{Buf, BufMut};

use super::counters::Dropped;
use super::header::NUMBER;

const DELAY: usize = 3;

/// The length of a frame with a segment, less the segment's bytes.
pub const SEGMENT_HEADER: usize = 1 + NUMBER + NUMBER + DELAY + NUMBER;

/// How far past the first missing segment a sender may go. A bit for each fits in any datagram.
pub const SPAN: u64 = 8192;

const SEGMENT: u8 = 1;
const URGENT: u8 = 2;
const CLOSE: u8 = 4;
const GAPS: u8 = 8;
const BUSY: u8 = 16;
const PROMPT: u8 = 32;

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
    /// A piece of the stream of messages. An empty one only asks for an acknowledgement.
    Segment {
        number: u64,
        urgent: bool,
        bytes: &'a [u8],
    },
    /// Bit `i` is set if segment `next + i` has come.
    Received(&'a [u8]),
    Close,
}

/// The bytes of a segment or a bitmap come last, so the caller may pass none and append them.
pub fn write(ack: Ack, body: Body<'_>, out: &mut Vec<u8>) {
    let bit = |set: bool, bit: u8| if set { bit } else { 0 };
    let kind = match body {
        Body::Segment { urgent, .. } => SEGMENT | bit(urgent, URGENT),
        Body::Received(_) => 0,
        Body::Close => CLOSE,
    };
    out.clear();
    out.put_u8(kind | bit(ack.gaps, GAPS) | bit(ack.busy, BUSY) | bit(ack.prompt, PROMPT));
    out.put_uint_le(ack.next, NUMBER);
    out.put_uint_le(ack.newest, NUMBER);
    out.put_uint_le(ack.delay.as_micros().min(0xff_ffff) as u64, DELAY);
    match body {
        Body::Segment { number, bytes, .. } => {
            out.put_uint_le(number, NUMBER);
            out.put_slice(bytes);
        }
        Body::Received(bitmap) => out.put_slice(bitmap),
        Body::Close => {}
    }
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
        let urgent = has(URGENT);
        Body::Segment { number, urgent, bytes }
    } else {
        Body::Received(bytes)
    };
    Ok((ack, body))
}
