//! Reading entries back.

use std::collections::VecDeque;

use bytes::Bytes;

use super::{
    frame::{self, Purpose, StoredEntry},
    layout::{Layout, Span},
    segment,
};
use crate::{
    protocol::{Entry, Index},
    storage::{Disk, Error, named::NamedFile},
};

/// How many replicas can catch up at once with each frame read only once for each.
const OPEN_SPANS: usize = 4;

/// Keeps the spans that are partly read, since one frame may hold many batches.
#[derive(Default)]
pub struct Reader {
    /// Each with the index of its first entry; the one used last is at the back.
    open: VecDeque<(Index, Vec<Entry>)>,
}

impl Reader {
    pub fn forget(&mut self) {
        self.open.clear();
    }

    /// At least the entry at `first`, which the log must hold, and none from a later span.
    pub fn load(
        &mut self,
        disk: &impl Disk,
        layout: &Layout,
        first: Index,
        last: Index,
        max_weight: usize,
    ) -> Result<Vec<Entry>, Error> {
        let known = self
            .open
            .iter()
            .position(|(start, entries)| (*start..*start + entries.len() as u64).contains(&first));
        let (start, entries) = match known.and_then(|known| self.open.remove(known)) {
            Some(open) => open,
            None => {
                let (span, span_last) = layout.find(first);
                (span.first, read(disk, span, span_last)?)
            }
        };
        let rest = &entries[(first - start) as usize..];
        let mut weight = 0;
        let wanted = rest.iter().zip(first.through(last)).take_while(|(entry, index)| {
            weight += entry.weight();
            weight <= max_weight || *index == first
        });
        let batch = rest[..wanted.count()].to_vec();
        if batch.len() < rest.len() {
            if self.open.len() == OPEN_SPANS {
                self.open.pop_front();
            }
            self.open.push_back((start, entries));
        }
        Ok(batch)
    }
}

/// The span's entries up to `last`.
fn read(disk: &impl Disk, span: Span, last: Index) -> Result<Vec<Entry>, Error> {
    let name = segment::name(span.start);
    let buffer: Bytes = match NamedFile::open_if_present(disk, &name)? {
        Some(file) => file.read(span.start.offset, span.length)?.into(),
        None => Bytes::new(),
    };
    let count = (last + 1 - span.first) as usize;
    let mut entries = Vec::with_capacity(count);
    let mut at = 0;
    while entries.len() < count {
        let place = span.start.at(span.start.offset + at as u64);
        let decayed = || Error::LogDecayed { path: disk.path(&name), offset: place.offset };
        let (header, body) =
            frame::read(buffer.get(at..).unwrap_or_default(), place).ok_or_else(decayed)?;
        if header.purpose != Purpose::Start {
            for stored in StoredEntry::all(body).take(count - entries.len()) {
                entries.push(stored.decode(&buffer).ok_or_else(decayed)?);
            }
        }
        at += header.frame_size() as usize;
    }
    Ok(entries)
}
