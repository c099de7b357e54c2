//! Runs a program as a node does: behind the sessions, on committed entries.

use std::process::{Command as Process, Stdio};
use std::time::Duration;
use std::{iter, mem, thread};

use bytes::Bytes;

use super::script::{Disturbance, Disturbances, Script};
use super::{CLOCK_STEP, Program};
use crate::apps::Child;
use crate::protocol::{Entry, Index, Kind, Term, Time};
use crate::service::{
    Answer, Application, ClientId, Command, Failure, Internal, Operation, Outputs, Service,
    SessionId, Which,
};

const CLIENT: ClientId = ClientId([1; 8]);

/// The entries are the settings, the opening of this session, and then the messages.
const SESSION: SessionId = SessionId(Index(2));

/// Longer than any run, by the log's clock.
const EXPIRY: Duration = Duration::from_secs(30 * 86_400);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    First,
    /// Its time zone is 26 hours from the first's, so that the two never have the same date.
    Second,
    /// Like the first, but the program's standard error is shown.
    Watched,
}

/// What a run gave.
pub struct Results {
    /// For each message, its reply and then its outputs.
    pub given: Vec<Vec<Bytes>>,
    /// Why the next message has none.
    pub failure: Option<String>,
}

pub fn spawn(program: &Program, host: Host) -> Result<Child, Failure> {
    let name = &program.command[0];
    let mut process = Process::new(name);
    process.args(&program.command[1..]);
    process.env("TZ", if host == Host::Second { "EAST-14" } else { "WEST+12" });
    process.stderr(if host == Host::Watched { Stdio::inherit() } else { Stdio::null() });
    let spawned = Child::spawn(process, program.patience);
    let mut child = spawned.map_err(|error| format!("cannot run {}: {error}", name.display()))?;
    child.configure(&program.settings).map(|()| child)
}

pub fn play(
    program: &Program,
    script: &Script,
    host: Host,
    disturbances: &Disturbances,
) -> Results {
    let mut given = Vec::new();
    let mut run = || -> Result<(), Failure> {
        let mut replica = Replica::start(program, host, script.steps()[0].time)?;
        for (place, step) in script.steps().iter().enumerate() {
            let mut due = disturbances.iter().filter(|&&(before, _)| before == place);
            due.try_for_each(|&(_, disturbance)| replica.disturb(disturbance))?;
            given.push(replica.submit(&program.messages[step.message].1, step.time)?);
        }
        Ok(())
    };
    let failure = run().err().map(|failure| failure.to_string());
    Results { given, failure }
}

struct Replica<'a> {
    program: &'a Program,
    host: Host,
    service: Service,
    /// It is as the last catch-up left it.
    behind: Option<Service>,
    applied: Index,
}

impl<'a> Replica<'a> {
    fn start(program: &'a Program, host: Host, time: Time) -> Result<Self, Failure> {
        let service = Service::new(Box::new(spawn(program, host)?));
        let mut replica = Self { program, host, service, behind: None, applied: Index::ZERO };
        let configure = Operation::Internal(Internal::Configure { replaces: None });
        replica.apply(configure, program.settings.as_bytes(), time)?;
        replica.apply(Operation::Open { tag: 0, which: Which::New, expiry: EXPIRY }, &[], time)?;
        Ok(replica)
    }

    fn submit(&mut self, message: &[u8], time: Time) -> Result<Vec<Bytes>, Failure> {
        let answered = self.applied.since(SESSION.0);
        let submit = Operation::Submit { session: SESSION, number: answered + 1, answered };
        let (Some(Answer::Committed { reply, .. }), mut outputs) =
            self.apply(submit, message, time)?
        else {
            unreachable!("the session is open, and this is its next message");
        };
        let page = outputs.take(self.applied);
        Ok(iter::once(reply).chain(page.outputs().map(|output| output.bytes)).collect())
    }

    fn apply(
        &mut self,
        operation: Operation,
        payload: &[u8],
        time: Time,
    ) -> Result<(Option<Answer>, Outputs), Failure> {
        self.applied += 1;
        let kind = Kind::Command(Command { client: CLIENT, operation, payload }.encode());
        let (entry, mut outputs) = (Entry { term: Term(1), time, kind }, Outputs::default());
        let answer = self.service.apply(self.applied, &entry, &mut outputs)?;
        Ok((answer.map(|(_, answer)| answer), outputs))
    }

    fn disturb(&mut self, disturbance: Disturbance) -> Result<(), Failure> {
        let spare = match disturbance {
            Disturbance::Pause => {
                thread::sleep(CLOCK_STEP);
                return Ok(());
            }
            Disturbance::Configure => {
                return self.service.application().configure(&self.program.settings);
            }
            Disturbance::Snapshot => return self.service.snapshot().map(drop),
            Disturbance::Restart => None,
            Disturbance::CatchUp => self.behind.take(),
        };
        let mut next = match spare {
            Some(behind) => behind,
            None => Service::new(Box::new(spawn(self.program, self.host)?)),
        };
        next.restore(&self.service.snapshot()?)?;
        self.behind = Some(mem::replace(&mut self.service, next));
        Ok(())
    }
}
