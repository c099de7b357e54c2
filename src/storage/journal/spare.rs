//! Preparing the next segment away from the thread that flushes.

use std::{
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::segment::Blank;
use crate::storage::{Disk, Error, Options};

/// From this mean length of a frame, writing zeros first costs more than it saves. Small messages
/// stay below it even in a burst, after which their flushes would be slower for a whole segment.
const BULKY: u64 = 256 << 10;

enum Stock<D: Disk> {
    Absent,
    Ordered,
    Ready(Blank<D>),
}

fn lock<D: Disk>(stock: &Mutex<Stock<D>>) -> MutexGuard<'_, Stock<D>> {
    stock.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The job of making the next segment, for any thread to run.
pub struct Spare<D: Disk> {
    disk: D,
    capacity: u64,
    is_for_bulk: bool,
    stock: Arc<Mutex<Stock<D>>>,
}

impl<D: Disk> Spare<D> {
    /// A failure does the journal no harm: it makes a small segment itself when it needs one.
    pub fn prepare(self) -> Result<(), Error> {
        let make = if self.is_for_bulk { Blank::reserve } else { Blank::fill };
        let blank = make(&self.disk, "spare.tmp", self.capacity)?;
        *lock(&self.stock) = Stock::Ready(blank);
        Ok(())
    }
}

impl<D: Disk> Drop for Spare<D> {
    fn drop(&mut self) {
        let mut stock = lock(&self.stock);
        if matches!(*stock, Stock::Ordered) {
            *stock = Stock::Absent;
        }
    }
}

/// Where the journal gets its next segment.
pub struct Supply<D: Disk> {
    options: Options,
    /// The size of the next segment.
    capacity: u64,
    /// Once for each segment, so that a full disk is not tried again after every flush.
    offered: bool,
    /// The length of recent frames, smoothed.
    usual_frame: u64,
    stock: Arc<Mutex<Stock<D>>>,
}

impl<D: Disk> Supply<D> {
    pub fn new(options: Options, present_capacity: u64) -> Self {
        Self {
            options,
            capacity: options.largest_segment.min(2 * present_capacity),
            offered: false,
            usual_frame: 0,
            stock: Arc::new(Mutex::new(Stock::Absent)),
        }
    }

    pub fn note_frame(&mut self, length: u64) {
        self.usual_frame = (self.usual_frame * 15 + length) / 16;
    }

    pub fn order(&mut self, disk: &D) -> Option<Spare<D>> {
        if mem::replace(&mut self.offered, true) {
            return None;
        }
        let mut stock = lock(&self.stock);
        matches!(*stock, Stock::Absent).then(|| {
            *stock = Stock::Ordered;
            Spare {
                disk: disk.clone(),
                capacity: self.capacity,
                is_for_bulk: self.usual_frame >= BULKY,
                stock: self.stock.clone(),
            }
        })
    }

    /// Never waits for a spare that is late.
    pub fn take(&mut self, disk: &D) -> Result<Blank<D>, Error> {
        let capacity = match mem::take(&mut self.offered) {
            true => self.options.first_segment,
            false => self.capacity,
        };
        self.capacity = self.options.largest_segment.min(2 * self.capacity);
        {
            let mut stock = lock(&self.stock);
            match mem::replace(&mut *stock, Stock::Absent) {
                Stock::Ready(blank) => return Ok(blank),
                other => *stock = other,
            }
        }
        Blank::fill(disk, Blank::<D>::URGENT, capacity)
    }
}
