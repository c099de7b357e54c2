//! An empty file whose name tells a folder from a copy of it.
//!
//! The name holds the file's own origin, which no copy shares, and how far the log has come. A copy
//! that is made over the folder overwrites every other file, but leaves a name that it lacks.

use super::frame::Place;
use crate::storage::{
    Disk, Error,
    named::{self, NamedFile},
};

const DRAFT: &str = "stamp.tmp";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    origin: u64,
    /// The log was flushed up to here.
    reach: Place,
}

impl Stamp {
    fn name(self) -> String {
        let Self { origin, reach: Place { segment, offset, .. } } = self;
        format!("{origin:016x}-{segment}-{offset}.stamp")
    }

    fn parse(name: &str, salt: u64) -> Option<Self> {
        let mut parts = name.strip_suffix(".stamp")?.split('-');
        let origin = u64::from_str_radix(parts.next()?, 16).ok()?;
        let mut number = || parts.next()?.parse().ok();
        let stamp = Self { origin, reach: Place { salt, segment: number()?, offset: number()? } };
        (stamp.name() == name).then_some(stamp)
    }

    /// It needs no flush, since a crash leaves an earlier name, which is as true.
    pub fn renew(&mut self, disk: &impl Disk, reach: Place) -> Result<(), Error> {
        let renewed = Self { reach, ..*self };
        if renewed != *self {
            match named::rename(disk, &self.name(), &renewed.name()) {
                Ok(()) => *self = renewed,
                Err(error) if error.is_disk_full() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn is_in_place(self, disk: &impl Disk) -> bool {
        named::may_have_origin(disk, &self.name(), self.origin)
    }
}

/// Those that a start finds.
#[derive(Default)]
pub struct Stamps {
    own: Vec<Stamp>,
    copied: Vec<Stamp>,
}

impl Stamps {
    pub fn read(disk: &impl Disk, salt: u64) -> Result<Self, Error> {
        let mut stamps = Self::default();
        for name in named::list(disk)? {
            match Stamp::parse(&name, salt) {
                Some(it) if NamedFile::open(disk, &name)?.origin()? == it.origin => {
                    stamps.own.push(it);
                }
                other => stamps.copied.extend(other),
            }
        }
        Ok(stamps)
    }

    /// The furthest that the log is known to have been flushed.
    pub fn reach(&self) -> Option<Place> {
        self.own.iter().chain(&self.copied).map(|stamp| stamp.reach).max()
    }

    /// `was_stamped`: the log shows that the folder has had one.
    pub fn show_a_copy(&self, was_stamped: bool) -> bool {
        !self.copied.is_empty() || (was_stamped && self.own.is_empty())
    }

    /// Leaves one that is the folder's own, durably. Whatever the others showed is then forgotten.
    pub fn settle(mut self, disk: &impl Disk, reach: Place) -> Result<Stamp, Error> {
        self.own.sort_by_key(|stamp| stamp.reach);
        let kept = self.own.pop();
        for stamp in self.own.iter().chain(&self.copied) {
            named::remove(disk, &stamp.name())?;
        }
        let Some(mut stamp) = kept else {
            let mut file = NamedFile::create(disk, DRAFT)?;
            let stamp = Stamp { origin: file.origin()?, reach };
            return file.publish(disk, DRAFT, &stamp.name()).map(|()| stamp);
        };
        stamp.renew(disk, reach)?;
        named::flush_names(disk).map(|()| stamp)
    }
}
