//! A service with a log to feed it.

use std::time::Duration;

use bytes::Bytes;
use diarchy::apps::Log;
use diarchy::protocol::{Entry, Index, Kind, Term, Time};
use diarchy::service::{
    Answer, Application, ClientId, Command, Failure, Image, Operation, Outputs, Service, SessionId,
    SessionRefusal, Which,
};

pub const ALICE: ClientId = ClientId(*b"alice...");
pub const BOB: ClientId = ClientId(*b"bob.....");
pub const EXPIRY: Duration = Duration::from_secs(60);

/// Takes a message for the lengths of its reply and of each output, as in `2 5 5`.
pub struct Lengths;

impl Application for Lengths {
    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        let lengths = str::from_utf8(message)?.split(' ').map(str::parse);
        let lengths: Vec<usize> = lengths.collect::<Result<_, _>>()?;
        lengths[1..].iter().for_each(|&length| outputs.push(vec![b'o'; length]));
        Ok(vec![b'r'; lengths[0]].into())
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(b"lengths".to_vec().into())
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        (image == b"lengths").then_some(()).ok_or("another application's image".into())
    }
}

pub struct Replica {
    pub service: Service,
    pub outputs: Outputs,
    pub index: Index,
    pub term: Term,
    pub clock: Duration,
}

impl Replica {
    pub fn new() -> Self {
        Self::running(Log)
    }

    pub fn running(application: impl Application + 'static) -> Self {
        let (service, outputs) = (Service::new(Box::new(application)), Outputs::default());
        Self {
            service,
            outputs,
            index: Index::ZERO,
            term: Term(1),
            clock: Duration::from_secs(1_000_000),
        }
    }

    pub fn apply_bytes(&mut self, command: Bytes) -> Result<Option<(ClientId, Answer)>, Failure> {
        self.index += 1;
        let time = self.clock.as_micros() as u64;
        let entry = Entry { term: self.term, time: Time(time), kind: Kind::Command(command) };
        self.service.apply(self.index, &entry, &mut self.outputs)
    }

    pub fn apply(
        &mut self,
        client: ClientId,
        operation: Operation,
        payload: &str,
    ) -> Option<Answer> {
        let command = Command { client, operation, payload: payload.as_bytes() };
        let (addressee, answer) = self.apply_bytes(command.encode()).unwrap()?;
        assert_eq!(addressee, client);
        Some(answer)
    }

    /// The session, and how many messages it has had.
    pub fn open(
        &mut self,
        client: ClientId,
        which: Which,
    ) -> Result<(SessionId, u64), SessionRefusal> {
        match self.apply(client, Operation::Open { tag: 7, which, expiry: EXPIRY }, "") {
            Some(Answer::Opened { tag: 7, session, committed, .. }) => Ok((session, committed)),
            Some(Answer::NotOpened { tag: 7, why }) => Err(why),
            other => panic!("{other:?} is no answer to an open"),
        }
    }

    pub fn session(&mut self, client: ClientId) -> SessionId {
        self.open(client, Which::New).unwrap().0
    }

    pub fn submit(
        &mut self,
        (client, session): (ClientId, SessionId),
        (number, answered): (u64, u64),
        payload: &str,
    ) -> Result<(Index, Bytes), SessionRefusal> {
        match self.apply(client, Operation::Submit { session, number, answered }, payload) {
            Some(Answer::Committed { index, reply, .. }) => Ok((index, reply)),
            Some(Answer::Refused { why, .. }) => Err(why),
            other => panic!("{other:?} is no answer to a message"),
        }
    }

    /// The outputs since the last call.
    pub fn outputs(&mut self) -> Vec<Bytes> {
        self.outputs.take(self.index).outputs().map(|output| output.bytes).collect()
    }
}
