//! The two builds, and the table of their figures.

use std::fs;

use anyhow::Result;

use crate::source;
use crate::support::ours::{Build, Diarchy};
use crate::support::report::Target::AtMost;
use crate::support::report::{Table, Target, number};
use crate::support::servers::Layout;
use crate::support::work::each;

const CLIENT: &str = include_str!("../support/client.rs");

/// Every pair has the released build first.
pub struct Rivals {
    pub builds: [Build; 2],
    table: Table,
    /// The most that a node of each has held, in MB.
    memory: [f64; 2],
}

impl Rivals {
    pub fn new() -> Result<Self> {
        let table = Table::new(&["work", "released", "this build", "ratio", "target", "result"]);
        Ok(Self { builds: [released()?, Build::current()?], table, memory: [0.0; 2] })
    }

    /// A cluster of each build, each on a network of its own.
    pub fn start(
        &self,
        layout: impl Fn() -> Result<Layout>,
        flags: &[&str],
        script: Option<&str>,
    ) -> Result<[Diarchy; 2]> {
        let [released, current] =
            self.builds.each_ref().map(|build| Diarchy::start(build, &layout()?, flags, script));
        Ok([released?, current?])
    }

    /// Stops the clusters, and gives the most memory that a node of each has held.
    pub fn stop(&mut self, clusters: [Diarchy; 2]) -> Result<[f64; 2]> {
        let peaks = each(&clusters, |cluster| cluster.servers.peak_memory())?;
        self.memory = [0, 1].map(|build| self.memory[build].max(peaks[build]));
        Ok(peaks)
    }

    /// A row whose target is for the ratio of this build to the released one.
    pub fn ratio(&mut self, work: &str, figures: [f64; 2], target: Target) {
        self.row(work, figures, &format!("ratio {target}"), target.is_met(figures[1] / figures[0]));
    }

    /// A row whose target is for this build's own figure.
    pub fn bound(&mut self, work: &str, figures: [f64; 2], target: Target) {
        self.row(work, figures, &target.to_string(), target.is_met(figures[1]));
    }

    pub fn row(&mut self, work: &str, figures: [f64; 2], target: &str, is_met: bool) {
        let verdict = [target, Target::verdict(is_met)].map(String::from);
        self.table.row(work, cells(figures).into_iter().chain(verdict));
    }

    /// A row with no target.
    pub fn note(&mut self, work: &str, figures: [f64; 2]) {
        self.table.row(work, cells(figures));
    }

    pub fn finish(mut self) -> Table {
        if self.memory[1] > 0.0 {
            self.bound("peak memory of a node in any of these, MB", self.memory, AtMost(64.0));
        }
        self.table
    }
}

fn cells([released, current]: [f64; 2]) -> [String; 3] {
    [released, current, current / released].map(number)
}

fn released() -> Result<Build> {
    let source = source::export();
    let path = source.join("src/bin/client.rs");
    // Writing it again would have cargo build it again.
    if fs::read_to_string(&path).ok().as_deref() != Some(CLIENT) {
        fs::create_dir_all(source.join("src/bin"))?;
        fs::write(path, CLIENT)?;
    }
    Ok(Build { binary: source::binary(), client: source::build(&source, "client", "node"), source })
}
