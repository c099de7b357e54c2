//! What clients asked and were told, and whether one copy of the application could have said it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use porcupine_rs::{Model, Operation, check_operations};

use super::calls::{Calls, Occasion};
use crate::client::Reply;
use crate::protocol::Index;
use crate::service::{ClientId, Outputs, SessionId};
use crate::simulation::{Factory, Failure};

/// One message that committed, as its client saw it, or a timer that fired.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Call {
    pub message: Bytes,
    pub sent: i64,
    /// None if its client never learnt of the commit.
    pub answered: Option<i64>,
    pub index: Index,
    /// None if its client never got it.
    pub reply: Option<Bytes>,
    pub occasion: Occasion,
}

/// Whether one copy of the application, taking each call at some moment between its sending and
/// its answer, in the order of the indexes, gives every reply.
pub fn is_linearizable(application: &Factory, settings: &str, mut calls: Vec<Call>) -> bool {
    let settings = Arc::<str>::from(settings);
    calls.sort_by_key(|call| call.index);
    let operation = |(rank, call): (usize, Call)| Operation::<OneCopy> {
        client_id: None,
        call_time: call.sent,
        return_time: call.answered.unwrap_or(i64::MAX),
        op: Ranked { rank, call, application: application.clone(), settings: settings.clone() },
        metadata: None,
    };
    calls.is_empty()
        || check_operations(&Vec::from_iter(calls.into_iter().enumerate().map(operation)))
}

#[derive(Clone)]
struct OneCopy;

#[derive(Clone)]
struct Ranked {
    rank: usize,
    call: Call,
    application: Factory,
    settings: Arc<str>,
}

impl fmt::Debug for Ranked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call.fmt(f)
    }
}

impl Ranked {
    /// The state after the call, if the reply is the one that the client got.
    fn apply(&self, image: Option<&[u8]>) -> Option<Arc<[u8]>> {
        let mut application = (self.application)();
        image.map_or(Ok(()), |image| application.restore(image)).ok()?;
        application.configure(&self.settings).ok()?;
        let mut outputs = Outputs::default();
        let Call { message, index, occasion, .. } = &self.call;
        outputs.begin_with(*index, occasion.time, occasion.sender.as_deref());
        let reply = occasion.call(message).make(&mut *application, &mut outputs).ok()?;
        self.call.reply.as_ref().is_none_or(|told| *told == reply).then_some(())?;
        Some(application.snapshot().ok()?.encode().ok()?.into())
    }
}

impl Model for OneCopy {
    /// How many calls it has taken, and its snapshot after them.
    type State = (usize, Option<Arc<[u8]>>);
    type Op = Ranked;
    type Metadata = ();

    fn init() -> Self::State {
        (0, None)
    }

    fn step((taken, image): &Self::State, op: &Ranked) -> (bool, Self::State) {
        let next = (op.rank == *taken).then(|| op.apply(image.as_deref())).flatten();
        (next.is_some(), (taken + 1, next))
    }
}

/// Names a message: who sent it, in which session, and its number there.
pub type Ticket = (ClientId, SessionId, u64);

#[derive(Default)]
pub struct History {
    /// Orders the events that share a moment.
    events: i64,
    sent: BTreeMap<Ticket, Call>,
    /// Where the committed log has each message.
    committed: BTreeMap<Ticket, Index>,
}

impl History {
    pub fn sent(&mut self, ticket: Ticket, message: Bytes) {
        self.events += 1;
        self.sent.insert(ticket, Call { message, sent: self.events, ..Call::default() });
    }

    pub fn committed(&mut self, ticket: Ticket, index: Index) -> Result<(), Failure> {
        let first = *self.committed.entry(ticket).or_insert(index);
        let twice = || format!("one message is applied at index {first} and again at {index}");
        if first == index { Ok(()) } else { Err(Failure::new("exactly-once", twice())) }
    }

    pub fn answered(&mut self, ticket: Ticket, reply: Option<Reply>) -> Result<(), Failure> {
        let (_, SessionId(session), number) = ticket;
        let index = self.committed.get(&ticket).copied();
        let is_true = index.is_some() && reply.as_ref().is_none_or(|it| Some(it.index) == index);
        let is_in_order = self.committed.get(&(ticket.0, ticket.1, number - 1)) < index.as_ref();
        let call = self.sent.get_mut(&ticket).filter(|call| call.answered.is_none());
        let Some(call) = call.filter(|_| is_true && is_in_order) else {
            let sentence = format!(
                "message {number} of session {session} is answered with {reply:?}, which is false, \
                 out of order or a repeat: the log has it at {index:?}"
            );
            return Err(Failure::new("exactly-once", sentence));
        };
        self.events += 1;
        (call.answered, call.reply) = (Some(self.events), reply.map(|reply| reply.bytes));
        Ok(())
    }

    /// A message that is in doubt counts if the log has it, and otherwise never happened.
    pub fn calls(&self, made: &Calls) -> Vec<Call> {
        let placed = |(ticket, call): (&Ticket, &Call)| {
            let index = *self.committed.get(ticket)?;
            let occasion = made.occasion(index).cloned().unwrap_or_default();
            Some(Call { index, occasion, ..call.clone() })
        };
        let fired =
            |(index, it): (_, &Occasion)| Call { index, occasion: it.clone(), ..Call::default() };
        self.sent.iter().filter_map(placed).chain(made.fired().map(fired)).collect()
    }
}
