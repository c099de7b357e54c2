//! The processes of one cluster, and where they run.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use tempfile::TempDir;

use crate::network::Sites;

/// Under the target folder, because /tmp is often in memory, where a flush costs nothing.
pub const DISK: &str = env!("CARGO_TARGET_TMPDIR");

/// Which site each node is in. The first node is to lead.
pub struct Layout {
    pub network: Sites,
    /// The folder under which the nodes keep their data.
    pub storage: &'static str,
    sites: Vec<usize>,
    next_port: AtomicU16,
}

impl Layout {
    /// Even one site gets a private network, so that no port can be in use.
    pub fn new(sites: &[usize], delay: Duration) -> Result<Self> {
        let count = sites.iter().max().map_or(1, |last| last + 1);
        let network = Sites::new(count, 1, delay).context("cannot make private networks")?;
        network.site(0).join()?;
        Ok(Self { network, storage: DISK, sites: sites.into(), next_port: AtomicU16::new(7000) })
    }

    pub fn one_site(nodes: usize) -> Result<Self> {
        Self::new(&vec![0; nodes], Duration::ZERO)
    }

    pub fn in_memory(self) -> Self {
        Self { storage: "/dev/shm", ..self }
    }

    pub fn nodes(&self) -> std::ops::Range<usize> {
        0..self.sites.len()
    }

    pub fn site(&self, node: usize) -> usize {
        self.sites[node]
    }

    pub fn host(&self, node: usize) -> Ipv4Addr {
        Sites::address(self.site(node), 0)
    }

    /// A new `HOST:PORT` for each node.
    pub fn addresses(&self) -> Vec<String> {
        let port = || self.next_port.fetch_add(1, Ordering::Relaxed);
        self.nodes().map(|node| format!("{}:{}", self.host(node), port())).collect()
    }

    pub fn spawn(&self, site: usize, command: &mut Command) -> Result<Process> {
        let child = self.network.site(site).within(|| command.spawn())?;
        Ok(Process(child.with_context(|| format!("cannot run {:?}", command.get_program()))?))
    }
}

/// Killed when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Servers {
    processes: Vec<Process>,
    folder: TempDir,
}

impl Servers {
    pub fn new(layout: &Layout) -> Result<Self> {
        Ok(Self { processes: Vec::new(), folder: TempDir::new_in(layout.storage)? })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Starts `node`, in place of any earlier process of it.
    pub fn start(&mut self, layout: &Layout, node: usize, command: &mut Command) -> Result<()> {
        if node < self.processes.len() {
            self.processes.remove(node);
        }
        let log = File::create(self.folder().join(format!("{node}.txt")))?;
        let process = layout.spawn(layout.site(node), command.stdout(log.try_clone()?).stderr(log));
        self.processes.insert(node, process?);
        Ok(())
    }

    pub fn signal(&self, node: usize, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.processes[node].0), signal)?)
    }

    /// The most that any node has had resident, in MB.
    pub fn peak_memory(&self) -> Result<f64> {
        self.most(|process| {
            let status = fs::read_to_string(process.join("status"))?;
            let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
            Ok(first_number(peak.unwrap_or_default())? * 1024.0 / 1e6)
        })
    }

    /// The share of a core, in percent, that the average node uses over `span`.
    pub fn busyness(&self, span: Duration) -> Result<f64> {
        let before = self.nanoseconds_run()?;
        thread::sleep(span);
        let each = (self.nanoseconds_run()? - before) / self.processes.len() as f64;
        Ok(100.0 * each / span.as_nanos() as f64)
    }

    fn nanoseconds_run(&self) -> Result<f64> {
        let mut total = 0.0;
        for process in &self.processes {
            for thread in fs::read_dir(format!("/proc/{}/task", process.0.id()))? {
                total += first_number(&fs::read_to_string(thread?.path().join("schedstat"))?)?;
            }
        }
        Ok(total)
    }

    fn most(&self, read: impl Fn(&Path) -> Result<f64>) -> Result<f64> {
        self.processes.iter().try_fold(0.0, |most, process| {
            Ok(read(Path::new(&format!("/proc/{}", process.0.id())))?.max(most))
        })
    }
}

fn first_number(text: &str) -> Result<f64> {
    Ok(text.split_whitespace().next().unwrap_or_default().parse()?)
}

pub fn allow_many_files() {
    let most = getrlimit(Resource::Nofile).maximum;
    // If this fails, so will the first connection too many, with a clear error.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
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
    anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
