//! A running pipeline, and the time that messages take through it.

use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use diarchy::client::{Client, Reading, Report, Session};
use diarchy::config::{self, Cluster, Spec};
use diarchy::service::Position;
use itertools::Itertools;
use tempfile::TempDir;

use crate::network::Sites;
use crate::report::Latency;

const SITES: [&str; 2] = ["a", "b"];

/// Far enough apart that two cores carry eight nodes without a queue.
const INTERVAL: Duration = Duration::from_millis(4);

/// The layouts take turns, so that the machine's moods fall on both.
const ROUNDS: usize = 4;
const SAMPLES: usize = 250;
const WARM_UP: usize = 15;
const MESSAGE_SIZE: usize = 48;
const PATIENCE: Duration = Duration::from_secs(20);

/// The latency of the split layout, and of the classic one.
pub fn compare(sites: &Sites, stages: usize) -> anyhow::Result<[Latency; 2]> {
    let mut chains = [Chain::start(sites, stages, false)?, Chain::start(sites, stages, true)?];
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (chain, samples) in chains.iter_mut().zip(&mut samples) {
            samples.extend(chain.measure()?);
        }
    }
    Ok(samples.map(Latency::of))
}

/// Each stage has a node in each site, and commits in both. The client is in site a, and the
/// reader is beside the last processor.
struct Chain<'a> {
    sites: &'a Sites,
    is_classic: bool,
    clusters: Vec<Cluster>,
    read: Position,
    nodes: Vec<Child>,
    folder: TempDir,
}

impl Drop for Chain<'_> {
    fn drop(&mut self) {
        for node in &mut self.nodes {
            // Either fails only if the process has already gone.
            let _ = (node.kill(), node.wait());
        }
    }
}

impl<'a> Chain<'a> {
    fn start(sites: &'a Sites, stages: usize, is_classic: bool) -> anyhow::Result<Self> {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        let (clusters, nodes) = (Vec::new(), Vec::new());
        let mut chain = Self { sites, is_classic, clusters, read: Position::START, nodes, folder };
        (0..stages).try_for_each(|stage| chain.add_stage(stage))?;
        Ok(chain)
    }

    fn add_stage(&mut self, stage: usize) -> anyhow::Result<()> {
        let port = 7000 + 10 * stage + usize::from(self.is_classic);
        let mut spec =
            Spec { min_sites: Some(2), classic_layout: self.is_classic, ..Spec::default() };
        for (number, site) in SITES.into_iter().enumerate() {
            spec.add_node(site, site, &format!("{}:{port}", Sites::address(number, 0)));
        }
        if let Some(upstream) = self.clusters.last() {
            spec.consume(upstream, Position::START)?;
        }
        let cluster = config::create(self.folder.path().join(stage.to_string()), &spec)?;
        for (number, name) in SITES.into_iter().enumerate() {
            let mut node = Command::new(env!("CARGO_BIN_EXE_diarchy"));
            node.arg("node").arg(&cluster.dir).arg(name).stderr(Stdio::null());
            self.nodes.push(self.sites.site(number).within(|| node.spawn())??);
        }
        self.clusters.push(cluster);
        Ok(())
    }

    /// The site in which a message is after this many stages.
    fn site_after(&self, stages: usize) -> usize {
        if self.is_classic { 0 } else { stages % 2 }
    }

    /// No figure counts unless every role is where the layout puts it.
    fn await_placement(&self) -> anyhow::Result<()> {
        let since = Instant::now();
        for (stage, cluster) in self.clusters.iter().enumerate() {
            let is_placed = |report: Report| {
                let site = |node| Some(&*report.roster.member(node?)?.site);
                let holders = [report.sequencer().map(|it| it.id), report.processor()];
                let due = [stage, stage + 1].map(|stages| Some(SITES[self.site_after(stages)]));
                report.hindrance().is_none() && holders.map(site) == due
            };
            let client = Client::connect(&cluster.dir)?;
            while !is_placed(self.sites.site(0).within(|| client.status())??) {
                ensure!(since.elapsed() < PATIENCE, "stage {stage} did not take its place");
                thread::sleep(Duration::from_millis(20));
            }
        }
        Ok(())
    }

    fn measure(&mut self) -> anyhow::Result<Vec<Duration>> {
        self.await_placement()?;
        let connect =
            |cluster: &Cluster| Client::connect(&cluster.dir).map(|it| it.with_timeout(PATIENCE));
        let (first, last) =
            (connect(&self.clusters[0])?, connect(&self.clusters[self.clusters.len() - 1])?);
        let session = self.sites.site(0).within(|| first.session())??;
        let reading = Reading { after: Some(self.read), follow: true, node: None };
        let outputs = last.tail(reading)?.take(WARM_UP + SAMPLES);
        let read = || outputs.map_ok(|it| (Instant::now(), it)).collect::<Result<Vec<_>, _>>();
        // Never joined if the messages fail, since it would wait for them for ever.
        let last_site = self.sites.site(self.site_after(self.clusters.len()));
        let reader = last_site.within(|| thread::spawn(read))?;
        let sent = send(&session)?;
        let received = reader.join().ok().context("the reader has crashed")??;
        let mut latencies = Vec::new();
        for (number, (sent, (arrived, output))) in sent.into_iter().zip(received).enumerate() {
            ensure!(
                output.bytes == message(number),
                "message {number} did not come out in its turn"
            );
            self.read = output.position;
            latencies.push(arrived - sent);
        }
        Ok(latencies.split_off(WARM_UP))
    }
}

fn message(number: usize) -> String {
    format!("{number:0MESSAGE_SIZE$}")
}

/// Sends on a schedule, whatever has been answered, and gives the time of each.
fn send(session: &Session) -> anyhow::Result<Vec<Instant>> {
    let (start, mut sent, mut tickets) = (Instant::now(), Vec::new(), Vec::new());
    for number in 0..WARM_UP + SAMPLES {
        let (message, due) = (message(number), start + INTERVAL * number as u32);
        thread::sleep(due.saturating_duration_since(Instant::now()));
        sent.push(Instant::now());
        tickets.push(session.submit(message.as_bytes())?);
    }
    for mut ticket in tickets {
        ticket.wait()?;
    }
    Ok(sent)
}
