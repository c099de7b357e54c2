//! Runs committed entries through the sessions and the application.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::leases::Leases;
use super::once::Keys;
use super::processing::Hosted;
use super::sessions::{Sessions, Submission};
use super::{
    Abandoned, Answer, Application, ClientId, Command, Failure, History, Image, Internal,
    Operation, Outputs, Processing,
};
use crate::protocol::{Entry, Index, Kind, Term, Time};

/// Leads every image. Raise it when [`State`] changes, and keep reading the old ones. An image is of
/// the oldest format that can hold it, so that a peer which is yet to be upgraded can restore it.
const IMAGE_VERSION: u32 = 2;

pub struct Service {
    state: State,
    hosted: Hosted,
}

/// All that a snapshot holds besides the application.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct State {
    clock: LogClock,
    sessions: Sessions,
    leases: Leases,
    abandoned: Vec<Abandoned>,
    processing: Processing,
    keys: Keys,
    history: History,
}

/// Time as the log tells it, the same on every node. It adds up only the gaps between entries of
/// one term, so it never runs ahead of real time however the sequencers' clocks differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct LogClock {
    now: Duration,
    term: Term,
    stamp: Time,
}

impl LogClock {
    fn advance(&mut self, entry: &Entry) -> Duration {
        if entry.term == self.term {
            self.now += Duration::from_micros(entry.time.since(self.stamp));
        }
        (self.term, self.stamp) = (entry.term, entry.time);
        self.now
    }
}

impl State {
    fn encode(&self) -> postcard::Result<Vec<u8>> {
        match &self.sessions.spent_names.recent {
            None => postcard::to_stdvec(&(1u32, self)),
            Some(recent) => postcard::to_stdvec(&(IMAGE_VERSION, self, recent)),
        }
    }
}

impl Service {
    pub fn new(application: Box<dyn Application>) -> Self {
        let hosted = Hosted { application, is_configured: false, is_halted: false };
        Self { state: State::default(), hosted }
    }

    /// Gives the application no more messages. Leases and history go on; replies are then empty,
    /// and the state is not fit for a snapshot.
    pub(crate) fn halt(&mut self) {
        self.hosted.is_halted = true;
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.hosted.is_halted
    }

    pub fn sessions(&self) -> usize {
        self.state.sessions.count()
    }

    /// Whether [`Internal::AgeSpentNames`] is due.
    pub fn should_age_names(&self) -> bool {
        self.state.sessions.spent_names.should_age()
    }

    pub fn processing(&self) -> &Processing {
        &self.state.processing
    }

    pub fn leases(&self) -> &Leases {
        &self.state.leases
    }

    pub fn history(&self) -> &History {
        &self.state.history
    }

    pub fn abandoned(&self) -> &[Abandoned] {
        &self.state.abandoned
    }

    /// Applies the entry at `index`, and gives any answer with the client that it is for.
    pub fn apply(
        &mut self,
        index: Index,
        entry: &Entry,
        outputs: &mut Outputs,
    ) -> Result<Option<(ClientId, Answer)>, Failure> {
        let State { clock, sessions, leases, processing, keys, history, .. } = &mut self.state;
        processing.born.get_or_insert(entry.time);
        sessions.advance_to(clock.advance(entry));
        keys.advance_to(clock.now);
        let bytes = match &entry.kind {
            Kind::Command(bytes) => bytes,
            Kind::Roster(roster) => {
                history.record(index, entry, roster);
                return Ok(None);
            }
        };
        // The sequencer appends only what it can read, so skipping this would part the replicas.
        let Command { client, operation, payload } = Command::decode(bytes).ok_or_else(|| {
            format!("entry {index} was written by a newer release; upgrade this node")
        })?;
        let answer = match operation {
            Operation::Submit { session, number, answered } => {
                let submission = Submission { client, session, number, answered, payload };
                let apply = || processing.run(&mut self.hosted, index, payload, outputs);
                sessions.submit(index, &submission, apply)?
            }
            Operation::Open { tag, which, expiry } => {
                sessions.open(index, client, tag, which, expiry)
            }
            Operation::Close { session } => {
                sessions.close(client, session);
                return Ok(None);
            }
            Operation::Lease(command) => match leases.apply(index, clock.now, client, &command) {
                Some(answer) => Answer::Lease(answer),
                None => return Ok(None),
            },
            Operation::Once(request) => {
                let apply = || processing.run(&mut self.hosted, index, payload, outputs);
                Answer::Once(request, keys.submit(index, clock.now, request, apply)?)
            }
            Operation::Mark { tag } => Answer::Marked { tag, index },
            Operation::Internal(Internal::Note(roster)) => {
                history.annotate(roster, payload);
                return Ok(None);
            }
            Operation::Internal(Internal::AgeSpentNames) => {
                sessions.spent_names.begin_ageing(clock.now);
                return Ok(None);
            }
            Operation::Internal(command) => {
                processing.apply(&mut self.hosted, index, (command, payload), outputs)?;
                return Ok(None);
            }
            Operation::Touch { session } => {
                sessions.touch(session);
                return Ok(None);
            }
        };
        Ok(Some((client, answer)))
    }

    pub fn snapshot(&mut self) -> Result<Image, Failure> {
        let (state, application) = (self.state.clone(), self.hosted.application.snapshot()?);
        Ok(Image::later(move || {
            let mut image = state.encode()?;
            image.append(&mut application.encode()?);
            Ok(image)
        }))
    }

    pub fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        let (state, application) = split(image)?;
        (self.state, self.hosted.is_configured) = (state, false);
        self.hosted.application.restore(application)
    }

    /// The same image, for a new history after `range`. It needs no application.
    pub(crate) fn abandon(image: &[u8], range: Abandoned) -> Result<Vec<u8>, Failure> {
        let (mut state, application) = split(image)?;
        state.abandoned.push(range);
        state.leases.disown(range.through);
        Ok([&state.encode()?, application].concat())
    }
}

fn split(image: &[u8]) -> Result<(State, &[u8]), Failure> {
    let (version, rest) = postcard::take_from_bytes::<u32>(image)?;
    if !(1..=IMAGE_VERSION).contains(&version) {
        return Err(format!("the snapshot is of format {version}; upgrade this node").into());
    }
    let (mut state, mut rest) = postcard::take_from_bytes::<State>(rest)?;
    if version > 1 {
        let (recent, application) = postcard::take_from_bytes(rest)?;
        (state.sessions.spent_names.recent, rest) = (Some(recent), application);
    }
    Ok((state, rest))
}
