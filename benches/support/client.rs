//! Loads a cluster through the public client alone, as a user's program would.
//!
//! `PROGRAM client FOLDER IN_FLIGHT CONNECTIONS SIZE SECONDS [RATE]`
//!
//! It is compiled against the released library too, so it uses only what both have.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use diarchy::client::{Client, Session, Ticket};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The most that one session may have unanswered.
const WINDOW: usize = 4096;

/// Whether this process was started to be the client.
pub fn is_called() -> bool {
    env::args().nth(1).is_some_and(|word| word == "client")
}

pub fn main() -> Result<()> {
    let words: Vec<_> = env::args().skip(2).collect();
    let ([folder, in_flight, connections, size, seconds], rate) =
        words.split_first_chunk().ok_or("some arguments are missing")?;
    let (in_flight, connections): (usize, usize) = (in_flight.parse()?, connections.parse()?);
    let mut sessions = Vec::new();
    for _ in 0..connections {
        let client = Client::connect(folder)?;
        for _ in 0..in_flight.div_ceil(connections).div_ceil(WINDOW) {
            sessions.push(client.session()?);
        }
    }
    // It is a deposit to `accounts.py`, and any bytes to `log`.
    let mut message = b"alice 1".to_vec();
    message.resize(size.parse()?, b' ');
    let (start, length) = (Instant::now(), Duration::from_secs_f64(seconds.parse()?));
    let load = Load { sessions: &sessions, message: &message, start, length };
    let mut latencies = match rate.first() {
        Some(rate) => load.open_loop(rate.parse()?)?,
        None => load.closed_loop(in_flight)?,
    };
    let (ops, elapsed) = (latencies.len(), start.elapsed().as_secs_f64());
    let [p50, p99] = [50, 99].map(|percent| *latencies.select_nth_unstable(ops * percent / 100).1);
    let rate = ops as f64 / elapsed;
    println!(r#"{{"ops": {ops}, "ops_per_second": {rate}, "p50_us": {p50}, "p99_us": {p99}}}"#);
    Ok(())
}

struct Load<'a> {
    sessions: &'a [Session],
    message: &'a [u8],
    start: Instant,
    length: Duration,
}

/// Each loop gives every message's latency, in microseconds.
impl Load<'_> {
    /// Waits for the oldest message, and then sends another in its session.
    fn closed_loop(&self, in_flight: usize) -> Result<Vec<u32>> {
        let (mut waiting, mut latencies) = (VecDeque::new(), Vec::new());
        for session in self.sessions.iter().cycle().take(in_flight) {
            waiting.push_back((session, Instant::now(), session.submit(self.message)?));
        }
        while let Some((session, sent, ticket)) = waiting.pop_front() {
            let now = answered(ticket)?;
            latencies.push((now - sent).as_micros() as u32);
            if now - self.start < self.length {
                waiting.push_back((session, now, session.submit(self.message)?));
            }
        }
        Ok(latencies)
    }

    /// Messages fall due at a steady rate, and their time runs from then, sent or not.
    fn open_loop(&self, rate: f64) -> Result<Vec<u32>> {
        let (sent, waiting) = mpsc::sync_channel::<(Instant, Ticket)>(WINDOW * self.sessions.len());
        let timer = thread::spawn(move || {
            let each = waiting.into_iter();
            each.map(|(due, ticket)| Ok((answered(ticket)? - due).as_micros() as u32)).collect()
        });
        let numbers = 0..(rate * self.length.as_secs_f64()).ceil() as u64;
        for (number, session) in numbers.zip(self.sessions.iter().cycle()) {
            let due = self.start + Duration::from_secs_f64(number as f64 / rate);
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if sent.send((due, session.submit(self.message)?)).is_err() {
                break;
            }
        }
        drop(sent);
        timer.join().map_err(|_| "the timer has crashed")?
    }
}

fn answered(mut ticket: Ticket) -> Result<Instant> {
    match ticket.wait()?.bytes {
        reply if reply.starts_with(b"rejected") => Err(reply.escape_ascii().to_string().into()),
        _ => Ok(Instant::now()),
    }
}
