//! Reading the whole journal, changing nothing, to learn how much of it is intact.

use super::{
    frame::{self, HEADER, HardState, Header, Place, Purpose, StoredEntry},
    layout::Layout,
    segment::{self, Start},
    stamp::Stamps,
    watermark::Watermark,
};
use crate::{
    protocol::Index,
    storage::{Disk, Error, Options, named::NamedFile},
};

/// The journal, up to its end or its first damage.
pub struct Scan {
    pub layout: Layout,
    pub hard_state: HardState,
    /// The indexes of the roster entries, rising.
    pub rosters: Vec<Index>,
    pub damage: Option<Error>,
    /// Every segment on disk, oldest first.
    pub(super) segments: Vec<Place>,
    /// Where the intact frames end, in each segment that is part of the log.
    pub(super) ends: Vec<Place>,
    /// Of the last of those segments: its capacity, and where its last intact frame starts.
    pub(super) capacity: u64,
    pub(super) last_frame: u64,
    /// What that frame is padded to.
    pub(super) block: u64,
    /// How many bytes a torn write has left after the last frame.
    pub(super) torn: u64,
    pub(super) watermark: Option<Watermark>,
    pub(super) stamps: Stamps,
    /// A node that keeps a stamp has written to it.
    was_stamped: bool,
}

/// A segment of the log, and where its successor says that it ends.
struct Link {
    place: Place,
    capacity: u64,
    end: Option<u64>,
}

impl Scan {
    pub fn of(disk: &impl Disk, options: &Options) -> Result<Self, Error> {
        let segments = segment::list(disk)?;
        let salt = segments.first().map_or(0, |place| place.salt);
        let mut scan = Self {
            layout: Layout::new(options.journal_stride),
            hard_state: HardState::default(),
            rosters: Vec::new(),
            damage: None,
            segments,
            ends: Vec::new(),
            capacity: 0,
            last_frame: 0,
            block: 1,
            torn: 0,
            watermark: Watermark::read(disk, salt)?,
            stamps: Stamps::read(disk, salt)?,
            was_stamped: false,
        };
        for link in scan.chain(disk)?.iter().rev() {
            let bytes = NamedFile::open(disk, &segment::name(link.place))?.read_all()?;
            if let Err((place, cause)) = scan.replay(link, &bytes) {
                scan.note_damage(disk, place, cause);
                break;
            }
        }
        if scan.damage.is_none() {
            scan.check_end(disk);
        }
        Ok(scan)
    }

    /// Whether the folder is a copy, which may lack anything that the node has promised.
    pub fn is_copy(&self) -> bool {
        self.stamps.show_a_copy(self.was_stamped)
    }

    /// The furthest that anything outside the segments knows them to have been flushed.
    pub(super) fn attested(&self) -> Option<Place> {
        self.watermark.map(|it| it.end).max(self.stamps.reach())
    }

    /// No crash takes back a flush, so a log that falls short of one is damaged, not torn.
    fn check_end(&mut self, disk: &impl Disk) {
        let Some(&end) = self.ends.last() else { return };
        if self.attested() > Some(end) {
            let cause = "frames that were flushed are destroyed, or an older copy was put back";
            self.note_damage(disk, end, cause);
        } else if let Some(watermark) = self.watermark.filter(|it| it.end == end) {
            self.hard_state.applied = watermark.hard_state.applied.min(self.layout.last.index);
        }
    }

    /// Follows the segments back from the newest. Where the chain is broken, the oldest piece is
    /// what counts. Newest first.
    fn chain(&mut self, disk: &impl Disk) -> Result<Vec<Link>, Error> {
        let mut chain = Vec::new();
        let mut wanted: Option<Place> = None;
        for place in self.segments.clone().into_iter().rev() {
            match wanted {
                Some(end) if end.segment < place.segment => continue,
                Some(end) if end.segment > place.segment => {
                    self.note_damage(disk, end.at(0), "the file is missing");
                    chain.clear();
                    wanted = None;
                }
                _ => {}
            }
            let Some(Start { capacity, follows }) = Start::read(disk, place)? else {
                self.note_damage(disk, place, "its first frame fails its checksum");
                chain.clear();
                wanted = None;
                continue;
            };
            chain.push(Link { place, capacity, end: wanted.map(|end| end.offset) });
            wanted = follows;
            if follows.is_none() {
                break;
            }
        }
        Ok(chain)
    }

    fn replay(&mut self, link: &Link, bytes: &[u8]) -> Result<(), (Place, &'static str)> {
        let mut end = link.place;
        let mut is_sealed = false;
        let from = |place: Place| bytes.get(place.offset as usize..).unwrap_or_default();
        while link.end != Some(end.offset)
            && let Some((header, body)) = frame::read(from(end), end)
        {
            is_sealed = header.purpose == Purpose::Seal;
            if is_sealed {
                break;
            }
            if !self.fits(&header, body) {
                self.ends.push(end);
                return Err((
                    end,
                    "a frame passes its checksum, but does not fit the log before it",
                ));
            }
            self.take_in(&header, body, end);
            self.last_frame = end.offset;
            end.offset += header.frame_size();
        }
        self.ends.push(end);
        self.capacity = link.capacity;

        const FLUSHED: &str =
            "a frame fails its checksum, and later frames show that it was flushed";
        let is_newest = self.segments.last().is_some_and(|newest| newest.segment == end.segment);
        match link.end {
            Some(expected) if expected == end.offset => return Ok(()),
            None if is_sealed && is_newest => {
                return Err((segment::after(end), "the file is missing"));
            }
            // The chain's own break comes next, and has been noted.
            None if is_sealed => return Ok(()),
            None if is_newest => {}
            _ => return Err((end, FLUSHED)),
        }
        if (bytes.len() as u64) < link.capacity {
            return Err((end.at(bytes.len() as u64), "the file has been cut short"));
        }
        let rest = from(end);
        self.torn = rest.iter().rposition(|&byte| byte != 0).map_or(0, |at| at as u64 + 1);
        // A frame is written only after the one before it is flushed, so only the last can be torn.
        let later = rest.get(1..rest.len().min(self.torn as usize + HEADER));
        match later.and_then(|later| Header::find_last(later, end.at(end.offset + 1))) {
            Some(_) => Err((end, FLUSHED)),
            None => Ok(()),
        }
    }

    /// A checksum is passed by chance once in 2^32 times, and by whatever a faulty program wrote.
    fn fits(&self, header: &Header, body: &[u8]) -> bool {
        let Header { purpose, previous, hard_state, .. } = *header;
        let count = if purpose == Purpose::Start { 0 } else { StoredEntry::all(body).count() };
        let starts_afresh = purpose == Purpose::Restart || self.layout.would_restart_at(previous);
        purpose != Purpose::Watermark
            && (starts_afresh || self.layout.holds(previous))
            && previous.index < Index(1 << 63)
            && hard_state.applied <= previous.index + count as u64
    }

    fn take_in(&mut self, header: &Header, body: &[u8], place: Place) {
        let Header { purpose, previous, .. } = *header;
        let is_dropped = |index: &mut Index| *index > previous.index || purpose == Purpose::Restart;
        while self.rosters.pop_if(is_dropped).is_some() {}
        let entries = StoredEntry::all(if purpose == Purpose::Start { &[] } else { body });
        let terms = entries.zip((previous.index + 1).onward()).map(|(entry, index)| {
            self.rosters.extend(entry.is_roster.then_some(index));
            entry.term
        });
        self.layout.record(purpose, previous, terms, place, header.frame_size());
        self.block = header.block;
        self.was_stamped |= header.version > 1 && purpose != Purpose::Start;
        self.hard_state = header.hard_state;
    }

    fn note_damage(&mut self, disk: &impl Disk, place: Place, cause: &'static str) {
        self.damage = Some(Error::LogDamaged {
            path: disk.path(&segment::name(place)),
            offset: place.offset,
            cause,
        });
    }
}
