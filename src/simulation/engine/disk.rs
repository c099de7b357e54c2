//! A disk in memory, which loses in a crash all that a real one may.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    mem,
    ops::Range,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::storage::{Disk, DiskFile};

/// Far smaller than a real one, so that small frames tear too.
const SECTOR: usize = 64;

/// The same seed and the same calls give the same bytes. Clones share the disk.
#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<Volume>>);

pub struct SimFile {
    disk: SimDisk,
    inode: u64,
}

#[derive(Clone, Default)]
struct Volume {
    /// Stands in for random numbers.
    counter: u64,
    inodes: BTreeMap<u64, Inode>,
    next_inode: u64,
    names: BTreeMap<String, u64>,
    flushed_names: BTreeMap<String, u64>,
    unflushed_moves: Vec<Move>,
    faults: Faults,
    capacity: Option<u64>,
    changes: u64,
}

#[derive(Clone, Default)]
struct Faults {
    write: bool,
    flush: bool,
    /// The value of `changes` at which the power goes.
    power_cut: Option<u64>,
}

/// A creation, a renaming or a removal.
#[derive(Clone)]
struct Move {
    inode: u64,
    from: Option<String>,
    to: Option<String>,
}

#[derive(Clone, Default)]
struct Inode {
    bytes: Vec<u8>,
    flushed_size: usize,
    /// What the platter holds, for each sector that is waiting for a flush.
    dirty: BTreeMap<usize, [u8; SECTOR]>,
    /// Likewise for those whose flush failed. As on Linux, a later flush skips them.
    stranded: BTreeMap<usize, [u8; SECTOR]>,
    handles: usize,
}

impl SimDisk {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Volume { counter: seed, ..Volume::default() })))
    }

    /// A power cut: each unflushed sector, size and change of names is kept or lost, in any mix.
    /// It clears the faults that were ordered. Drop whatever had the disk open.
    pub fn crash(&self, seed: u64) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let odds = [0.0, 0.5, 0.5, 0.9, 1.0][random.random_range(0..5)];
        let mut survives = || random.random_bool(odds);
        let volume = &mut *self.volume();
        for change in mem::take(&mut volume.unflushed_moves) {
            if survives() {
                change.apply(&mut volume.flushed_names);
            }
        }
        volume.names.clone_from(&volume.flushed_names);
        volume.drop_orphans();
        for inode in volume.inodes.values_mut() {
            inode.crash(&mut survives);
        }
        volume.faults = Faults::default();
    }

    /// Clears the faults that were ordered and loses nothing, as when only the process dies.
    pub fn heal(&self) {
        self.volume().faults = Faults::default();
    }

    /// Stores all that is waiting for a flush, as a kernel does in time.
    pub fn write_back(&self) {
        let volume = &mut *self.volume();
        volume.unflushed_moves.clear();
        volume.flushed_names.clone_from(&volume.names);
        volume.inodes.values_mut().for_each(Inode::store);
    }

    /// The next write stores half of its bytes and fails.
    pub fn fail_next_write(&self) {
        self.volume().faults.write = true;
    }

    /// The next flush of a file fails. Its bytes stay readable, but only writing them again makes
    /// a later flush store them.
    pub fn fail_next_flush(&self) {
        self.volume().faults.flush = true;
    }

    /// Lets `changes` more writes, flushes and changes of names through, and fails all later ones.
    pub fn fail_after(&self, changes: u64) {
        let mut volume = self.volume();
        volume.faults.power_cut = Some(volume.changes + changes);
    }

    /// How many writes, flushes and changes of names there have been.
    pub fn changes(&self) -> u64 {
        self.volume().changes
    }

    /// Refuses any write that would take the files beyond this many bytes in all.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.volume().capacity = bytes;
    }

    /// The name and size of each file, by name.
    pub fn files(&self) -> Vec<(String, u64)> {
        let volume = self.volume();
        let size = |inode| volume.inodes[inode].bytes.len() as u64;
        let files = volume.names.iter();
        files.map(|(name, inode)| (name.clone(), size(inode))).collect()
    }

    /// Flips some bits of one byte.
    ///
    /// # Panics
    /// If there is no such byte.
    pub fn damage(&self, name: &str, offset: u64) {
        let mut volume = self.volume();
        let inode = volume.names[name];
        volume.inode(inode).bytes[offset as usize] ^= 0x5b;
    }

    /// A separate disk in the same state.
    pub fn fork(&self) -> Self {
        let mut volume = self.volume().clone();
        volume.inodes.values_mut().for_each(|inode| inode.handles = 0);
        Self(Arc::new(Mutex::new(volume)))
    }

    /// What copying the folder's files gives: the same bytes, flushed, in files of another origin.
    /// A [`Self::fork`] is like a snapshot of the whole volume, which nothing on it reveals.
    pub fn copy(&self) -> Self {
        let copy = Self::new(self.volume().counter);
        copy.volume().next_inode = self.volume().next_inode;
        copy.overwrite_with(self);
        copy
    }

    /// Copies the other's files over these, in place. Those that it lacks stay.
    pub fn overwrite_with(&self, other: &Self) {
        let other = other.volume().clone();
        let volume = &mut *self.volume();
        volume.next_inode = volume.next_inode.max(other.next_inode);
        for (name, source) in &other.names {
            volume.next_inode += 1;
            let inode = *volume.names.entry(name.clone()).or_insert(volume.next_inode);
            let bytes = other.inodes[source].bytes.clone();
            let handles = volume.inode(inode).handles;
            *volume.inode(inode) =
                Inode { flushed_size: bytes.len(), bytes, handles, ..Inode::default() };
        }
        volume.unflushed_moves.clear();
        volume.flushed_names.clone_from(&volume.names);
    }

    fn volume(&self) -> MutexGuard<'_, Volume> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The volume, if it may be changed.
    fn change(&self) -> io::Result<MutexGuard<'_, Volume>> {
        let mut volume = self.volume();
        if volume.faults.power_cut == Some(volume.changes) {
            return Err(io::Error::other("the simulated disk has stopped"));
        }
        volume.changes += 1;
        Ok(volume)
    }

    fn handle(&self, volume: &mut Volume, inode: u64) -> SimFile {
        volume.inode(inode).handles += 1;
        let disk = self.clone();
        SimFile { disk, inode }
    }
}

impl Volume {
    fn inode(&mut self, inode: u64) -> &mut Inode {
        self.inodes.entry(inode).or_default()
    }

    fn find(&self, name: &str) -> io::Result<u64> {
        Ok(*self.names.get(name).ok_or(ErrorKind::NotFound)?)
    }

    fn shift(&mut self, inode: u64, from: Option<&str>, to: Option<&str>) {
        let (from, to) = (from.map(String::from), to.map(String::from));
        let change = Move { inode, from, to };
        change.apply(&mut self.names);
        self.unflushed_moves.push(change);
    }

    /// Only while no change of names is unflushed, since a crash could undo that.
    fn drop_orphans(&mut self) {
        let is_named = |number| self.names.values().any(|&named| named == number);
        self.inodes.retain(|&number, inode| inode.handles > 0 || is_named(number));
    }

    fn free_space(&self) -> u64 {
        let used = self.names.values().map(|inode| self.inodes[inode].bytes.len() as u64);
        self.capacity.map_or(u64::MAX, |capacity| capacity.saturating_sub(used.sum()))
    }
}

impl Move {
    fn apply(&self, names: &mut BTreeMap<String, u64>) {
        if let Some(from) = &self.from
            && names.get(from) == Some(&self.inode)
        {
            names.remove(from);
        }
        if let Some(to) = &self.to {
            names.insert(to.clone(), self.inode);
        }
    }
}

impl Inode {
    /// Call before changing `range`.
    fn soil(&mut self, range: Range<usize>) {
        for sector in range.start / SECTOR..range.end.div_ceil(SECTOR) {
            self.dirty.entry(sector).or_insert_with(|| {
                self.stranded.remove(&sector).unwrap_or_else(|| {
                    let mut old = [0; SECTOR];
                    let held = &self.bytes[within(sector, self.bytes.len())];
                    old[..held.len()].copy_from_slice(held);
                    old
                })
            });
        }
    }

    fn store(&mut self) {
        self.dirty.clear();
        self.flushed_size = self.bytes.len();
    }

    fn crash(&mut self, survives: &mut impl FnMut() -> bool) {
        if self.bytes.len() != self.flushed_size && !survives() {
            self.bytes.resize(self.flushed_size, 0);
        }
        self.flushed_size = self.bytes.len();
        for (sector, old) in
            mem::take(&mut self.dirty).into_iter().chain(mem::take(&mut self.stranded))
        {
            if !survives() {
                let range = within(sector, self.bytes.len());
                self.bytes[range.clone()].copy_from_slice(&old[..range.len()]);
            }
        }
    }
}

/// The part of a sector that lies in a file of this size.
fn within(sector: usize, size: usize) -> Range<usize> {
    size.min(sector * SECTOR)..size.min((sector + 1) * SECTOR)
}

impl Disk for SimDisk {
    type File = SimFile;

    fn create(&self, name: &str) -> io::Result<SimFile> {
        let mut volume = self.change()?;
        volume.next_inode += 1;
        let inode = volume.next_inode;
        volume.shift(inode, None, Some(name));
        Ok(self.handle(&mut volume, inode))
    }

    fn open(&self, name: &str) -> io::Result<SimFile> {
        let mut volume = self.volume();
        let inode = volume.find(name)?;
        Ok(self.handle(&mut volume, inode))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.volume().names.keys().cloned().collect())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut volume = self.change()?;
        let inode = volume.find(from)?;
        volume.shift(inode, Some(from), Some(to));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut volume = self.change()?;
        let inode = volume.find(name)?;
        volume.shift(inode, Some(name), None);
        Ok(())
    }

    fn flush_names(&self) -> io::Result<()> {
        let volume = &mut *self.change()?;
        for change in volume.unflushed_moves.drain(..) {
            change.apply(&mut volume.flushed_names);
        }
        volume.drop_orphans();
        Ok(())
    }

    fn free_space(&self) -> io::Result<u64> {
        Ok(self.volume().free_space())
    }

    fn random(&self) -> io::Result<u64> {
        let mut volume = self.volume();
        volume.counter = volume.counter.wrapping_add(0x9e37_79b9_7f4a_7c15);
        Ok(volume.counter)
    }

    fn path(&self, name: &str) -> PathBuf {
        if name.is_empty() { "." } else { name }.into()
    }
}

impl DiskFile for SimFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.volume().inode(self.inode).bytes.len() as u64)
    }

    fn origin(&self) -> io::Result<u64> {
        Ok(self.inode)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut volume = self.disk.volume();
        let range = offset as usize..offset as usize + buffer.len();
        let bytes = volume.inode(self.inode).bytes.get(range);
        buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut volume = self.disk.change()?;
        let size = volume.inode(self.inode).bytes.len() as u64;
        let room = size.saturating_add(volume.free_space()).saturating_sub(offset);
        let (length, outcome) = if mem::take(&mut volume.faults.write) {
            (bytes.len() / 2, Err(io::Error::other("a simulated write error")))
        } else if room < bytes.len() as u64 {
            (room as usize, Err(ErrorKind::StorageFull.into()))
        } else {
            (bytes.len(), Ok(()))
        };
        if length > 0 {
            let inode = volume.inode(self.inode);
            let range = offset as usize..offset as usize + length;
            inode.soil(range.clone());
            inode.bytes.resize(range.end.max(size as usize), 0);
            inode.bytes[range].copy_from_slice(&bytes[..length]);
        }
        outcome
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let mut volume = self.disk.change()?;
        let (inode, size) = (volume.inode(self.inode), size as usize);
        if size < inode.bytes.len() {
            inode.soil(size..inode.bytes.len());
        }
        inode.bytes.resize(size, 0);
        Ok(())
    }

    fn flush(&self) -> io::Result<()> {
        let mut volume = self.disk.change()?;
        let fails = mem::take(&mut volume.faults.flush);
        let inode = volume.inode(self.inode);
        if fails {
            inode.stranded.append(&mut inode.dirty);
            return Err(io::Error::other("a simulated flush error"));
        }
        inode.store();
        Ok(())
    }
}

impl Drop for SimFile {
    fn drop(&mut self) {
        self.disk.volume().inode(self.inode).handles -= 1;
    }
}
