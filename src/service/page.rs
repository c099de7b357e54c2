//! Numbered outputs, in the one form that memory, disk and network share.
//!
//! A record is a position, a length and the bytes. A label may go before it, which is a record at
//! index 0: its bytes are the topic and then the sender, and its ordinal is the topic's length.
//! With no label, the sender is `default`, as release 0.1.0 had no other client.

use std::iter;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::access::DEFAULT_CLIENT;
use super::{Position, Selection};
use crate::protocol::Index;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    pub position: Position,
    pub bytes: Bytes,
    /// Empty if the application gave it none.
    pub topic: String,
}

/// Consecutive outputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Page {
    pub records: Bytes,
    /// Where the next page starts: at the last output here, or beyond it.
    pub reached: Position,
}

/// One output among records.
pub struct OutputRecord<'a> {
    pub position: Position,
    pub bytes: &'a [u8],
    pub(super) topic: &'a [u8],
    sender: &'a [u8],
    /// The record without its label.
    pub(super) bare: &'a [u8],
    /// The offset at which it ends.
    pub end: usize,
}

impl<'a> OutputRecord<'a> {
    pub fn topic(&self) -> &'a str {
        str::from_utf8(self.topic).unwrap_or_default()
    }

    /// Who sent the message that gave it.
    pub fn sender(&self) -> Option<&'a str> {
        str::from_utf8(self.sender).ok().filter(|name| !name.is_empty())
    }
}

#[inline]
pub(super) fn write_record(to: &mut Vec<u8>, position: Position, bytes: &[u8]) {
    let mut head = [0; 25];
    to.extend_from_slice(postcard::to_slice(&(position, bytes.len()), &mut head).expect("it fits"));
    to.extend_from_slice(bytes);
}

pub(super) fn write_label(to: &mut Vec<u8>, topic: &[u8], sender: &str) {
    if !topic.is_empty() || sender != DEFAULT_CLIENT {
        let head = Position { index: Index::ZERO, ordinal: topic.len() as u32 };
        postcard::to_io(&(head, topic.len() + sender.len()), &mut *to).expect("a Vec has room");
        to.extend_from_slice(topic);
        to.extend_from_slice(sender.as_bytes());
    }
}

pub(super) fn walk(records: &[u8]) -> impl Iterator<Item = OutputRecord<'_>> {
    let take = |from| postcard::take_from_bytes::<(Position, &[u8])>(from).ok();
    let mut rest = records;
    iter::from_fn(move || {
        let (mut topic, mut sender) = (&[][..], DEFAULT_CLIENT.as_bytes());
        let ((mut position, mut bytes), mut after) = take(rest)?;
        if position.index == Index::ZERO {
            ((topic, sender), rest) = (bytes.split_at_checked(position.ordinal as usize)?, after);
            ((position, bytes), after) = take(rest)?;
        }
        let (bare, end) = (&rest[..rest.len() - after.len()], records.len() - after.len());
        rest = after;
        Some(OutputRecord { position, bytes, topic, sender, bare, end })
    })
}

/// The parts of `records` that release 0.1.0 would have written.
pub fn without_labels(records: &[u8]) -> impl Iterator<Item = &[u8]> {
    walk(records).map(|record| record.bare)
}

impl Page {
    pub fn walk(&self) -> impl Iterator<Item = OutputRecord<'_>> {
        walk(&self.records)
    }

    pub fn outputs(&self) -> impl Iterator<Item = Output> {
        self.walk().map(|record| Output {
            position: record.position,
            bytes: self.records.slice_ref(record.bytes),
            topic: if record.topic.is_empty() { String::new() } else { record.topic().into() },
        })
    }

    /// What one reader gets of it. It reaches as far, and is no larger.
    #[must_use]
    pub fn select(self, selection: &Selection) -> Self {
        let Selection { topics, has_labels } = selection;
        if *has_labels && topics.is_none() {
            return self;
        }
        let mut records = Vec::new();
        for record in self.walk().filter(|it| topics.as_ref().is_none_or(|to| to.has(it.topic))) {
            if *has_labels && !record.topic.is_empty() {
                // One who may read a feed must not learn from it whose orders moved the price.
                write_label(&mut records, record.topic, "");
            }
            records.extend_from_slice(record.bare);
        }
        Self { records: records.into(), reached: self.reached }
    }

    /// The part that follows `position`.
    #[must_use]
    pub fn after(&self, position: Position) -> Self {
        let skipped = self.walk().take_while(|it| it.position <= position).last();
        let start = skipped.map_or(0, |it| it.end);
        Self { records: self.records.slice(start..), reached: self.reached.max(position) }
    }

    /// The outputs up to `position`, and the rest.
    pub fn split(&self, position: Position) -> (Self, Self) {
        let rest = self.after(position);
        let records = self.records.slice(..self.records.len() - rest.records.len());
        (Self { records, reached: self.reached.min(position) }, rest)
    }

    /// The first outputs, until they fill `limit` bytes.
    #[must_use]
    pub fn up_to(self, limit: usize) -> Self {
        if self.records.len() <= limit {
            return self;
        }
        let cut = self.walk().find(|it| it.end >= limit).map(|it| (it.position, it.end));
        match cut.filter(|&(_, end)| end < self.records.len()) {
            Some((reached, end)) => Self { records: self.records.slice(..end), reached },
            None => self,
        }
    }

    /// Consecutive pages as one.
    pub fn join(pages: &[Self]) -> Option<Self> {
        let records = match pages {
            [only] => only.records.clone(),
            _ => pages.iter().map(|page| &page.records[..]).collect::<Vec<_>>().concat().into(),
        };
        Some(Self { records, reached: pages.last()?.reached })
    }
}
