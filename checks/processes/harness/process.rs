//! One run of the binary, which never outlives its test.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::thread;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};
use tempfile::NamedTempFile;

use super::eventually;

pub fn diarchy(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_diarchy"));
    command.args(arguments);
    command
}

/// Its output goes to files, so it never waits for the test to read.
pub struct Process {
    pub child: Child,
    title: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Finished {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Process {
    pub fn spawn(command: Command) -> Self {
        Self::spawn_to(command, None)
    }

    /// With `stdout`, the output goes there and is not kept.
    pub fn spawn_to(mut command: Command, stdout: Option<Stdio>) -> Self {
        let files = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(stdout.unwrap_or_else(|| files[0].reopen().unwrap().into()));
        command.stderr(files[1].reopen().unwrap()).stdin(Stdio::piped());
        let [stdout, stderr] = files;
        Self { child: command.spawn().unwrap(), title: format!("{command:?}"), stdout, stderr }
    }

    /// A process that stops reading is left to say why by how it ends.
    pub fn write(&mut self, input: impl AsRef<[u8]>) -> &mut Self {
        let _ = self.child.stdin.as_ref().expect("its input is open").write_all(input.as_ref());
        self
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stdout(&self) -> Vec<u8> {
        fs::read(&self.stdout).unwrap()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn await_lines(&self, count: usize) {
        let lines = || self.stdout().iter().filter(|&&byte| byte == b'\n').count();
        eventually(&format!("{count} lines are printed"), || (lines() >= count).then_some(()));
    }

    /// Waits for it to end by itself, with its input still open.
    #[track_caller]
    pub fn await_end(&mut self) -> Finished {
        let status = eventually(&format!("{} ends", self.title), || self.child.try_wait().unwrap());
        Finished { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Ends its input, and waits for it to end.
    #[track_caller]
    pub fn finish(&mut self) -> Finished {
        self.child.stdin = None;
        self.await_end()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if thread::panicking() {
            eprintln!("---- {}\n{}", self.title, self.stderr());
        }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let start: String = self.text().chars().take(2000).collect();
        assert_eq!(self.code, Some(code), "\n{start}\n{}", self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let said = self.text() + &self.stderr;
        assert!(said.contains(words), "{words:?} is not in:\n{said}");
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// What comes before the first tab of each line.
    pub fn labels(&self) -> Vec<String> {
        self.text().lines().map(|line| line.split_once('\t').unwrap().0.to_owned()).collect()
    }

    /// The lines without their labels.
    pub fn bodies(&self) -> Vec<u8> {
        let lines = self.stdout.split_inclusive(|&byte| byte == b'\n');
        lines
            .flat_map(|line| line.splitn(2, |&byte| byte == b'\t').nth(1).unwrap())
            .copied()
            .collect()
    }
}

/// A pseudo-terminal: the end that shows what is written, and the end to write to.
pub fn terminal() -> (File, File) {
    let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&screen).and_then(|()| pty::unlockpt(&screen)).unwrap();
    let path = pty::ptsname(&screen, Vec::new()).unwrap();
    let terminal = rustix::fs::open(path, OFlags::RDWR | OFlags::NOCTTY, Mode::empty()).unwrap();
    (screen.into(), terminal.into())
}
