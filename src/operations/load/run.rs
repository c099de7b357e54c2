//! Sends the load, and times each message.

use std::collections::VecDeque;
use std::io;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ahash::AHashMap;
use anyhow::Context;
use hdrhistogram::Histogram;
use serde::Serialize;

use super::fleet::Fleet;
use crate::client::{Access, Event, Handle, SessionState};
use crate::service::Which;

/// Short, so that a run that is killed leaves nothing for long.
const EXPIRY: Duration = Duration::from_secs(120);

/// How many connections may be opening at once.
const OPENING: usize = 32;

/// The pacer wakes the loop no more often than this.
const FINEST_PACE: Duration = Duration::from_micros(50);

/// How long the sessions' last `Close`s are given to arrive.
const FAREWELL: Duration = Duration::from_millis(20);

/// A connection's number, and a session on it.
type Client = (usize, Handle);

pub struct Run {
    fleet: Fleet,
    clients: Vec<Client>,
    tally: Tally,
}

#[derive(Serialize)]
pub struct Figures {
    pub ops: u64,
    pub errors: u64,
    pub ops_per_second: f64,
    pub p50_us: u64,
    pub p99_us: u64,
    pub max_us: u64,
    pub p999_us: u64,
    pub seconds: f64,
}

struct Tally {
    /// In microseconds.
    latencies: Histogram<u64>,
    errors: u64,
    /// From the start to the last commit.
    elapsed: Duration,
    message: Vec<u8>,
    start: Duration,
    /// When each unanswered message was due.
    due: AHashMap<Client, VecDeque<Duration>>,
    unanswered: u64,
    /// For each connection, the closed-loop clients whose next message it has not yet taken.
    held_back: Vec<VecDeque<(Handle, Duration)>>,
}

impl Run {
    /// Opens the sessions. The inner error is why none opened for as long as `patience`.
    pub fn open(
        access: Access,
        (clients, connections): (usize, usize),
        size: usize,
        patience: Duration,
    ) -> anyhow::Result<Result<Self, String>> {
        let mut fleet = Fleet::new(access, connections).with_context(|| {
            format!("cannot make {connections} connections; ask for fewer, or raise `ulimit -n`")
        })?;
        let (count, mut clients) = (clients, Vec::new());
        let (mut due, mut give_up_at) = (AHashMap::new(), fleet.now() + patience);
        while due.len() < count {
            // A connection makes its handshakes when first used, and thousands at once are slow.
            let allowed = if due.len() < connections { due.len() + OPENING } else { count };
            while clients.len() < count.min(allowed) {
                let number = clients.len() % connections;
                clients.push((number, fleet.state(number).open(Which::New, EXPIRY)?));
            }
            if fleet.now() >= give_up_at {
                let late = clients.iter().find(|client| !due.contains_key(*client));
                return Ok(Err(fleet.state(late.map_or(0, |late| late.0)).stall().to_string()));
            }
            fleet.turn(give_up_at, |now, number, _, event| {
                if let Event::Opened(handle, _) = event {
                    due.insert((number, handle), VecDeque::new());
                    give_up_at = now + patience;
                }
            })?;
        }
        let tally = Tally {
            latencies: Histogram::new(3)?,
            errors: 0,
            elapsed: Duration::ZERO,
            message: vec![b'x'; size],
            start: fleet.now(),
            due,
            unanswered: 0,
            held_back: vec![VecDeque::new(); connections],
        };
        Ok(Ok(Self { fleet, clients, tally }))
    }

    /// Each client sends its next message as soon as the last is answered.
    pub fn closed_loop(mut self, length: Duration, patience: Duration) -> io::Result<Figures> {
        let (tally, end) = (&mut self.tally, self.fleet.now() + length);
        for &(number, handle) in &self.clients {
            tally.held_back[number].push_back((handle, tally.start));
            tally.release(number, self.fleet.state(number));
        }
        while tally.unanswered > 0 && self.fleet.now() < end + patience {
            self.fleet.turn(end + patience, |now, number, state, event| {
                if let Some(handle) = tally.count(now, number, event).filter(|_| now < end) {
                    tally.held_back[number].push_back((handle, now));
                }
                tally.release(number, state);
            })?;
        }
        self.finish(length)
    }

    /// Messages fall due at a steady rate, and their time runs from then, sent or not.
    pub fn open_loop(
        mut self,
        rate: f64,
        length: Duration,
        patience: Duration,
    ) -> io::Result<Figures> {
        let (start, total) = (self.tally.start, (rate * length.as_secs_f64()).ceil() as u64);
        let give_up_at = start + length + patience;
        let _pacer = self.pace(rate)?;
        let mut next = 0;
        while (next < total || self.tally.unanswered > 0) && self.fleet.now() < give_up_at {
            let now = self.fleet.now();
            while next < total {
                let due = start + Duration::from_secs_f64(next as f64 / rate);
                let client = self.clients[(next % self.clients.len() as u64) as usize];
                if due > now || !self.tally.send(client, self.fleet.state(client.0), due) {
                    break;
                }
                next += 1;
            }
            self.fleet.turn(give_up_at, |now, number, _, event| {
                self.tally.count(now, number, event);
            })?;
        }
        self.tally.errors += total - next;
        self.finish(length)
    }

    /// A poll's timeout is in whole milliseconds, which would be counted as the cluster's latency.
    /// The thread ends when the result is dropped.
    fn pace(&self, rate: f64) -> io::Result<mpsc::Sender<()>> {
        let (waker, start) = (self.fleet.waker(), self.fleet.instant(self.tally.start));
        let (running, stopped) = mpsc::channel();
        let until_next = move || {
            let fraction = 1.0 - (start.elapsed().as_secs_f64() * rate).fract();
            FINEST_PACE.max(Duration::from_secs_f64(fraction / rate))
        };
        thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(until_next()) == Err(mpsc::RecvTimeoutError::Timeout)
                && waker.wake().is_ok()
            {}
        })?;
        Ok(running)
    }

    fn finish(mut self, length: Duration) -> io::Result<Figures> {
        let now = self.fleet.now();
        self.clients
            .iter()
            .for_each(|&(number, handle)| self.fleet.state(number).close(now, handle));
        while self.fleet.now() < now + FAREWELL {
            self.fleet.turn(now + FAREWELL, |_, _, _, _| {})?;
        }
        let held_back: usize = self.tally.held_back.iter().map(VecDeque::len).sum();
        let Tally { latencies, errors, unanswered, elapsed, .. } = self.tally;
        let seconds = elapsed.max(length).as_secs_f64();
        Ok(Figures {
            ops: latencies.len(),
            errors: errors + unanswered + held_back as u64,
            ops_per_second: latencies.len() as f64 / seconds,
            p50_us: latencies.value_at_quantile(0.5),
            p99_us: latencies.value_at_quantile(0.99),
            max_us: latencies.max(),
            p999_us: latencies.value_at_quantile(0.999),
            seconds,
        })
    }
}

impl Tally {
    /// False if it must be offered again later.
    fn send(&mut self, client: Client, state: &mut SessionState, due: Duration) -> bool {
        match self.due.get_mut(&client) {
            Some(_) if state.submit(client.1, &self.message).is_err() => return false,
            Some(waiting) => {
                waiting.push_back(due);
                self.unanswered += 1;
            }
            None => self.errors += 1,
        }
        true
    }

    fn release(&mut self, number: usize, state: &mut SessionState) {
        while let Some(&(handle, due)) = self.held_back[number].front() {
            if state.holds(handle) && !self.send((number, handle), state, due) {
                break;
            }
            self.held_back[number].pop_front();
        }
    }

    /// Gives the session, if the event was a commit.
    fn count(&mut self, now: Duration, number: usize, event: Event) -> Option<Handle> {
        match event {
            Event::Committed { session, .. } => {
                let due = self.due.get_mut(&(number, session))?.pop_front()?;
                let latency = now.saturating_sub(due).as_micros() as u64;
                self.errors += u64::from(self.latencies.record(latency).is_err());
                (self.unanswered, self.elapsed) = (self.unanswered - 1, now - self.start);
                Some(session)
            }
            Event::Ended(session, _) => {
                let lost = self.due.remove(&(number, session))?.len() as u64;
                (self.unanswered, self.errors) = (self.unanswered - lost, self.errors + lost);
                None
            }
            Event::Opened(..) => None,
        }
    }
}
