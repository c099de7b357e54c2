//! An application in any language, run as a child process. `docs/applications.md` has the protocol.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::time::Duration;

use bytes::Bytes;
use mio::Interest;
use mio::unix::pipe::{Receiver, Sender};
use rustix::process::{Pid, Signal, kill_process_group};

use super::pipe::TimedPipe;
use crate::protocol::{Index, Time};
use crate::service::{Application, Failure, Image, Outputs, Upcoming};

/// Its input ends when the node does, even by SIGKILL, and it then kills its whole process group.
const GUARD: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// What a pipe holds.
const PIPE: usize = 64 << 10;

/// With this many answers to come, it sleeps for a moment rather than be woken for each.
const WORTH_A_NAP: usize = 32;

const LONGEST_HEADER: u64 = 80;

/// The least time allowed for a request that waits for the program to start, or moves a whole state.
const LONG_PATIENCE: Duration = Duration::from_secs(60);

/// All the frames that answer one message. It bounds what a runaway child can make the node hold.
const LONGEST_ANSWER: u64 = 256 << 20;

const NOT_OPTED_IN: &str =
    "wrote a topic or a timer, for which its `ok` to `configure` must have the body `context`";

const NO_QUERIES: &str =
    "the program gets queries only if its `ok` to `configure` has the body `context`";

/// A process that speaks frames of `WORD LENGTH\n` and that many bytes.
pub struct Child {
    command: Command,
    patience: Duration,
    /// None once it has failed.
    running: Option<Running>,
    /// Messages up to here go one at a time. A program that failed may have kept back its answers
    /// to earlier ones, and an operator must be told the right one.
    singly_through: Index,
}

struct Running {
    input: TimedPipe<Sender>,
    /// The latest requests, and how many of their bytes the pipe has taken.
    requests: Vec<u8>,
    written: usize,
    /// The messages sent ahead and not yet answered, each with where it ends in `requests`.
    ahead: VecDeque<(Index, usize)>,
    output: BufReader<TimedPipe<Receiver>>,
    /// It answered `configure` with `context`, and so speaks the frames that 0.1.0 lacks.
    has_context: bool,
    process: process::Child,
    _guard: Guard,
}

/// A request's word, and the `length` bytes of its body.
struct Request<'a> {
    word: &'a str,
    length: u64,
    body: &'a mut dyn Read,
}

#[derive(serde::Serialize)]
struct Context<'a> {
    index: u64,
    time_us: u64,
    sender: Option<&'a str>,
}

/// Leads the process group of the child and all that it starts.
struct Guard(process::Child);

impl Drop for Guard {
    fn drop(&mut self) {
        // Either fails only if the processes have already gone.
        let _ = (kill_process_group(Pid::from_child(&self.0), Signal::KILL), self.0.wait());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

impl Child {
    /// Starts `command`, which has failed if it is ever silent on a message for `patience`.
    pub fn spawn(mut command: Command, patience: Duration) -> io::Result<Self> {
        let running = Some(Running::spawn(&mut command)?);
        Ok(Self { command, patience, running, singly_through: Index::ZERO })
    }

    /// The body of its `ok` goes to `answer`.
    fn ask(
        &mut self,
        request: Request,
        outputs: Option<&mut Outputs>,
        answer: &mut dyn Write,
    ) -> Result<(), Failure> {
        let patience =
            if outputs.is_some() { self.patience } else { self.patience.max(LONG_PATIENCE) };
        let (word, running) = (request.word, self.running.as_mut().ok_or("it is not running")?);
        let outcome = running.send(request, outputs.as_deref(), patience);
        let outcome = outcome.and_then(|()| running.receive(outputs, answer));
        outcome.map_err(|error| self.give_up(word, patience, &error))
    }

    fn give_up(&mut self, word: &str, patience: Duration, error: &io::Error) -> Failure {
        let mut running = self.running.take().expect("it was asked");
        running.ahead.back().into_iter().for_each(|&(last, _)| self.singly_through = last);
        let what = match error.kind() {
            ErrorKind::TimedOut => format!("was silent for {patience:?}"),
            ErrorKind::Other => error.to_string(),
            _ => match running.process.try_wait() {
                Ok(Some(status)) => format!("ended ({status})"),
                _ => "ended".into(),
            },
        };
        format!("asked to {word}, the child process {what}").into()
    }

    fn call(
        &mut self,
        word: &str,
        mut body: &[u8],
        outputs: Option<&mut Outputs>,
    ) -> Result<Vec<u8>, Failure> {
        let (length, mut answer) = (body.len() as u64, Vec::new());
        self.ask(Request { word, length, body: &mut body }, outputs, &mut answer).map(|()| answer)
    }
}

impl Running {
    fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let guard = Guard(guard.process_group(0).spawn()?);
        // Pipes, because a socket cannot be opened as /dev/stdin.
        let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
        let (input, output) =
            (Sender::from(OwnedFd::from(input)), Receiver::from(OwnedFd::from(output)));
        input.set_nonblocking(true).and(output.set_nonblocking(true))?;
        let input = TimedPipe::new(input, Interest::WRITABLE)?;
        let output = TimedPipe::new(output, Interest::READABLE)?;
        command.stdin(stdin).stdout(stdout).env_remove("NOTIFY_SOCKET");
        let process = command.process_group(guard.0.id() as i32).spawn();
        // While `command` holds the child's ends, the pipes would not close when it ends.
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let (requests, written, ahead) = Default::default();
        let output = BufReader::with_capacity(PIPE, output);
        Ok(Self {
            input,
            requests,
            written,
            ahead,
            output,
            has_context: false,
            process: process?,
            _guard: guard,
        })
    }

    fn send(
        &mut self,
        request: Request,
        context: Option<&Outputs>,
        patience: Duration,
    ) -> io::Result<()> {
        (self.input.timeout, self.output.get_mut().timeout) = (patience, patience);
        let has_context = self.has_context;
        let context = context.map(|it| Context {
            index: it.index().0,
            time_us: if has_context { it.time().0 } else { 0 },
            sender: it.sender(),
        });
        self.output.get_mut().may_nap = self.ahead.len() >= WORTH_A_NAP;
        if let Some((index, end)) = self.ahead.pop_front() {
            assert_eq!(context.map(|it| it.index), Some(index.0), "it was sent another message");
            return self.write_through(end);
        }
        self.begin(context, request.word, request.length)?;
        request.body.take(PIPE as u64).read_to_end(&mut self.requests)?;
        self.write_through(self.requests.len())?;
        if request.length > PIPE as u64 {
            io::copy(&mut BufReader::with_capacity(PIPE, request.body), &mut self.input)?;
        }
        Ok(())
    }

    /// Adds to `requests` all of one but its body.
    fn begin(&mut self, context: Option<Context>, word: &str, length: u64) -> io::Result<()> {
        if self.ahead.is_empty() {
            self.requests.clear();
            self.written = 0;
        }
        if let Some(context) = context.filter(|_| self.has_context) {
            let context = serde_json::to_string(&context)?;
            write!(self.requests, "context {}\n{context}", context.len())?;
        }
        writeln!(self.requests, "{word} {length}")
    }

    /// It waits for room for no later request, since the program may be waiting to be read.
    fn write_through(&mut self, end: usize) -> io::Result<()> {
        while self.written < end {
            self.written += self.input.write(&self.requests[self.written..])?;
        }
        Ok(())
    }

    /// Its `ok`, or else its `error`, which for a query is no failure.
    fn query(&mut self, mut body: &[u8], patience: Duration) -> io::Result<Result<Bytes, Failure>> {
        let (length, mut ok, mut why) = (body.len() as u64, Vec::new(), Vec::new());
        self.send(Request { word: "query", length, body: &mut body }, None, patience)?;
        match read_frame(&mut (&mut self.output).take(LONGEST_ANSWER), &mut ok, &mut why)? {
            Word::Ok => Ok(Ok(ok.into())),
            Word::Error => Ok(Err(String::from_utf8_lossy(&why).into())),
            _ => Err(io::Error::other("wrote an output, a topic or a timer")),
        }
    }

    fn receive(&mut self, mut outputs: Option<&mut Outputs>, ok: &mut dyn Write) -> io::Result<()> {
        let most = if outputs.is_some() { LONGEST_ANSWER } else { u64::MAX };
        let mut answer = (&mut self.output).take(most);
        let mut bytes = Vec::new();
        loop {
            bytes.clear();
            let word =
                read_frame(&mut answer, ok, &mut bytes).map_err(|error| match answer.limit() {
                    0 => io::Error::other("wrote more than 256 MiB for one message"),
                    _ => error,
                });
            match (word?, &mut outputs) {
                (Word::Ok, _) => return Ok(()),
                (Word::Error, _) => {
                    let why = String::from_utf8_lossy(&bytes);
                    return Err(io::Error::other(format!("said: {why}")));
                }
                (_, None) => return Err(io::Error::other("wrote an output, a topic or a timer")),
                (Word::Output, Some(outputs)) => outputs.push(&bytes),
                _ if !self.has_context => return Err(io::Error::other(NOT_OPTED_IN)),
                (Word::Topic, Some(outputs)) => outputs.set_topic(&bytes),
                (Word::Cancel, Some(outputs)) => outputs.cancel_timer(&bytes),
                (Word::Timer, Some(outputs)) => {
                    let (id, time) = read_timer(&bytes)?;
                    outputs.set_timer(id, time);
                }
            }
        }
    }
}

enum Word {
    Output,
    Topic,
    Timer,
    Cancel,
    Ok,
    Error,
}

/// The body of an `ok` goes to `ok`, since it may be a whole state.
fn read_frame(
    from: &mut impl BufRead,
    ok: &mut dyn Write,
    other: &mut Vec<u8>,
) -> io::Result<Word> {
    let mut header = Vec::with_capacity(LONGEST_HEADER as usize);
    if from.take(LONGEST_HEADER).read_until(b'\n', &mut header)? == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let (word, length) = read_header(&header).ok_or_else(|| {
        io::Error::other(format!(
            "wrote \"{}\" where `ok`, `output` or `error` and a length were due; it must log to \
             standard error, and count lengths in bytes",
            header.escape_ascii()
        ))
    })?;
    let (mut body, to) = (from.take(length), if let Word::Ok = word { ok } else { other });
    while body.limit() > 0 {
        let part = body.fill_buf()?;
        if part.is_empty() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let length = to.write(part)?;
        body.consume(length);
    }
    Ok(word)
}

fn read_header(line: &[u8]) -> Option<(Word, u64)> {
    let (word, length) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
    let word = match word {
        "output" => Word::Output,
        "topic" => Word::Topic,
        "timer" => Word::Timer,
        "cancel" => Word::Cancel,
        "ok" => Word::Ok,
        "error" => Word::Error,
        _ => return None,
    };
    Some((word, length.parse().ok()?))
}

/// A time may come from a message, so one that is out of range must not stop the cluster.
fn read_timer(body: &[u8]) -> io::Result<(&[u8], Time)> {
    let parse = || {
        let space = body.iter().rposition(|&byte| byte == b' ')?;
        let time = str::from_utf8(&body[space + 1..]).ok()?;
        let digits = time.strip_prefix('-').unwrap_or(time);
        let is_whole = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        let time = if digits == time { time.parse().map_or(Time::MAX, Time) } else { Time::ZERO };
        is_whole.then_some((&body[..space], time))
    };
    parse().ok_or_else(|| {
        let body = body[..body.len().min(200)].escape_ascii();
        io::Error::other(format!(
            "wrote the timer \"{body}\", where an id, a space and a whole number of microseconds \
             were due"
        ))
    })
}

impl Application for Child {
    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        self.call("apply", message, Some(outputs)).map(Bytes::from)
    }

    fn fire(&mut self, id: &str, outputs: &mut Outputs) -> Result<(), Failure> {
        if self.running.as_ref().is_some_and(|it| !it.has_context) {
            let why = "is due, but its `ok` to `configure` no longer has the body `context`";
            return Err(format!("the child process's timer {id:?} {why}").into());
        }
        self.call("fire", id.as_bytes(), Some(outputs)).map(drop)
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        self.call("snapshot", &[], None).map(Image::from)
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        self.call("restore", image, None).map(drop)
    }

    fn configure(&mut self, settings: &str) -> Result<(), Failure> {
        let answer = self.call("configure", settings.as_bytes(), None)?;
        self.running.iter_mut().for_each(|it| it.has_context = answer == b"context");
        Ok(())
    }

    fn snapshot_to(&mut self, image: &mut dyn Write) -> Result<Image, Failure> {
        self.ask(Request { word: "snapshot", length: 0, body: &mut io::empty() }, None, image)?;
        Ok(Vec::new().into())
    }

    fn restore_from(&mut self, body: &mut dyn Read, length: u64) -> Result<(), Failure> {
        self.ask(Request { word: "restore", length, body }, None, &mut io::sink())
    }

    fn query_process(&mut self, query: &[u8]) -> Result<Result<Bytes, Failure>, Failure> {
        let running = self.running.as_mut().ok_or("it is not running")?;
        if !running.has_context {
            return Ok(Err(NO_QUERIES.into()));
        }
        let outcome = running.query(query, self.patience);
        outcome.map_err(|error| self.give_up("query", self.patience, &error))
    }

    fn send_ahead(&mut self, Upcoming { index, time, sender, message }: Upcoming) -> bool {
        let Some(running) = self.running.as_mut().filter(|_| index > self.singly_through) else {
            return false;
        };
        let queued = if running.ahead.is_empty() { 0 } else { running.requests.len() };
        let context = Context { index: index.0, time_us: time.0, sender };
        let is_sent = queued + message.len() < PIPE
            && running.begin(Some(context), "apply", message.len() as u64).is_ok();
        if is_sent {
            running.requests.extend_from_slice(message);
            running.ahead.push_back((index, running.requests.len()));
        }
        is_sent
    }

    fn is_process(&self) -> bool {
        true
    }

    fn respawn(&mut self) -> Result<(), Failure> {
        self.running = None;
        let running = Running::spawn(&mut self.command);
        let program = self.command.get_program().display();
        self.running = Some(running.map_err(|error| format!("cannot run {program}: {error}"))?);
        Ok(())
    }
}
