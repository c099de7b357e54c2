//! Standard error. A node or a controller must go on even if nobody reads it.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use std::{panic, thread};

/// Beyond this many unwritten bytes, lines are dropped.
const BACKLOG: usize = 1 << 20;

/// A child's longer line is passed on in pieces.
const LONGEST_LINE: u64 = 64 << 10;

/// How long a process that is ending waits for its last lines to be written.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// How soon to try again if another process has made standard error non-blocking, and it is full.
const RETRY: Duration = Duration::from_millis(20);

/// The target of this process's own lines.
const OWN: &str = "diarchy";

static QUEUE: OnceLock<Queue> = OnceLock::new();
static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lines: Vec<u8>,
    is_writing: bool,
    /// Those that came after `lines` had filled.
    dropped: u64,
    /// Children's pipes that have yet to end.
    pipes: usize,
}

/// From now on a thread does the writing, so no write to [`Stderr`] waits, and no panic does.
pub fn never_block() -> io::Result<()> {
    let out = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let queue = QUEUE.get_or_init(Queue::default);
    thread::Builder::new().name("stderr".into()).spawn(move || queue.write_to(out))?;
    panic::set_hook(Box::new(|panic| {
        let text = format!("{panic}\n{}\n", std::backtrace::Backtrace::capture());
        queue.push(&in_form("ERROR", OWN, text.as_bytes()));
        finish();
    }));
    Ok(())
}

/// From now on, lines that do not come through `tracing` are JSON objects too.
pub fn write_json() {
    IS_JSON.store(true, Ordering::Relaxed);
}

/// `line` ends with its line feed, if it has one.
fn in_form<'a>(level: &str, target: &str, line: &'a [u8]) -> Cow<'a, [u8]> {
    if !IS_JSON.load(Ordering::Relaxed) {
        return line.into();
    }
    let object = serde_json::json!({
        "timestamp": format!("{:.6}", jiff::Timestamp::now()),
        "level": level,
        "message": String::from_utf8_lossy(line).trim_end(),
        "target": target,
    });
    format!("{object}\n").into_bytes().into()
}

/// Call it before the process ends.
pub fn finish() {
    if let Some(queue) = QUEUE.get() {
        let is_busy = |state: &mut State| state.has_news() || state.is_writing || state.pipes > 0;
        drop(queue.changed.wait_timeout_while(queue.lock(), LAST_WORDS, is_busy));
    }
}

/// How many lines have been dropped since standard error stopped taking them.
pub fn dropped() -> u64 {
    QUEUE.get().map_or(0, |queue| queue.lock().dropped)
}

/// A standard error for a child process, which blocks only if this process's own does.
pub fn for_child() -> io::Result<Stdio> {
    let Some(queue) = QUEUE.get() else { return Ok(Stdio::inherit()) };
    let (reader, writer) = io::pipe()?;
    let mut state = queue.lock();
    thread::Builder::new().name("child-stderr".into()).spawn(move || {
        let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
        while matches!((&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line), Ok(1..)) {
            queue.push(&in_form("INFO", "application", &line));
            line.clear();
        }
        queue.lock().pipes -= 1;
        queue.changed.notify_all();
    })?;
    state.pipes += 1;
    Ok(writer.into())
}

/// A line on standard error. If that is closed there is nobody to tell.
pub fn note(text: impl Display) {
    let line = format!("{text}\n");
    let level = match line.split_once(':') {
        Some(("error", _)) => "ERROR",
        Some(("warning", _)) => "WARN",
        _ => "INFO",
    };
    let _ = Stderr.write_all(&in_form(level, OWN, line.as_bytes()));
}

/// Each write must be a whole line, since it is kept or dropped as one.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        match QUEUE.get() {
            Some(queue) => queue.push(line),
            None => io::stderr().write_all(line)?,
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn push(&self, line: &[u8]) {
        let mut state = self.lock();
        if state.lines.len() >= BACKLOG {
            state.dropped += 1;
        } else {
            state.lines.extend_from_slice(line);
        }
        self.changed.notify_all();
    }

    fn write_to(&self, mut out: File) {
        loop {
            let lines = self.take_lines();
            let mut rest = &lines[..];
            while !rest.is_empty() {
                match out.write(rest).map_err(|error| error.kind()) {
                    Ok(written @ 1..) => rest = &rest[written..],
                    Err(io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                        thread::sleep(RETRY)
                    }
                    // It is closed, or its disk is full, so there is nobody to tell.
                    _ => break,
                }
            }
            self.lock().is_writing = false;
            self.changed.notify_all();
        }
    }

    fn take_lines(&self) -> Vec<u8> {
        let waited = self.changed.wait_while(self.lock(), |state| !state.has_news());
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_writing = true;
        let mut lines = std::mem::take(&mut state.lines);
        if let count @ 1.. = std::mem::take(&mut state.dropped) {
            let line = format!("{count} lines were dropped here, as standard error was full\n");
            lines.extend_from_slice(&in_form("WARN", OWN, line.as_bytes()));
        }
        lines
    }
}

impl State {
    fn has_news(&self) -> bool {
        !self.lines.is_empty() || self.dropped > 0
    }
}
