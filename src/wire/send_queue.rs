//! Messages not yet acknowledged, read as one stream: each is its length and then its bytes.

use std::collections::VecDeque;

use bytes::Bytes;

/// The bytes in a message's length.
pub const PREFIX: usize = 4;

/// Counted for every message, so that a limit in bytes also bounds a flood of empty ones.
pub const MESSAGE_OVERHEAD: usize = PREFIX + size_of::<Bytes>();

/// An emptied queue keeps no more slots than this, so that idle links stay small.
pub const IDLE_SLOTS: usize = 64;

/// A place in the stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    message: u64,
    offset: usize,
}

#[derive(Default)]
pub struct SendQueue {
    messages: VecDeque<Bytes>,
    /// The number of `messages[0]`.
    first: u64,
    weight: usize,
}

impl SendQueue {
    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn push(&mut self, message: Bytes) {
        self.weight += MESSAGE_OVERHEAD + message.len();
        self.messages.push_back(message);
    }

    pub fn has_more(&self, cursor: Cursor) -> bool {
        cursor.message < self.first + self.messages.len() as u64
    }

    /// Appends up to `most` bytes from `cursor` on, and returns the place after them.
    pub fn read(&self, mut cursor: Cursor, most: usize, out: &mut Vec<u8>) -> Cursor {
        let end = out.len() + most;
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

    /// Forgets the messages that lie wholly before `cursor`.
    pub fn release(&mut self, cursor: Cursor) {
        for message in self.messages.drain(..(cursor.message - self.first) as usize) {
            self.weight -= MESSAGE_OVERHEAD + message.len();
        }
        self.first = cursor.message;
        if self.messages.is_empty() {
            self.messages.shrink_to(IDLE_SLOTS);
        }
    }
}
