//! The processes of one cluster, and where they run.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use tempfile::TempDir;

use super::network::Sites;
use super::process::{Process, output};

/// Under the target folder, because /tmp is often in memory, where a flush costs nothing.
pub const DISK: &str = env!("CARGO_TARGET_TMPDIR");

/// Which site each node is in, on a private network. The first node is to lead.
#[derive(Clone)]
pub struct Layout {
    pub network: Rc<Sites>,
    /// The folder under which the nodes keep their data.
    pub storage: &'static str,
    pub standby: Option<usize>,
    sites: Vec<usize>,
    /// Whether each site has a network of its own.
    is_apart: bool,
}

impl Layout {
    /// Each site is a one-way `delay` from every other.
    pub fn apart(sites: &[usize], delay: Duration) -> Result<Self> {
        let count = sites.iter().max().map_or(1, |last| last + 1);
        let network = Sites::new(count, 1, delay).context("cannot make private networks")?.into();
        let layout =
            Self { network, storage: DISK, standby: None, sites: sites.into(), is_apart: true };
        layout.network.site(0).join()?;
        Ok(layout)
    }

    /// The sites differ only in name. The network is private so that no port can be in use.
    pub fn together(sites: &[usize]) -> Result<Self> {
        Ok(Self { sites: sites.into(), is_apart: false, ..Self::apart(&[0], Duration::ZERO)? })
    }

    pub fn three_sites() -> Result<Self> {
        Self::together(&[0, 1, 2])
    }

    pub fn one_site(nodes: usize) -> Result<Self> {
        Self::together(&vec![0; nodes])
    }

    pub fn in_memory(self) -> Self {
        Self { storage: "/dev/shm", ..self }
    }

    pub fn with_standby(self, node: usize) -> Self {
        Self { standby: Some(node), ..self }
    }

    pub fn nodes(&self) -> std::ops::Range<usize> {
        0..self.sites.len()
    }

    pub fn site(&self, node: usize) -> usize {
        self.sites[node]
    }

    pub fn has_many_sites(&self) -> bool {
        self.sites.iter().any(|&site| site > 0)
    }

    fn network_of(&self, site: usize) -> usize {
        if self.is_apart { site } else { 0 }
    }

    /// A new `HOST:PORT` for each node.
    pub fn addresses(&self) -> Vec<String> {
        static NEXT_PORT: AtomicU16 = AtomicU16::new(7000);
        let host = |node| Sites::address(self.network_of(self.site(node)), 0);
        let port = || NEXT_PORT.fetch_add(1, Ordering::Relaxed);
        self.nodes().map(|node| format!("{}:{}", host(node), port())).collect()
    }

    /// Does `work` in the site's network, where any process that it starts stays.
    pub fn within<T: Send>(
        &self,
        site: usize,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        self.network.site(self.network_of(site)).within(work)?
    }

    /// [`output`], in the first site.
    pub fn output(&self, command: &mut Command) -> Result<Vec<u8>> {
        self.within(0, || output(command))
    }

    /// Does `work` while one packet in a hundred between sites is lost.
    pub fn with_loss<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let sites = || self.sites.iter().map(|&site| self.network.site(site));
        let lose = ["iifname tun0 numgen random mod 100 0 drop".to_owned()];
        sites().try_for_each(|site| site.filter(&lose))?;
        let outcome = work();
        sites().try_for_each(|site| site.filter(&[]))?;
        outcome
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
        command.stdout(log.try_clone()?).stderr(log);
        let child = layout.within(layout.site(node), || Ok(command.spawn()?));
        let child = child.with_context(|| format!("cannot run {:?}", command.get_program()))?;
        self.processes.insert(node, Process(child));
        Ok(())
    }

    pub fn signal(&self, node: usize, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.processes[node].0), signal)?)
    }

    /// The most that any node has had resident, in MB.
    pub fn peak_memory(&self) -> Result<f64> {
        self.processes.iter().try_fold(0.0, |most, process| Ok(process.peak_memory()?.max(most)))
    }

    /// The share of a core, in percent, that the average node uses over `span`.
    pub fn busyness(&self, span: Duration) -> Result<f64> {
        let used = || self.processes.iter().map(Process::seconds_used).sum::<Result<f64>>();
        let before = used()?;
        thread::sleep(span);
        Ok(100.0 * (used()? - before) / self.processes.len() as f64 / span.as_secs_f64())
    }
}

pub fn allow_many_files() {
    let most = getrlimit(Resource::Nofile).maximum;
    // If this fails, so will the first connection too many, with a clear error.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
}
