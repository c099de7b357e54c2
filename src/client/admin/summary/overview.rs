//! A cluster over time, for `status --watch` and the explorer.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::Serialize;

use super::{Change, Document, HistoryFollower, Words};
use crate::client::{Client, Error, Report, boot_time};
use crate::config::Loss;
use crate::protocol::{Index, NodeId, NodeSet};
use crate::service::leases::LeaseStatus;
use crate::service::{NodeDetails, Timing};

/// Rates and latencies are taken over the reports of this long.
const WINDOW: Duration = Duration::from_secs(5);

/// A view that is late is worse than one with a gap.
const PATIENCE: Duration = Duration::from_secs(1);

const MOST_FATAL_SETS: usize = 20;

/// Asks for nothing that needs more than the right to read.
pub struct Watcher {
    client: Client,
    dir: String,
    reports: VecDeque<(Duration, Report)>,
    history: HistoryFollower,
}

#[derive(Serialize)]
pub struct Overview {
    #[serde(flatten)]
    pub status: Document,
    /// By name, for the nodes that answer.
    pub pace: BTreeMap<String, Pace>,
    pub survival: Outlook,
    /// None while the cluster cannot say.
    pub leases: Option<Vec<Lease>>,
    /// The latest, oldest first.
    pub history: Vec<Change>,
}

#[derive(Default, Serialize)]
pub struct Pace {
    /// The committed entries that its application has yet to finish.
    pub lag: u64,
    pub entries_per_second: Option<f64>,
    /// The mean, if it has flushed.
    pub flush_ms: Option<f64>,
    /// The mean from append to apply, if it has appended as the sequencer.
    pub commit_ms: Option<f64>,
}

/// What a further loss would mean. It is empty while there is no quorum to lose.
#[derive(Default, Serialize)]
pub struct Outlook {
    pub sites: BTreeMap<String, Loss>,
    /// The first few of the smallest sets of nodes whose loss stops commits.
    pub fatal: Vec<Vec<String>>,
    pub fatal_count: usize,
}

#[derive(Serialize)]
pub struct Lease {
    pub name: String,
    pub holder: Option<String>,
    pub token: Option<Index>,
    pub waiting: Vec<String>,
}

impl Watcher {
    /// `dir` is the cluster folder, as remedies should spell it.
    pub fn new(client: Client, dir: String) -> Self {
        let (reports, history) = Default::default();
        Self { client: client.with_timeout(PATIENCE), dir, reports, history }
    }

    /// With at most `changes` of the history.
    pub fn look(&mut self, changes: usize) -> Result<Overview, Error> {
        let (report, now) = (self.client.status()?, boot_time());
        self.reports.retain(|(time, _)| now - *time <= WINDOW);
        let min_sites = self.client.cluster().min_sites;
        let words = Words { report: &report, dir: &self.dir, min_sites };
        let status = Document::new(&words);
        // The status says why either could not be read.
        let _ = self.history.update(&self.client, &report);
        let leases = status.can_commit.then(|| self.client.leases(None)?.next_list());
        let pace = |node| Some((words.name(node), self.pace(node, now, &report)?));
        let overview = Overview {
            status,
            pace: report.up().iter().filter_map(pace).collect(),
            survival: Outlook::new(&words),
            leases: leases.and_then(Result::ok).map(|it| it.into_iter().map(Lease::new).collect()),
            history: self.history.latest(changes),
        };
        self.reports.push_back((now, report));
        Ok(overview)
    }

    fn pace(&self, node: NodeId, now: Duration, report: &Report) -> Option<Pace> {
        let finished = |report: &Report| {
            let processed = report.details.get(&node).and_then(|details| details.processed);
            processed.or(report.nodes.get(&node).map(|status| status.applied))
        };
        let applied = finished(report)?;
        let lag = report.commit()?.0.saturating_sub(applied.0);
        // Its counts start afresh after a restart.
        let unbroken = self.reports.iter().rev().take_while(|(_, it)| it.up().contains(node));
        let Some((then, earlier)) = unbroken.last() else {
            return Some(Pace { lag, ..Pace::default() });
        };
        let mean = |timing: fn(&NodeDetails) -> Timing| {
            timing(report.details.get(&node)?).mean_since(timing(earlier.details.get(&node)?))
        };
        let entries = applied.0.checked_sub(finished(earlier)?.0);
        let millis = |time: Duration| 1000.0 * time.as_secs_f64();
        Some(Pace {
            lag,
            entries_per_second: entries.map(|it| it as f64 / (now - *then).as_secs_f64()),
            flush_ms: mean(|it| it.flushes).map(millis),
            commit_ms: mean(|it| it.commits).map(millis),
        })
    }
}

impl Outlook {
    fn new(words: &Words) -> Self {
        let survival = words.report.survival();
        let Some(spare) = survival.survivable_failures() else { return Self::default() };
        let smallest = survival.fatal_sets().take_while(|set| set.len() == spare + 1);
        let smallest: Vec<NodeSet> = smallest.collect();
        Self {
            sites: survival.sites().into_iter().map(|(site, loss)| (site.into(), loss)).collect(),
            fatal: smallest.iter().take(MOST_FATAL_SETS).map(|&set| words.names(set)).collect(),
            fatal_count: smallest.len(),
        }
    }
}

impl Lease {
    fn new(LeaseStatus { name, holder, waiting }: LeaseStatus) -> Self {
        let (token, holder) = holder.map(|(token, holder)| (token, holder.id)).unzip();
        Self { name, holder, token, waiting: waiting.into_iter().map(|it| it.id).collect() }
    }
}
