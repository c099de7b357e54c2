//! Runs committed entries through the sessions and the application.

use std::io::{Read, Write};

use ahash::AHashMap;

use super::access::DEFAULT_CLIENT;
use super::once::Keys;
use super::processing::Hosted;
use super::sessions::{Sessions, Submission};
use super::{
    Abandoned, Answer, Application, Call, ClientId, Command, Coordination, Failure, Image,
    Internal, Operation, Outputs, Processing, Routed, TimerOutlook, Timers, Upcoming,
};
use crate::protocol::{Entry, Index, Kind, Time};

/// The whole replicated state.
pub struct Service {
    state: State,
    hosted: Hosted,
}

/// All that a snapshot holds besides the application.
#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) coordination: Coordination,
    pub(super) sessions: Sessions,
    pub(super) processing: Processing,
    pub(super) keys: Keys,
    pub(super) timers: Timers,
    /// Those of named clients. They are apart, since `default` may choose any bytes for its own.
    pub(super) named_keys: Keys,
}

/// What the rest of a node needs to know of the state that goes at the application's pace.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub processing: Processing,
    pub sessions: usize,
    pub pending_timers: usize,
    pub timers: TimerOutlook,
    /// [`Internal::AgeSpentNames`] is due.
    pub should_age_names: bool,
    /// [`Internal::AllowSealedKeys`] is due.
    pub should_allow_sealed_keys: bool,
}

impl State {
    fn summary(&self) -> Summary {
        Summary {
            processing: self.processing.clone(),
            sessions: self.sessions.count(),
            pending_timers: self.timers.count(),
            timers: self.timers.outlook(self.processing.time_at(self.coordination.clock.stamp)),
            should_age_names: self.sessions.spent_names.should_age(),
            should_allow_sealed_keys: self.keys.should_allow_sealing(),
        }
    }
}

impl Service {
    pub fn new(application: Box<dyn Application>) -> Self {
        Self { state: State::default(), hosted: Hosted::new(application) }
    }

    pub fn coordination(&self) -> &Coordination {
        &self.state.coordination
    }

    pub fn processing(&self) -> &Processing {
        &self.state.processing
    }

    pub fn timers(&self) -> &Timers {
        &self.state.timers
    }

    pub fn summary(&self) -> Summary {
        self.state.summary()
    }

    pub fn application(&mut self) -> &mut dyn Application {
        &mut *self.hosted.application
    }

    /// How many messages the application has been given since this was made.
    pub fn messages(&self) -> u64 {
        self.hosted.messages
    }

    /// The message at `index` will be answered with an error, and not given to the application.
    pub fn pass_over(&mut self, index: Index) {
        self.hosted.skipped = Some(index);
    }

    /// Applies the entry at `index`, and gives any answer with the client that it is for.
    pub fn apply(
        &mut self,
        index: Index,
        entry: &Entry,
        outputs: &mut Outputs,
    ) -> Result<Option<(ClientId, Answer)>, Failure> {
        let State { coordination, sessions, processing, keys, timers, named_keys } =
            &mut self.state;
        let (routed, now) = (coordination.apply(index, entry)?, coordination.clock.now);
        sessions.advance_to(now);
        keys.advance_to(now);
        named_keys.advance_to(now);
        let (Command { client, operation, payload }, ref from) = match routed {
            Routed::Done => return Ok(None),
            Routed::Answer(client, answer) => return Ok(Some((client, answer))),
            Routed::Onward(command, sender) => (command, sender),
        };
        let sender = match operation {
            Operation::Internal(take) => take.sender(client),
            _ => Some(from.as_deref().unwrap_or(DEFAULT_CLIENT)),
        };
        let (place, call) = ((index, entry.time), Call::Message { sender, message: payload });
        let mut run = || processing.run(&mut self.hosted, timers, place, call, outputs);
        let answer = match operation {
            Operation::Submit { session, number, answered } => {
                let submission =
                    Submission { client, sender: from, session, number, answered, payload };
                Some(sessions.submit(index, &submission, run)?)
            }
            Operation::Once(request) => {
                let outcome = match from {
                    Some(name) => {
                        // No member of release 0.1.0 is left where there are named clients.
                        named_keys.allow_sealing();
                        named_keys.submit(index, now, request.of(name), run)?
                    }
                    None => keys.submit(index, now, request, run)?,
                };
                Some(Answer::Once(request, outcome))
            }
            Operation::Open { tag, which, expiry } => {
                Some(sessions.open(index, (client, from), tag, which, expiry))
            }
            Operation::Internal(take) if take.taken().is_some() => run().map(|_| None)?,
            Operation::Internal(Internal::Fire) => {
                if let Some(id) = timers.take_due(processing.time_at(entry.time)) {
                    processing.run(&mut self.hosted, timers, place, Call::Timer(&id), outputs)?;
                }
                None
            }
            upkeep => {
                match upkeep {
                    Operation::Close { session } => sessions.close((client, from), session),
                    Operation::Touch { session } => sessions.touch(from, session),
                    Operation::Internal(Internal::AgeSpentNames) => {
                        sessions.spent_names.begin_ageing(now);
                    }
                    Operation::Internal(Internal::AllowSealedKeys) => keys.allow_sealing(),
                    Operation::Internal(it) => processing.apply(&mut self.hosted, it, payload)?,
                    _ => {}
                }
                None
            }
        };
        Ok(answer.map(|answer| (client, answer)))
    }

    /// Tells a process of the next entries, from `first` on, for as long as each is a message that
    /// it is sure to be given. Says how many those are: they must be applied before all else.
    pub fn send_ahead<'a>(
        &mut self,
        first: Index,
        entries: impl Iterator<Item = &'a Entry>,
    ) -> usize {
        let State { coordination, sessions, processing, .. } = &self.state;
        let Hosted { application, is_configured: true, skipped, .. } = &mut self.hosted else {
            return 0;
        };
        let (mut clock, mut intake) = (coordination.clock, coordination.intake.clone());
        let (mut time, mut counts) = (Time::ZERO, AHashMap::new());
        let mut send = |(index, entry): (Index, &Entry)| {
            let Kind::Command(bytes) = &entry.kind else { return None };
            let (Command { client, operation, payload }, grant) =
                Command::decode_with_grant(bytes)?;
            clock.advance(entry);
            time = time.max(processing.time_at(entry.time));
            let from;
            let (is_sure, sender) = match operation {
                Operation::Submit { session, number, answered } => {
                    from = coordination.access.sender(grant)?;
                    let it =
                        Submission { client, sender: &from, session, number, answered, payload };
                    let count = counts.entry(session).or_insert(0);
                    *count += 1;
                    let sender = from.as_deref().unwrap_or(DEFAULT_CLIENT);
                    (sessions.will_apply(clock.now, &it, *count - 1), Some(sender))
                }
                Operation::Internal(take) => (intake.apply(take), take.sender(client)),
                _ => return None,
            };
            let upcoming = Upcoming { index, time, sender, message: payload };
            (is_sure && *skipped != Some(index) && application.send_ahead(upcoming)).then_some(())
        };
        first.onward().zip(entries).map_while(&mut send).count()
    }

    /// The application, once it has the settings in force.
    pub fn configured(&mut self) -> Result<&mut dyn Application, Failure> {
        if let Some(settings) = self.state.processing.settings()
            && !self.hosted.is_configured
        {
            self.hosted.application.configure(settings)?;
            self.hosted.is_configured = true;
        }
        Ok(self.application())
    }

    /// Writes the start of the image, and gives the rest.
    pub fn snapshot_to(&mut self, image: &mut dyn Write) -> Result<Image, Failure> {
        image.write_all(&self.state.encode()?)?;
        self.hosted.application.snapshot_to(image)
    }

    /// The whole image, in memory.
    pub fn snapshot(&mut self) -> Result<Vec<u8>, Failure> {
        let mut image = Vec::new();
        self.snapshot_to(&mut image)?.write_to(&mut image)?;
        Ok(image)
    }

    pub fn restore_from(&mut self, image: &mut dyn Read, length: u64) -> Result<(), Failure> {
        let (state, taken, beyond) = State::read(image)?;
        (self.state, self.hosted.is_configured) = (state, false);
        self.hosted.application.restore_from(&mut beyond.chain(image), length - taken as u64)
    }

    pub fn restore(&mut self, mut image: &[u8]) -> Result<(), Failure> {
        let length = image.len() as u64;
        self.restore_from(&mut image, length)
    }

    /// Forgets every entry. The application must be in its initial state too.
    pub fn reset(&mut self) {
        (self.state, self.hosted.is_configured) = (State::default(), false);
    }

    /// Reads only the start of an image, and needs no application.
    pub fn outline(image: &mut dyn Read) -> Result<(Coordination, Summary), Failure> {
        let (state, ..) = State::read(image)?;
        let summary = state.summary();
        Ok((state.coordination, summary))
    }

    /// The same image, for a new history after `range`. It needs no application.
    pub(crate) fn abandon(image: &[u8], range: Abandoned) -> Result<Vec<u8>, Failure> {
        let (mut state, application) = State::decode(image)?;
        state.coordination.abandoned.push(range);
        state.coordination.leases.disown(range.through);
        state.coordination.keys.abandon(range.through, &state.coordination.leases);
        Ok([&state.encode()?, application].concat())
    }
}
