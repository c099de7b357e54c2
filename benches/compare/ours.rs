//! diarchy, driven through its own commands.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::servers::{Layout, Process, Servers, eventually, output};
use crate::system::{Figures, System, Work};

pub struct Diarchy(pub Servers);

#[derive(Debug, Deserialize)]
pub struct Status {
    pub term: u64,
    pub sequencer: String,
    pub in_sync: Vec<String>,
}

/// A running `submit` or `tail --follow`.
pub struct Pipe {
    process: Process,
    lines: BufReader<ChildStdout>,
}

impl Diarchy {
    /// Nodes are named by their numbers.
    pub fn start(layout: &Layout, flags: &[&str]) -> Result<Self> {
        let mut cluster = Self(Servers::new(layout)?);
        let mut init = cluster.command("init");
        for (node, address) in layout.addresses().into_iter().enumerate() {
            init.arg(format!("--node={node}=site{}@{address}", layout.site(node)));
        }
        if layout.nodes().any(|node| layout.site(node) > 0) {
            init.arg("--min-sites=2");
        }
        output(init.args(flags))?;
        layout.nodes().try_for_each(|node| cluster.start_node(layout, node))?;
        cluster.when_all_in_sync(layout)?;
        Ok(cluster)
    }

    pub fn start_node(&mut self, layout: &Layout, node: usize) -> Result<()> {
        let mut command = self.command("node");
        self.0.start(layout, node, command.arg(node.to_string()))
    }

    pub fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_diarchy"));
        command.arg(verb).arg(self.0.folder().join("cluster"));
        command
    }

    pub fn when_all_in_sync(&self, layout: &Layout) -> Result<Status> {
        eventually(|| {
            let status: Status =
                serde_json::from_slice(&output(self.command("status").arg("--json"))?)?;
            ensure!(status.in_sync.len() == layout.nodes().len(), "only {status:?}");
            Ok(status)
        })
    }

    pub fn pipe(&self, layout: &Layout, site: usize, words: &[&str]) -> Result<Pipe> {
        let mut command = self.command(words[0]);
        command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = layout.spawn(site, &mut command)?;
        let lines = BufReader::new(process.0.stdout.take().context("no output")?);
        Ok(Pipe { process, lines })
    }
}

impl Pipe {
    pub fn write(&mut self) -> Result<()> {
        let input = self.process.0.stdin.as_mut().context("no input")?;
        Ok(input.write_all(&[&[b'x'; 128][..], b"\n"].concat())?)
    }

    pub fn read(&mut self) -> Result<()> {
        ensure!(self.lines.skip_until(b'\n')? > 0, "the command has ended");
        Ok(())
    }

    pub fn commit(&mut self) -> Result<()> {
        self.write()?;
        self.read()
    }
}

impl System for Diarchy {
    fn name(&self) -> &'static str {
        "diarchy"
    }

    fn servers(&self) -> &Servers {
        &self.0
    }

    fn best_connections(&self) -> usize {
        1
    }

    fn load(&self, work: Work) -> Result<Figures> {
        let mut load = self.command("load");
        load.arg("--json")
            .arg(format!("--clients={}", work.clients))
            .arg(format!("--connections={}", work.connections))
            .arg(format!("--size={}", work.size))
            .arg(format!("--seconds={}", work.length.as_secs_f64()))
            .args(work.rate.map(|rate| format!("--rate={rate}")));
        Ok(serde_json::from_slice(&output(&mut load)?)?)
    }
}
