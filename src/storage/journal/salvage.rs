//! What can still be read on both sides of a journal's damage.

use bytes::Bytes;

use super::{
    frame::{self, Place, Purpose, StoredEntry},
    segment,
};
use crate::{
    protocol::{Index, Kind, Roster},
    storage::{Disk, Error, named::NamedFile},
};

/// The roster that was written last, of those in intact frames, and its index.
pub fn last_roster(disk: &impl Disk) -> Result<Option<(Index, Roster)>, Error> {
    for place in segment::list(disk)?.into_iter().rev() {
        let bytes = Bytes::from(NamedFile::open(disk, &segment::name(place))?.read_all()?);
        let starts = frame::possible_starts(&bytes, place.at(0));
        let found = starts.rev().find_map(|(rest, place)| roster_at(&bytes, rest, place));
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

fn roster_at(segment: &Bytes, rest: &[u8], place: Place) -> Option<(Index, Roster)> {
    let (header, body) = frame::read(rest, place)?;
    let entries = StoredEntry::all(if header.purpose == Purpose::Start { &[] } else { body });
    let indexed = (header.previous.index + 1).onward().zip(entries);
    let (index, entry) = indexed.filter(|(_, entry)| entry.is_roster).last()?;
    match entry.decode(segment)?.kind {
        Kind::Roster(roster) => Some((index, Roster::clone(&roster))),
        Kind::Command(_) => None,
    }
}
