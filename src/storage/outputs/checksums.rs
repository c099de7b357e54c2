//! The files in which a node notes what its application has produced. The notes are opaque here.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::path::Path;

use crate::protocol::Index;
use crate::storage::named::{self, NamedFile};
use crate::storage::{Disk, Error, Options, record};

const SUFFIX: &str = ".sum";
const MAGIC: &record::Magic = b"diarchyC";
const LARGEST_FILE: u64 = 1 << 20;

/// Notes are only appended, and flushed now and then. One that is torn or damaged costs no other.
pub struct ChecksumFiles<D: Disk> {
    disk: D,
    largest: u64,
    /// For each file, the last entry that a note in it speaks of.
    reach: BTreeMap<u64, Index>,
    unflushed: BTreeSet<u64>,
    has_new_name: bool,
}

impl<D: Disk> ChecksumFiles<D> {
    pub fn are_present(disk: &D) -> Result<bool, Error> {
        Ok(!named::numbers(disk, SUFFIX)?.is_empty())
    }

    /// Gives `take` each intact note, oldest first.
    pub fn open(disk: D, options: Options, mut take: impl FnMut(&[u8])) -> Result<Self, Error> {
        let mut reach = BTreeMap::new();
        for number in named::numbers(&disk, SUFFIX)? {
            let file = NamedFile::open(&disk, &name(number))?;
            let (bytes, mut offset, mut last) = (file.read_all()?, 0, Index::ZERO);
            while offset < bytes.len() {
                let Some((size, through, note)) = note_at(&bytes[offset..], file.path()) else {
                    offset += 1;
                    continue;
                };
                take(note);
                (offset, last) = (offset + size, last.max(through));
            }
            reach.insert(number, last);
        }
        // The last run may have been killed before it flushed.
        let unflushed = reach.keys().rev().take(2).copied().collect();
        let largest = options.output_segment.min(LARGEST_FILE);
        Ok(Self { disk, largest, reach, unflushed, has_new_name: true })
    }

    /// Adds a note that speaks of no entry after `through`.
    pub fn append(&mut self, through: Index, note: &[u8]) -> Result<(), Error> {
        let newest = self.reach.last_key_value().map_or(0, |(&number, _)| number);
        let (number, file) = match NamedFile::open_if_present(&self.disk, &name(newest))? {
            Some(file) if file.size()? < self.largest => (newest, file),
            _ => {
                self.has_new_name = true;
                (newest + 1, NamedFile::create(&self.disk, &name(newest + 1))?)
            }
        };
        let reach = self.reach.entry(number).or_default();
        *reach = through.max(*reach);
        self.unflushed.insert(number);
        let (head, checksum) = record::wrap(MAGIC, &through, note);
        let length = ((head.len() + note.len() + checksum.len()) as u32).to_le_bytes();
        file.write(file.size()?, &[&length, &head[..], note, &checksum].concat())
    }

    /// The job of flushing the notes so far, for any thread to run.
    pub fn flush_later(&mut self) -> impl FnOnce() -> Result<(), Error> + Send + use<D> {
        let (disk, numbers) = (self.disk.clone(), mem::take(&mut self.unflushed));
        let has_new_name = mem::take(&mut self.has_new_name);
        move || {
            for number in numbers {
                NamedFile::open_if_present(&disk, &name(number))?
                    .map_or(Ok(()), |it| it.flush())?;
            }
            if has_new_name { named::flush_names(&disk) } else { Ok(()) }
        }
    }

    /// Drops the oldest files, if they speak of no entry after `index`. The newest always stays.
    pub fn remove_through(&mut self, index: Index) -> Result<(), Error> {
        while self.reach.len() > 1
            && let Some(oldest) = self.reach.first_entry().filter(|it| *it.get() <= index)
        {
            named::remove(&self.disk, &name(oldest.remove_entry().0))?;
        }
        Ok(())
    }
}

/// The size, reach and content of the note with which `bytes` begin, if it is intact.
fn note_at<'a>(bytes: &'a [u8], path: &Path) -> Option<(usize, Index, &'a [u8])> {
    let (length, rest) = bytes.split_first_chunk().filter(|(_, rest)| rest.starts_with(MAGIC))?;
    let whole = rest.get(..u32::from_le_bytes(*length) as usize)?;
    let (through, note) = record::unwrap(MAGIC, whole, path).ok()?;
    Some((length.len() + whole.len(), through, note))
}

fn name(number: u64) -> String {
    named::numbered(number, SUFFIX)
}
