//! Runs a program as a node does: behind the sessions, on committed entries.

use std::process::{Command as Process, Stdio};
use std::time::Duration;
use std::{mem, thread};

use bytes::Bytes;

use super::script::{Disturbance, Disturbances, Script};
use super::{CLOCK_STEP, Program};
use crate::apps::Child;
use crate::protocol::{Entry, Index, Kind, Term, Time};
use crate::service::access::{AccessChange, DEFAULT_CLIENT, GrantId, NamedClient, Rights};
use crate::service::{
    Answer, Application, ClientId, Command, Failure, Internal, Operation, Outputs, Service,
    SessionId, Which,
};

const CLIENT: ClientId = ClientId([1; 8]);

/// Longer than any run, by the log's clock.
const EXPIRY: Duration = Duration::from_secs(30 * 86_400);

/// Between two messages. Any more wait, as they would on a busy cluster.
const MOST_TIMERS_FIRED: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    First,
    /// Its time zone is 26 hours from the first's, so that the two never have the same date.
    Second,
    /// Like the first, but the program's standard error is shown.
    Watched,
}

/// One thing that a program gave, and its name.
pub type Part = (String, Bytes);

/// What a run gave.
pub struct Results {
    /// For each message, all that came of it, and of the timers that fired just before it.
    pub given: Vec<Vec<Part>>,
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

fn parts_of(mut outputs: Outputs, whose: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    for (number, output) in (1..).zip(outputs.take(outputs.index()).outputs()) {
        parts.push((format!("output {number}{whose}"), output.bytes));
        parts.push((format!("the topic of output {number}{whose}"), output.topic.into()));
    }
    for (number, (id, time)) in (1..).zip(outputs.timer_changes()) {
        let frame = time.map_or(format!("cancel {id}"), |time| format!("timer {id} {}", time.0));
        parts.push((format!("change of timers {number}{whose}"), frame.into()));
    }
    parts
}

struct Replica<'a> {
    program: &'a Program,
    host: Host,
    service: Service,
    /// It is as the last catch-up left it.
    behind: Option<Service>,
    applied: Index,
    sessions: Vec<Session>,
}

/// One for each sender.
#[derive(Clone, Copy)]
struct Session {
    id: SessionId,
    grant: Option<GrantId>,
    submitted: u64,
}

impl<'a> Replica<'a> {
    fn start(program: &'a Program, host: Host, time: Time) -> Result<Self, Failure> {
        let service = Service::new(Box::new(spawn(program, host)?));
        let mut replica = Self {
            program,
            host,
            service,
            behind: None,
            applied: Index::ZERO,
            sessions: Vec::new(),
        };
        let configure = Operation::Internal(Internal::Configure { replaces: None });
        replica.apply(configure, program.settings.as_bytes(), time)?;
        program.senders.iter().try_for_each(|name| replica.admit(name, time))?;
        Ok(replica)
    }

    fn admit(&mut self, name: &str, time: Time) -> Result<(), Failure> {
        let grant = (name != DEFAULT_CLIENT).then_some(self.applied + 1);
        if let Some(grant) = grant {
            let key = std::array::from_fn(|place| grant.0.to_le_bytes()[place % 8]);
            let client = NamedClient { name: name.into(), key, rights: Rights::ALL };
            let change = postcard::to_stdvec(&AccessChange::Grant(client))?;
            self.apply(Operation::Internal(Internal::Access), &change, time)?;
        }
        let open = Operation::Open { tag: 0, which: Which::New, expiry: EXPIRY };
        self.apply_as(grant, open, &[], time)?;
        self.sessions.push(Session { id: SessionId(self.applied), grant, submitted: 0 });
        Ok(())
    }

    fn submit(&mut self, message: &[u8], time: Time) -> Result<Vec<Part>, Failure> {
        let mut parts = self.fire_timers(time)?;
        // The times are drawn at random, so they serve to choose.
        let place = (time.0 % self.sessions.len() as u64) as usize;
        let Session { id, grant, submitted: answered } = self.sessions[place];
        self.sessions[place].submitted += 1;
        let submit = Operation::Submit { session: id, number: answered + 1, answered };
        let (Some(Answer::Committed { reply, .. }), outputs) =
            self.apply_as(grant, submit, message, time)?
        else {
            unreachable!("the session is open, and this is its next message");
        };
        parts.push(("the reply".into(), reply));
        parts.extend(parts_of(outputs, ""));
        Ok(parts)
    }

    fn fire_timers(&mut self, until: Time) -> Result<Vec<Part>, Failure> {
        let mut parts = Vec::new();
        for _ in 0..MOST_TIMERS_FIRED {
            let next = self.service.timers().iter().next().filter(|&(due, _)| due <= until);
            let Some((due, id)) = next else { break };
            let whose = format!(" of the timer {id:?} before it");
            let (_, outputs) = self.apply(Operation::Internal(Internal::Fire), &[], due)?;
            parts.extend(parts_of(outputs, &whose));
        }
        Ok(parts)
    }

    fn apply(
        &mut self,
        operation: Operation,
        payload: &[u8],
        time: Time,
    ) -> Result<(Option<Answer>, Outputs), Failure> {
        self.apply_as(None, operation, payload, time)
    }

    fn apply_as(
        &mut self,
        grant: Option<GrantId>,
        operation: Operation,
        payload: &[u8],
        time: Time,
    ) -> Result<(Option<Answer>, Outputs), Failure> {
        self.applied += 1;
        let command = Command { client: CLIENT, operation, payload }.encode();
        let kind = Kind::Command(Command::sent_by(command, grant));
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
