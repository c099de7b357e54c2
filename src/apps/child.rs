//! An application in any language, run as a child process. `docs/applications.md` has the protocol.

use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::time::Duration;

use bytes::Bytes;
use mio::Interest;
use mio::unix::pipe::{Receiver, Sender};
use rustix::process::{Pid, Signal, kill_process_group};

use super::pipe::TimedPipe;
use crate::service::{Application, Failure, Image, Outputs};

/// Its input ends when the node does, even by SIGKILL, and it then kills its whole process group.
const GUARD: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

const LONGEST_HEADER: u64 = 80;

/// The least time allowed for a request that waits for the program to start, or moves a whole state.
const LONG_PATIENCE: Duration = Duration::from_secs(60);

/// All the frames that answer one message. It bounds what a runaway child can make the node hold.
const LONGEST_ANSWER: u64 = 256 << 20;

/// A process that speaks frames of `WORD LENGTH\n` and that many bytes.
pub struct Child {
    input: BufWriter<TimedPipe<Sender>>,
    output: BufReader<TimedPipe<Receiver>>,
    patience: Duration,
    process: process::Child,
    _guard: Guard,
}

/// Leads the process group of the child and all that it starts.
struct Guard(process::Child);

impl Drop for Guard {
    fn drop(&mut self) {
        // Either fails only if the processes have already gone.
        let _ = (kill_process_group(Pid::from_child(&self.0), Signal::KILL), self.0.wait());
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // The rest of a request that it never read must not hold up the end.
        self.input.get_mut().timeout = Duration::ZERO;
        let _ = (self.process.kill(), self.process.wait());
    }
}

impl Child {
    /// Starts `command`, which has failed if it is ever silent on a message for `patience`.
    pub fn spawn(mut command: Command, patience: Duration) -> io::Result<Self> {
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let guard = Guard(guard.process_group(0).spawn()?);
        // Pipes, because a socket cannot be opened as /dev/stdin.
        let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
        command.stdin(stdin).stdout(stdout);
        let (input, output) =
            (Sender::from(OwnedFd::from(input)), Receiver::from(OwnedFd::from(output)));
        input.set_nonblocking(true).and(output.set_nonblocking(true))?;
        let input = TimedPipe::new(input, Interest::WRITABLE)?;
        let output = TimedPipe::new(output, Interest::READABLE)?;
        command.env_remove("NOTIFY_SOCKET");
        let process = command.process_group(guard.0.id() as i32).spawn()?;
        let (input, output) = (BufWriter::new(input), BufReader::new(output));
        Ok(Self { input, output, patience, process, _guard: guard })
    }

    fn ask(
        &mut self,
        word: &str,
        bytes: &[u8],
        outputs: Option<&mut Outputs>,
    ) -> Result<Vec<u8>, Failure> {
        let patience =
            if outputs.is_some() { self.patience } else { self.patience.max(LONG_PATIENCE) };
        let answer = self.send(word, bytes, patience).and_then(|()| self.receive(outputs));
        answer.map_err(|error| {
            let what = match error.kind() {
                ErrorKind::TimedOut => {
                    format!("was silent for {patience:?}")
                }
                ErrorKind::Other => error.to_string(),
                _ => match self.process.try_wait() {
                    Ok(Some(status)) => format!("ended ({status})"),
                    _ => "ended".into(),
                },
            };
            format!("asked to {word}, the child process {what}").into()
        })
    }

    fn send(&mut self, word: &str, bytes: &[u8], patience: Duration) -> io::Result<()> {
        (self.input.get_mut().timeout, self.output.get_mut().timeout) = (patience, patience);
        writeln!(self.input, "{word} {}", bytes.len())?;
        self.input.write_all(bytes)?;
        self.input.flush()
    }

    fn receive(&mut self, mut outputs: Option<&mut Outputs>) -> io::Result<Vec<u8>> {
        let most = if outputs.is_some() { LONGEST_ANSWER } else { u64::MAX };
        let mut answer = (&mut self.output).take(most);
        loop {
            let frame = read_frame(&mut answer).map_err(|error| match answer.limit() {
                0 => io::Error::other("wrote more than 256 MiB for one message"),
                _ => error,
            });
            match (frame?, &mut outputs) {
                ((Word::Ok, bytes), _) => return Ok(bytes),
                ((Word::Output, bytes), Some(outputs)) => outputs.push(bytes),
                ((Word::Output, _), None) => return Err(io::Error::other("wrote an output")),
                ((Word::Error, why), _) => {
                    return Err(io::Error::other(format!(
                        "said: {}",
                        String::from_utf8_lossy(&why)
                    )));
                }
            }
        }
    }
}

enum Word {
    Output,
    Ok,
    Error,
}

fn read_frame(from: &mut impl BufRead) -> io::Result<(Word, Vec<u8>)> {
    let mut header = Vec::new();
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
    let mut bytes = Vec::new();
    if (from.take(length).read_to_end(&mut bytes)? as u64) < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok((word, bytes))
}

fn read_header(line: &[u8]) -> Option<(Word, u64)> {
    let (word, length) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
    let word = match word {
        "output" => Word::Output,
        "ok" => Word::Ok,
        "error" => Word::Error,
        _ => return None,
    };
    Some((word, length.parse().ok()?))
}

impl Application for Child {
    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        self.ask("apply", message, Some(outputs)).map(Bytes::from)
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        self.ask("snapshot", &[], None).map(Image::from)
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        self.ask("restore", image, None).map(drop)
    }

    fn configure(&mut self, settings: &str) -> Result<(), Failure> {
        self.ask("configure", settings.as_bytes(), None).map(drop)
    }
}
