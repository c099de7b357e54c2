//! A cluster of diarchy, driven through its commands and its public client.

use std::env;
use std::path::{self, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::process::{Pipe, eventually, output};
use super::report::median;
use super::run::full_or_quick;
use super::servers::{Layout, Servers};
use super::work::{Figures, Work};

#[derive(Clone)]
pub struct Build {
    pub binary: PathBuf,
    /// [`super::client`], linked with that build's library.
    pub client: PathBuf,
    /// The root of its source.
    pub source: PathBuf,
}

impl Build {
    pub fn current() -> Result<Self> {
        let binary = env::var_os("DIARCHY_CURRENT").unwrap_or(env!("CARGO_BIN_EXE_diarchy").into());
        let (client, source) = (env::current_exe()?, env!("CARGO_MANIFEST_DIR").into());
        Ok(Self { binary: path::absolute(binary)?, client, source })
    }
}

pub struct Diarchy {
    pub servers: Servers,
    pub layout: Layout,
    build: Build,
    /// What follows `node DIR NAME`.
    node_words: Vec<PathBuf>,
}

#[derive(Debug, Deserialize)]
pub struct Status {
    pub term: u64,
    pub sequencer: String,
    pub processor: String,
    pub in_sync: Vec<String>,
}

impl Diarchy {
    /// This build, with the defaults.
    pub fn current(layout: &Layout) -> Result<Self> {
        Self::start(&Build::current()?, layout, &[], None)
    }

    /// Nodes are named by their numbers. `flags` are for `init`, and `script` is an application
    /// in Python, under the build's source.
    pub fn start(
        build: &Build,
        layout: &Layout,
        flags: &[&str],
        script: Option<&str>,
    ) -> Result<Self> {
        let program = script.map(|it| ["--".into(), "python3".into(), build.source.join(it)]);
        let mut cluster = Self {
            servers: Servers::new(layout)?,
            layout: layout.clone(),
            build: build.clone(),
            node_words: program.into_iter().flatten().collect(),
        };
        let mut init = cluster.command("init");
        for (node, address) in layout.addresses().into_iter().enumerate() {
            init.arg(format!("--node={node}=site{}@{address}", layout.site(node)));
        }
        init.args(layout.has_many_sites().then_some("--min-sites=2"));
        init.args(layout.standby.map(|node| format!("--standby={node}")));
        output(init.args(flags))?;
        layout.nodes().try_for_each(|node| cluster.start_node(node))?;
        cluster.when_in_place()?;
        Ok(cluster)
    }

    pub fn start_node(&mut self, node: usize) -> Result<()> {
        let mut command = self.command("node");
        self.servers.start(&self.layout, node, command.arg(node.to_string()).args(&self.node_words))
    }

    pub fn folder(&self) -> PathBuf {
        self.servers.folder().join("cluster")
    }

    pub fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(&self.build.binary);
        command.arg(verb).arg(self.folder());
        command
    }

    /// Waits until all but a standby are in sync, and the leaders are split if there are sites.
    pub fn when_in_place(&self) -> Result<Status> {
        let layout = &self.layout;
        eventually(|| {
            let status = layout.output(self.command("status").arg("--json"))?;
            let status: Status = serde_json::from_slice(&status)?;
            let due = layout.nodes().len() - usize::from(layout.standby.is_some());
            ensure!(status.in_sync.len() >= due, "only {status:?}");
            let is_split = self.site_of(&status.sequencer)? != self.site_of(&status.processor)?;
            ensure!(is_split || !layout.has_many_sites(), "not split: {status:?}");
            Ok(status)
        })
    }

    fn site_of(&self, name: &str) -> Result<usize> {
        Ok(self.layout.site(name.parse()?))
    }

    /// Through the public client, from the first site.
    pub fn load(&self, work: Work) -> Result<Figures> {
        let mut client = Command::new(&self.build.client);
        client.arg("client").arg(self.folder());
        client.args([work.in_flight, work.connections, work.size].map(|it| it.to_string()));
        let rest = [work.length().as_secs_f64()].into_iter().chain(work.rate);
        Ok(serde_json::from_slice(
            &self.layout.output(client.args(rest.map(|it| it.to_string())))?,
        )?)
    }

    /// Through `diarchy load`, which has a session for each message in flight.
    pub fn load_by_command(&self, work: Work) -> Result<Figures> {
        let mut load = self.command("load");
        load.arg("--json")
            .arg(format!("--clients={}", work.in_flight))
            .arg(format!("--connections={}", work.connections))
            .arg(format!("--size={}", work.size))
            .arg(format!("--seconds={}", work.length().as_secs_f64()))
            .args(work.rate.map(|rate| format!("--rate={rate}")));
        Ok(serde_json::from_slice(&self.layout.output(&mut load)?)?)
    }

    fn pipe(&self, site: usize, verb: &str, words: &[&str]) -> Result<Pipe> {
        let mut command = self.command(verb);
        self.layout.within(site, || Pipe::spawn(command.args(words)))
    }

    /// A `submit` in the first site.
    pub fn writer(&self) -> Result<Pipe> {
        self.pipe(0, "submit", &[])
    }

    /// A `tail --follow` in the processor's site. The cluster must have no outputs yet.
    pub fn reader(&self) -> Result<Pipe> {
        self.pipe(self.site_of(&self.when_in_place()?.processor)?, "tail", &["--follow"])
    }

    /// The median seconds from a write to `writer` until `reader` has its output.
    pub fn time_to_output(writer: &mut Pipe, reader: &mut Pipe) -> Result<f64> {
        let sample = |_| {
            let start = Instant::now();
            writer.write(&LINE)?;
            reader.read()?;
            let taken = start.elapsed().as_secs_f64();
            writer.read().map(|()| taken)
        };
        Ok(median((0..samples()).map(sample).collect::<Result<Vec<_>>>()?))
    }
}

/// How many lone writes a latency between sites is the median of.
pub fn samples() -> usize {
    full_or_quick(100, 5)
}

pub const LINE: [u8; 128] = [b'x'; 128];
