//! The application's pending timers.
//!
//! An entry does not name the timer that it fires: it fires the first, if that is due. So a sequencer
//! that is behind, or has been replaced, can only waste an entry.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::protocol::Time;

/// How many timers may be pending.
pub const MAX_TIMERS: usize = 4_000_000;

/// The longest id of a timer, in bytes.
pub const MAX_TIMER_ID: usize = 128;

/// No more than this many are counted as due at once, which bounds the cost of counting.
const MOST_DUE: usize = 4096;

/// Sets the timer of this id to a time, or cancels it.
pub type TimerChange = (Arc<str>, Option<Time>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timers {
    /// In the order in which they fire.
    queue: BTreeSet<(Time, Arc<str>)>,
    times: BTreeMap<Arc<str>, Time>,
}

/// All that a sequencer needs to know of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimerOutlook {
    pub next: Option<Time>,
    /// As of the last entry applied.
    pub due: u32,
}

impl Timers {
    pub fn count(&self) -> usize {
        self.queue.len()
    }

    /// In the order in which they fire.
    pub fn iter(&self) -> impl Iterator<Item = (Time, &str)> {
        self.queue.iter().map(|(time, id)| (*time, &**id))
    }

    pub(super) fn outlook(&self, now: Time) -> TimerOutlook {
        let due = self.iter().take_while(|&(time, _)| time <= now).take(MOST_DUE).count();
        TimerOutlook { next: self.queue.first().map(|&(time, _)| time), due: due as u32 }
    }

    /// False if it would be one timer too many, and is not set.
    pub(super) fn apply(&mut self, (id, time): TimerChange) -> bool {
        if let Some((id, earlier)) = self.times.remove_entry(&id) {
            self.queue.remove(&(earlier, id));
        }
        let Some(time) = time else { return true };
        let has_room = self.count() < MAX_TIMERS;
        if has_room {
            self.times.insert(id.clone(), time);
            self.queue.insert((time, id));
        }
        has_room
    }

    pub(super) fn take_due(&mut self, now: Time) -> Option<Arc<str>> {
        self.queue.first().filter(|(time, _)| *time <= now)?;
        let (_, id) = self.queue.pop_first()?;
        self.times.remove(&id);
        Some(id)
    }
}

impl Serialize for Timers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.queue.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Timers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let timers = Vec::<(Time, Arc<str>)>::deserialize(deserializer)?;
        let times = timers.iter().map(|(time, id)| (id.clone(), *time)).collect();
        Ok(Self { queue: timers.into_iter().collect(), times })
    }
}
