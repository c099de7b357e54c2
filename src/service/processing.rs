//! Gives the application its messages under the settings in force, and accounts for what comes out.

use std::sync::Arc;

use bytes::Bytes;

use super::outputs::OVERSIZED;
use super::{Application, Consumers, Digest, Failure, Internal, MAX_MESSAGE, Outputs, Timers};
use crate::protocol::{Index, Time};

/// The settings of a cluster file that has none.
pub const NO_SETTINGS: &str = "{}";

const SKIPPED: &str = "error: the application failed on this message, and an operator skipped it";

const BAD_TIMER: &str =
    "error: the application set a timer whose id is not UTF-8 of up to 128 bytes";
const TOO_MANY_TIMERS: &str = "error: the application set a timer while 4,000,000 were pending";

/// What the application is given.
#[derive(Clone, Copy, Debug)]
pub enum Call<'a> {
    Message { sender: Option<&'a str>, message: &'a [u8] },
    Timer(&'a str),
}

/// The replicated state around the application.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Processing {
    /// They change only through the log, so that every replica and every replay applies each
    /// message under the same ones. None until the first message or `Configure`.
    pub(super) settings: Option<Arc<str>>,
    /// Of every reply and output so far.
    pub checksum: Digest,
    pub consumers: Consumers,
    /// The latest time of any message. None until the application first asks for the time, so that
    /// the snapshots of one that never does stay readable by release 0.1.0.
    pub(super) time: Option<Time>,
}

pub(super) struct Hosted {
    pub(super) application: Box<dyn Application>,
    /// It has been given the settings in force since it started or was restored.
    pub(super) is_configured: bool,
    pub(super) skipped: Option<Index>,
    pub(super) messages: u64,
}

impl Hosted {
    pub(super) fn new(application: Box<dyn Application>) -> Self {
        Self { application, is_configured: false, skipped: None, messages: 0 }
    }
}

impl<'a> Call<'a> {
    pub fn sender(self) -> Option<&'a str> {
        if let Self::Message { sender, .. } = self { sender } else { None }
    }

    /// Gives the reply, which for a timer is empty.
    pub fn make(self, to: &mut dyn Application, outputs: &mut Outputs) -> Result<Bytes, Failure> {
        match self {
            Self::Message { message, .. } => to.apply(message, outputs),
            Self::Timer(id) => to.fire(id, outputs).map(|()| Bytes::new()),
        }
    }
}

impl Processing {
    pub fn settings(&self) -> Option<&str> {
        self.settings.as_deref()
    }

    pub(super) fn apply(
        &mut self,
        hosted: &mut Hosted,
        command: Internal,
        payload: &[u8],
    ) -> Result<(), Failure> {
        if let Internal::Configure { replaces } = command
            && replaces == self.settings().map(Digest::of)
        {
            self.settings = Some(str::from_utf8(payload)?.into());
            hosted.is_configured = false;
        }
        self.consumers.apply(command);
        Ok(())
    }

    /// The application's time at an entry with this stamp.
    pub fn time_at(&self, stamp: Time) -> Time {
        self.time.map_or(stamp, |latest| latest.max(stamp))
    }

    /// Stopping on an oversized result would stop every node on the same message, for good.
    #[inline]
    pub(super) fn run(
        &mut self,
        hosted: &mut Hosted,
        timers: &mut Timers,
        (index, stamp): (Index, Time),
        call: Call,
        outputs: &mut Outputs,
    ) -> Result<Bytes, Failure> {
        let time = self.time_at(stamp);
        let settings = self.settings.get_or_insert_with(|| NO_SETTINGS.into());
        outputs.begin_with(index, time, call.sender());
        let mut reply = Bytes::from_static(SKIPPED.as_bytes());
        if hosted.skipped != Some(index) {
            if !hosted.is_configured {
                hosted.application.configure(settings)?;
                hosted.is_configured = true;
            }
            hosted.messages += 1;
            reply = call.make(&mut *hosted.application, outputs)?;
        }
        if self.time.is_some() || outputs.was_time_read() {
            self.time = Some(time);
        }
        if let Err(why) = self.change_timers(timers, outputs) {
            // No reply leaves a stage or a timer.
            tracing::warn!(%index, "{why}");
            reply = Bytes::from_static(why.as_bytes());
        }
        if let Some(why) = outputs.breach().or((reply.len() > MAX_MESSAGE).then_some(OVERSIZED)) {
            outputs.discard();
            reply = Bytes::from_static(why.as_bytes());
        }
        self.checksum = self.checksum.with(&reply);
        if let Some((last, size)) = outputs.account(&mut self.checksum) {
            self.consumers.on_outputs(last, size);
        }
        Ok(reply)
    }

    /// They count in the checksum, so replicas that differ in them are caught before any fires.
    fn change_timers(&mut self, timers: &mut Timers, from: &Outputs) -> Result<(), &'static str> {
        let mut outcome = if from.has_bad_timer() { Err(BAD_TIMER) } else { Ok(()) };
        for (id, time) in from.timer_changes() {
            let at = time.map(|time| time.0.to_le_bytes());
            self.checksum =
                self.checksum.with(id.as_bytes()).with(at.as_ref().map_or(&[], |it| it));
            if !timers.apply((id.clone(), *time)) {
                outcome = Err(TOO_MANY_TIMERS);
            }
        }
        outcome
    }
}
