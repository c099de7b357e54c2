//! What the true copy of the application was given, and whether its time and its timers were right.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use crate::protocol::{Index, Time};
use crate::service::{Call, Outputs, Timers};
use crate::simulation::Failure;

/// A call's context, and the timer if it fired one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Occasion {
    pub time: Time,
    pub sender: Option<String>,
    pub timer: Option<Arc<str>>,
}

impl Occasion {
    pub(super) fn call<'a>(&'a self, message: &'a [u8]) -> Call<'a> {
        let sender = self.sender.as_deref();
        self.timer.as_deref().map_or(Call::Message { sender, message }, Call::Timer)
    }
}

#[derive(Default)]
pub struct Calls {
    made: BTreeMap<Index, (Occasion, Bytes)>,
    /// Kept apart from the service's own, by the plainest means.
    pending: Vec<(Time, Arc<str>)>,
    /// The latest time that the application has asked for.
    seen: Time,
}

impl Calls {
    /// The application has been given a message, or with none a timer, and has left these `outputs`
    /// and `timers`.
    pub(super) fn record(
        &mut self,
        message: Option<&[u8]>,
        outputs: &Outputs,
        timers: &Timers,
    ) -> Result<(), Failure> {
        let (index, was_read) = (outputs.index(), outputs.was_time_read());
        let wrong = |what| Err(Failure::new("timers", format!("at entry {index}, {what}")));
        let time = outputs.time();
        if time < self.seen {
            return wrong("the application's time goes back");
        } else if was_read {
            self.seen = time;
        }
        let timer = match (message, self.pending.first()) {
            (Some(_), _) => None,
            (None, Some((due, _))) if *due <= time => Some(self.pending.remove(0).1),
            (None, _) => return wrong("a timer fires, though none is due"),
        };
        for (id, due) in outputs.timer_changes() {
            self.pending.retain(|(_, other)| other != id);
            self.pending.extend(due.map(|due| (due, id.clone())));
        }
        self.pending.sort();
        if !timers.iter().eq(self.pending.iter().map(|(due, id)| (*due, &**id))) {
            return wrong("the pending timers are not those set, less those fired or cancelled");
        }
        let occasion = Occasion { time, sender: outputs.sender().map(str::to_owned), timer };
        self.made.insert(index, (occasion, Bytes::copy_from_slice(message.unwrap_or_default())));
        Ok(())
    }

    pub fn occasion(&self, index: Index) -> Option<&Occasion> {
        self.made.get(&index).map(|(occasion, _)| occasion)
    }

    /// Each with its sender.
    pub fn messages(&self) -> impl Iterator<Item = (Option<&str>, &Bytes)> {
        let messages = self.made.values().filter(|(occasion, _)| occasion.timer.is_none());
        messages.map(|(occasion, message)| (occasion.sender.as_deref(), message))
    }

    pub fn fired(&self) -> impl Iterator<Item = (Index, &Occasion)> {
        self.made.iter().filter(|(_, (it, _))| it.timer.is_some()).map(|(&at, (it, _))| (at, it))
    }

    pub fn next_timer(&self) -> Option<&(Time, Arc<str>)> {
        self.pending.first()
    }
}
