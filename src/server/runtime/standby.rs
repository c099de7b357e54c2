//! Lets the event loop's thread do a lone write's flush itself, and yet never hang with the disk.
//!
//! The loop has a thread of its own. The caller's stands by, and takes the turns for as long as such
//! a flush is overdue.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, panic, thread};

use super::Server;
use super::threads::lock;
use crate::server::Error;

/// A flush is overdue once two looks this far apart have found it.
const LOOK_EVERY: Duration = Duration::from_millis(4);

struct Shared {
    server: Mutex<Option<Server>>,
    /// Counts the starts and the ends of flushes, so it is odd during one.
    flushes: AtomicU64,
    /// The standby sleeps until it is told of a flush, so that an idle node costs nothing.
    is_asleep: AtomicBool,
}

/// Takes turns until the node may stop or must, and gives it back.
pub(super) fn serve(server: Server) -> io::Result<(Server, Result<(), Error>)> {
    let (flushes, is_asleep) = Default::default();
    let shared = Arc::new(Shared { server: Mutex::new(Some(server)), flushes, is_asleep });
    let (alarm, alarms) = mpsc::sync_channel(1);
    let theirs = shared.clone();
    let runner = thread::Builder::new().name("events".into()).stack_size(8 << 20);
    let runner = runner.spawn(move || run(&theirs, &alarm))?;
    let mut seen = 0;
    let outcome = loop {
        let mut has_ended = alarms.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Disconnected);
        let is_same = std::mem::replace(&mut seen, shared.flushes.load(SeqCst)) == seen;
        if is_same && seen % 2 == 0 {
            shared.is_asleep.store(true, SeqCst);
            has_ended |= shared.flushes.load(SeqCst) == seen && alarms.recv().is_err();
        } else if is_same && let Some(ended) = relieve(&shared, seen) {
            return Ok(ended);
        }
        if has_ended {
            break runner.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        }
    };
    Ok((lock(&shared.server).take().expect("only this thread takes it"), outcome))
}

fn run(shared: &Shared, alarm: &SyncSender<()>) -> Result<(), Error> {
    let mut held = lock(&shared.server);
    let stopper = held.as_ref().map(Server::stopper);
    while let Some(server) = held.as_mut()
        && server.turn()?
    {
        let Some(flush) = server.threads().take_kept() else {
            server.wait()?;
            continue;
        };
        flush.run(|| {
            drop(held);
            shared.flushes.fetch_add(1, SeqCst);
            if shared.is_asleep.swap(false, SeqCst) {
                // If it is full, the standby wakes anyway.
                let _ = alarm.try_send(());
            }
        });
        shared.flushes.fetch_add(1, SeqCst);
        held = shared.server.try_lock().unwrap_or_else(|_| {
            stopper.iter().for_each(|it| it.wake());
            lock(&shared.server)
        });
    }
    Ok(())
}

/// Takes turns until that flush ends, unless the node stops first.
fn relieve(shared: &Shared, flush: u64) -> Option<(Server, Result<(), Error>)> {
    let mut held = shared.server.try_lock().ok()?;
    let server = held.as_mut()?;
    let mut goes_on = || {
        while shared.flushes.load(SeqCst) == flush {
            server.threads().send_kept();
            server.wait()?;
            if !server.turn()? {
                return Ok(false);
            }
        }
        server.threads().send_kept();
        Ok(true)
    };
    match goes_on() {
        Ok(true) => None,
        ended => Some((held.take()?, ended.map(drop))),
    }
}
