//! What an application is told of a message, and what it gives besides the reply.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;

use super::access::DEFAULT_CLIENT;
use super::page::{walk, without_labels, write_label, write_record};
use super::{Digest, MAX_MESSAGE, MAX_TIMER_ID, MAX_TOPIC, Page, Position, TimerChange};
use crate::protocol::{Index, Time};

pub(super) const OVERSIZED: &str =
    "error: the application gave a reply or an output of more than 1 MiB";
const BAD_TOPIC: &str = "error: the application gave a topic that is not UTF-8 of up to 255 bytes";

/// Tells the context of the message being applied, and takes its outputs and its timers.
#[derive(Debug)]
pub struct Outputs {
    records: Vec<u8>,
    next: Position,
    /// Where the present message's records start.
    start: usize,
    time: Time,
    was_time_read: AtomicBool,
    /// Empty for none.
    sender: String,
    /// What goes before each record, under the present topic and sender.
    label: Vec<u8>,
    topic_use: TopicUse,
    /// Why the message is to have no outputs.
    breach: Option<&'static str>,
    timer_changes: Vec<TimerChange>,
    has_bad_timer: bool,
}

/// By the present message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum TopicUse {
    None,
    OutsideChecksum,
    InChecksum,
}

impl Default for Outputs {
    fn default() -> Self {
        Self {
            records: Vec::new(),
            next: Position { index: Index(1), ordinal: 0 },
            start: 0,
            time: Time::ZERO,
            was_time_read: AtomicBool::new(false),
            sender: DEFAULT_CLIENT.into(),
            label: Vec::new(),
            topic_use: TopicUse::None,
            breach: None,
            timer_changes: Vec::new(),
            has_bad_timer: false,
        }
    }
}

/// For an application.
impl Outputs {
    /// The index of the entry being applied.
    pub fn index(&self) -> Index {
        self.next.index
    }

    /// The entry's time, in microseconds since 1970 in UTC. It is the same on every node, and never
    /// goes back.
    pub fn time(&self) -> Time {
        self.was_time_read.store(true, Relaxed);
        self.time
    }

    /// The client that submitted the message, to this stage or to the first of its pipeline.
    pub fn sender(&self) -> Option<&str> {
        Some(&*self.sender).filter(|name| !name.is_empty())
    }

    /// Adds an output. If it is over [`MAX_MESSAGE`] bytes, the message has no outputs at all and
    /// its reply says why.
    pub fn push(&mut self, output: impl AsRef<[u8]>) {
        let output = output.as_ref();
        if output.len() > MAX_MESSAGE {
            self.breach = Some(OVERSIZED);
        }
        if !self.label.is_empty() {
            self.records.extend_from_slice(&self.label);
        }
        write_record(&mut self.records, self.next, output);
        self.next.ordinal += 1;
    }

    /// Sets the topic of this message's outputs from here on. If it is not UTF-8 of at most
    /// [`MAX_TOPIC`] bytes, the message has no outputs at all and its reply says why.
    pub fn set_topic(&mut self, topic: impl AsRef<[u8]>) {
        self.relabel(topic.as_ref(), TopicUse::InChecksum);
    }

    /// Has [`super::Application::fire`] called once with `id`, when [`Self::time`] has reached
    /// `time`. It replaces a pending timer of that id. If the id is not UTF-8 of at most
    /// [`MAX_TIMER_ID`] bytes, or [`super::MAX_TIMERS`] are pending, the timer is not set and the
    /// message's reply says why.
    pub fn set_timer(&mut self, id: impl AsRef<[u8]>, time: Time) {
        *self.was_time_read.get_mut() = true;
        match timer_id(id.as_ref()) {
            Some(id) => self.timer_changes.push((id.into(), Some(time))),
            None => self.has_bad_timer = true,
        }
    }

    /// Does nothing if no such timer is pending.
    pub fn cancel_timer(&mut self, id: impl AsRef<[u8]>) {
        self.timer_changes.extend(timer_id(id.as_ref()).map(|id| (id.into(), None)));
    }

    /// For outputs that had no topic in release 0.1.0, whose checksums must stay as they were.
    pub(crate) fn set_topic_outside_checksum(&mut self, topic: &str) {
        self.relabel(topic.as_bytes(), TopicUse::OutsideChecksum);
    }

    fn relabel(&mut self, topic: &[u8], topic_use: TopicUse) {
        if topic.len() > MAX_TOPIC || str::from_utf8(topic).is_err() {
            return self.breach = Some(BAD_TOPIC);
        }
        self.topic_use = self.topic_use.max(topic_use);
        self.label.clear();
        write_label(&mut self.label, topic, &self.sender);
    }
}

fn timer_id(id: &[u8]) -> Option<&str> {
    str::from_utf8(id).ok().filter(|id| id.len() <= MAX_TIMER_ID)
}

/// For whatever runs an application: a node, or a test.
impl Outputs {
    /// Numbers the outputs that follow as those of the entry at `index`.
    pub fn begin(&mut self, index: Index) {
        self.begin_with(index, self.time, Some(DEFAULT_CLIENT));
    }

    /// Likewise, with the rest of the context.
    #[inline]
    pub fn begin_with(&mut self, index: Index, time: Time, sender: Option<&str>) {
        self.next = Position { index, ordinal: 0 };
        (self.start, self.time, self.breach) = (self.records.len(), time, None);
        (*self.was_time_read.get_mut(), self.has_bad_timer) = (false, false);
        if !self.timer_changes.is_empty() {
            self.timer_changes.clear();
        }
        // Only `default` with no topic has no label, so the usual message needs no more.
        if !self.label.is_empty()
            || self.topic_use != TopicUse::None
            || sender != Some(DEFAULT_CLIENT)
        {
            self.resume_as(sender);
        }
    }

    /// The timers set since `begin`, each with its time, and those cancelled, in order.
    pub fn timer_changes(&self) -> &[(Arc<str>, Option<Time>)] {
        &self.timer_changes
    }

    pub(super) fn has_bad_timer(&self) -> bool {
        self.has_bad_timer
    }

    /// The outputs that follow have this sender, and no topic.
    pub(crate) fn resume_as(&mut self, sender: Option<&str>) {
        let sender = sender.unwrap_or_default();
        if self.topic_use != TopicUse::None || self.sender != sender {
            sender.clone_into(&mut self.sender);
            self.topic_use = TopicUse::None;
            self.relabel(&[], TopicUse::None);
        }
    }

    pub(crate) fn was_time_read(&self) -> bool {
        self.was_time_read.load(Relaxed)
    }

    pub(super) fn breach(&self) -> Option<&'static str> {
        self.breach
    }

    /// Adds the outputs since `begin` to the checksum. If there are any, it gives the position of
    /// the last, and their size. Senders count in neither, as a node of release 0.1.0 keeps none.
    #[inline]
    pub(super) fn account(&self, checksum: &mut Digest) -> Option<(Position, u64)> {
        let records = Some(&self.records[self.start..]).filter(|records| !records.is_empty())?;
        let size = if self.topic_use == TopicUse::None && self.label.is_empty() {
            *checksum = checksum.with(records);
            records.len()
        } else {
            self.account_labelled(records, checksum)
        };
        Some((Position { ordinal: self.next.ordinal - 1, ..self.next }, size as u64))
    }

    #[inline(never)]
    fn account_labelled(&self, records: &[u8], checksum: &mut Digest) -> usize {
        let mut size = 0;
        *checksum = checksum.with_parts(without_labels(records).inspect(|it| size += it.len()));
        if self.topic_use == TopicUse::InChecksum {
            *checksum = walk(records).fold(*checksum, |checksum, it| checksum.with(it.topic));
        }
        size
    }

    /// Drops the outputs since `begin`.
    pub(super) fn discard(&mut self) {
        self.records.truncate(self.start);
    }

    pub(crate) fn truncate(&mut self, size: usize) {
        self.records.truncate(size);
    }

    /// How many bytes `take` would give.
    pub fn size(&self) -> usize {
        self.records.len()
    }

    /// Everything pushed so far, which is all the outputs up to the entry at `through`.
    pub fn take(&mut self, through: Index) -> Page {
        // The buffer is worth keeping for the next page, unless one message has made it huge.
        let records = match self.records.len() > 2 * MAX_MESSAGE {
            true => std::mem::take(&mut self.records).into(),
            false => Bytes::copy_from_slice(&self.records),
        };
        self.records.clear();
        self.start = 0;
        Page { records, reached: Position::end_of(through) }
    }
}
