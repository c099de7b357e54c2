//! Other processes: running them, waiting for them, and what they use.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

/// Killed when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Process {
    /// The most that it has had resident, in MB.
    pub fn peak_memory(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        Ok(first_number(peak.unwrap_or_default())? * 1024.0 / 1e6)
    }

    /// The processor time of the threads that it has now.
    pub fn seconds_used(&self) -> Result<f64> {
        let mut nanoseconds = 0.0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.0.id()))? {
            nanoseconds += first_number(&fs::read_to_string(thread?.path().join("schedstat"))?)?;
        }
        Ok(nanoseconds / 1e9)
    }
}

fn first_number(text: &str) -> Result<f64> {
    Ok(text.split_whitespace().next().unwrap_or_default().parse()?)
}

/// A running command that is written to and read from by lines.
pub struct Pipe {
    process: Process,
    lines: BufReader<ChildStdout>,
}

impl Pipe {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let mut process = Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let lines = BufReader::new(process.0.stdout.take().context("no output")?);
        Ok(Self { process, lines })
    }

    pub fn write(&mut self, line: &[u8]) -> Result<()> {
        let input = self.process.0.stdin.as_mut().context("no input")?;
        Ok(input.write_all(&[line, b"\n"].concat())?)
    }

    pub fn read(&mut self) -> Result<()> {
        ensure!(self.lines.skip_until(b'\n')? > 0, "the command has ended");
        Ok(())
    }

    /// Writes a line, and waits for one.
    pub fn exchange(&mut self, line: &[u8]) -> Result<()> {
        self.write(line)?;
        self.read()
    }
}

/// Tries until it succeeds, for up to a minute.
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match attempt() {
            Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(10)),
            outcome => return outcome,
        }
    }
}

/// The command's standard output, if it succeeds.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

/// How many lines the command prints, if it succeeds.
pub fn count_lines(command: &mut Command) -> Result<usize> {
    let mut process = Process(command.stdout(Stdio::piped()).spawn()?);
    let mut printed =
        BufReader::with_capacity(1 << 16, process.0.stdout.take().context("no output")?);
    let mut count = 0;
    while printed.skip_until(b'\n')? > 0 {
        count += 1;
    }
    ensure!(process.0.wait()?.success(), "{:?} failed", command.get_program());
    Ok(count)
}
