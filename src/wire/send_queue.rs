//! Messages not yet acknowledged. Each class is a stream, in which a message is its length and
//! then its bytes.

use std::collections::VecDeque;

use bytes::Bytes;

use super::Class;

/// The bytes in a message's length.
pub const PREFIX: usize = 4;

/// Counted for every message, so that a limit in bytes also bounds a flood of empty ones.
pub const MESSAGE_OVERHEAD: usize = PREFIX + size_of::<Bytes>();

/// An emptied queue keeps no more slots than this, so that idle links stay small.
pub const IDLE_SLOTS: usize = 64;

/// While both wait, bulk goes before replication in one segment of this many.
const BULK_TURN: u64 = 8;

/// A place in a stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    message: u64,
    offset: usize,
}

/// What one segment holds of one stream.
#[derive(Clone, Copy)]
pub struct Piece {
    start: Cursor,
    pub length: usize,
}

#[derive(Default)]
struct Stream {
    messages: VecDeque<Bytes>,
    /// The number of `messages[0]`.
    first: u64,
    weight: usize,
    /// Where the bytes begin that no segment holds yet, and how many they are.
    cursor: Cursor,
    unsent: usize,
}

#[derive(Default)]
pub struct SendQueue {
    streams: [Stream; 3],
    /// The link has no classes, so all goes as replication.
    is_merged: bool,
}

impl SendQueue {
    /// For a link that has no classes. Nothing may have been sent.
    pub fn merged(self) -> Self {
        let mut merged = Self { is_merged: true, ..Self::default() };
        let messages = self.streams.into_iter().flat_map(|stream| stream.messages);
        messages.for_each(|message| merged.push(Class::Replication, message));
        merged
    }

    pub fn has_classes(&self) -> bool {
        !self.is_merged
    }

    /// The class in which a message of `class` travels.
    pub fn effective(&self, class: Class) -> Class {
        if self.is_merged { Class::Replication } else { class }
    }

    pub fn weight(&self) -> usize {
        self.streams.iter().map(|stream| stream.weight).sum()
    }

    pub fn weight_of(&self, class: Class) -> usize {
        self.streams[class as usize].weight
    }

    pub fn unsent(&self) -> usize {
        self.streams.iter().map(|stream| stream.unsent).sum()
    }

    pub fn unsent_of(&self, class: Class) -> usize {
        self.streams[class as usize].unsent
    }

    pub fn push(&mut self, class: Class, message: Bytes) {
        let stream = &mut self.streams[self.effective(class) as usize];
        stream.weight += MESSAGE_OVERHEAD + message.len();
        stream.unsent += PREFIX + message.len();
        stream.messages.push_back(message);
    }

    /// Shares the `room` in segment `number` among the classes. [`Self::read`] must follow.
    pub fn cut(&self, number: u64, mut room: usize, is_control_only: bool) -> [Piece; 3] {
        let order: &[Class] = match (is_control_only, number % BULK_TURN) {
            (true, _) => &[Class::Control],
            (false, 0) => &[Class::Control, Class::Bulk, Class::Replication],
            (false, _) => &[Class::Control, Class::Replication, Class::Bulk],
        };
        let mut pieces = self.streams.each_ref().map(|it| Piece { start: it.cursor, length: 0 });
        for &class in order {
            let length = self.unsent_of(class).min(room);
            pieces[class as usize].length = length;
            room -= length;
        }
        pieces
    }

    /// Appends the bytes of a segment, which may be one that has just been cut.
    pub fn read(&mut self, pieces: &[Piece; 3], is_new: bool, out: &mut Vec<u8>) {
        for (stream, piece) in self.streams.iter_mut().zip(pieces).filter(|it| it.1.length > 0) {
            let end = stream.read(piece, out);
            if is_new {
                stream.cursor = end;
                stream.unsent -= piece.length;
            }
        }
    }

    /// Forgets the messages before the oldest segment that the peer lacks, or all that were sent.
    pub fn release(&mut self, oldest: Option<&[Piece; 3]>) {
        for (class, stream) in self.streams.iter_mut().enumerate() {
            let needed = oldest.map_or(stream.cursor, |pieces| pieces[class].start).message;
            if needed > stream.first {
                for message in stream.messages.drain(..(needed - stream.first) as usize) {
                    stream.weight -= MESSAGE_OVERHEAD + message.len();
                }
                stream.first = needed;
                if stream.messages.is_empty() {
                    stream.messages.shrink_to(IDLE_SLOTS);
                }
            }
        }
    }
}

impl Stream {
    /// Appends the piece, and returns the place after it.
    fn read(&self, piece: &Piece, out: &mut Vec<u8>) -> Cursor {
        let (mut cursor, end) = (piece.start, out.len() + piece.length);
        for message in self.messages.range((cursor.message - self.first) as usize..) {
            let prefix = (message.len() as u32).to_le_bytes();
            let unread_prefix = &prefix[cursor.offset.min(PREFIX)..];
            let unread_body = &message[cursor.offset.saturating_sub(PREFIX)..];
            for part in [unread_prefix, unread_body] {
                let taken = part.len().min(end - out.len());
                out.extend_from_slice(&part[..taken]);
                cursor.offset += taken;
            }
            if cursor.offset < PREFIX + message.len() {
                break;
            }
            cursor.message += 1;
            cursor.offset = 0;
        }
        cursor
    }
}
