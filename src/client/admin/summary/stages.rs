//! What `status` says of the application, and of the stages on either side.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::RangeInclusive;

use crate::protocol::{Index, NodeId, NodeSet};
use crate::service::{NodeStatus, UpstreamStatus, place_of};
use serde::Serialize;

use super::words::Words;

#[derive(Serialize)]
pub struct Stages {
    /// Those in force.
    app_settings: Option<serde_json::Value>,
    diverged: Vec<Diverged>,
    upstream: Option<Upstream>,
    downstream: Vec<Downstream>,
    /// Every node that is up has stopped its application.
    #[serde(skip)]
    is_halted: bool,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct Diverged {
    node: String,
    first: Index,
    last: Index,
    /// Its application has stopped.
    outvoted: bool,
    /// What it differs from was served before.
    #[serde(skip)]
    is_replay: bool,
}

#[derive(Serialize)]
struct Upstream {
    stage: String,
    consumed: Option<String>,
    lag: Option<u64>,
    processor_site: Option<String>,
    extra_crossing: bool,
    waiting: Option<String>,
    stopped: Option<String>,
}

#[derive(Serialize)]
struct Downstream {
    stage: String,
    consumed: String,
    backlog_bytes: u64,
}

impl Stages {
    pub fn new(words: &Words) -> Self {
        let report = words.report;
        let furthest = report.nodes.values().max_by_key(|status| status.applied);
        let best = report.sequencer().or(furthest).map(|status| &status.stage);
        let downstream = best.iter().flat_map(|it| &it.downstream).map(|it| Downstream {
            stage: it.name.clone(),
            consumed: it.consumed.to_string(),
            backlog_bytes: it.backlog,
        });
        let mut stages = Self {
            app_settings: best.and_then(|it| serde_json::from_str(it.settings.as_ref()?).ok()),
            diverged: diverged(words),
            upstream: best.and_then(|it| Some(Upstream::new(words, it.upstream.as_ref()?))),
            downstream: downstream.collect(),
            is_halted: report.nodes.values().all(|it| it.stage.outvoted.is_some()),
            warnings: Vec::new(),
        };
        stages.warnings = stages.warn(words, best.map_or(0, |it| it.backlog_limit));
        stages
    }

    /// Why no message is processed, even if it could commit.
    pub fn stopped(&self) -> Option<String> {
        if let Some(it) = self.diverged.iter().find(|it| it.outvoted && self.is_halted) {
            let place = place_of(&(it.first..=it.last));
            return Some(format!("the application has stopped on every node that is up, {place}"));
        }
        let why = self.upstream.as_ref()?.stopped.as_ref()?;
        Some(format!(
            "the stage has stopped, as going on would leave a gap in its upstream's outputs: {why}; \
             see docs/pipelines.md"
        ))
    }

    fn warn(&self, words: &Words, backlog_limit: u64) -> Vec<String> {
        let dir = words.dir;
        let mut warnings: Vec<_> = self.diverged.iter().map(|it| it.warning(dir)).collect();
        let others = words.report.those(|status| status.stage.has_other_settings);
        if !others.is_empty() && words.report.sequencer().is_some() {
            warnings.push(format!(
                "the app_settings of {} are not those in force, which change once the sequencer \
                 and a majority have restarted with the same ones",
                words.list(others)
            ));
        }
        if let Some(upstream) = self.upstream.as_ref() {
            warnings.extend(upstream.waiting.iter().map(|why| format!("upstream: {why}")));
            if let Some(site) = upstream.processor_site.as_ref().filter(|_| upstream.extra_crossing)
            {
                warnings.push(format!(
                    "every message makes an extra crossing, because the upstream's processor is in \
                     site {site} and this stage's sequencer is not"
                ));
            }
        }
        let behind = self.downstream.iter().filter(|it| it.backlog_bytes > backlog_limit / 2);
        warnings.extend(behind.map(|Downstream { stage, backlog_bytes, .. }| {
            format!(
                "stage {stage} is {backlog_bytes} bytes behind, and messages are refused beyond \
                 {backlog_limit}; start it, or if it is gone run `diarchy detach {dir} {stage}`"
            )
        }));
        warnings
    }

    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        if let Some(Upstream { stage, consumed, lag, .. }) = &self.upstream {
            let consumed = consumed.as_deref().unwrap_or("-");
            let lag = lag.map_or("unknown".into(), |lag| format!("{lag} entries"));
            writeln!(out, "upstream: consumed through {consumed} as {stage}, lag {lag}")?;
        }
        self.downstream.iter().try_for_each(|Downstream { stage, consumed, backlog_bytes }| {
            writeln!(
                out,
                "downstream: {stage} has consumed through {consumed}, lag {backlog_bytes} bytes"
            )
        })
    }
}

impl Upstream {
    fn new(Words { report, .. }: &Words, status: &UpstreamStatus) -> Self {
        let sequencer = report.sequencer().and_then(|it| report.roster.member(it.id));
        let sites = sequencer.map(|member| &member.site).zip(status.processor_site.as_ref());
        Self {
            stage: status.known_as.clone(),
            consumed: status.consumed.map(|position| position.to_string()),
            lag: status.lag,
            processor_site: status.processor_site.clone(),
            extra_crossing: sites.is_some_and(|(ours, theirs)| ours != theirs),
            waiting: status.waiting.clone(),
            stopped: status.stopped.clone(),
        }
    }
}

/// A node that is outvoted explains its differences with the rest. Otherwise both sides are named.
fn diverged(words: &Words) -> Vec<Diverged> {
    let forked = words.report.keeping_lost_commits();
    let nodes = || words.report.nodes.values().filter(|status| !forked.contains(status.id));
    let outvoted: NodeSet = words.report.those(|status| status.stage.outvoted.is_some());
    let mut narrowest: BTreeMap<NodeId, RangeInclusive<Index>> = BTreeMap::new();
    let mut blame = |node, entries: &RangeInclusive<Index>| {
        let known = narrowest.entry(node).or_insert(entries.clone());
        if (entries.end(), known.start()) < (known.end(), entries.start()) {
            *known = entries.clone();
        }
    };
    for NodeStatus { id, stage, .. } in nodes() {
        stage.outvoted.iter().for_each(|entries| blame(*id, entries));
        let is_unexplained = |other| !outvoted.contains(*id) && !outvoted.contains(other);
        for (other, entries) in stage.differences.iter().filter(|it| is_unexplained(it.0)) {
            blame(*other, entries);
        }
    }
    let describe = |(node, entries): (NodeId, RangeInclusive<Index>)| Diverged {
        node: words.name(node),
        first: *entries.start(),
        last: *entries.end(),
        outvoted: outvoted.contains(node),
        is_replay: nodes().any(|it| {
            it.id == node && it.stage.differences.iter().any(|(other, _)| *other == node)
        }),
    };
    narrowest.into_iter().filter(|&(node, _)| !forked.contains(node)).map(describe).collect()
}

impl Diverged {
    fn warning(&self, dir: &str) -> String {
        let Self { node, first, last, outvoted, is_replay } = self;
        let place = place_of(&(*first..=*last));
        let cause = "the application is not deterministic, or not the same on every node";
        if *is_replay {
            format!(
                "{node} has stopped its application {place}, where it gave other replies or outputs \
                 than were served before. Start it with the program that gave those; to change \
                 the program, first run `diarchy snapshot {dir}`, as docs/runbook.md says"
            )
        } else if *outvoted {
            format!(
                "{node} diverged from the majority {place}, and serves no reply or output: {cause}. \
                 Mend that and restart it; if this comes back, run `diarchy member replace {dir} {node}`"
            )
        } else {
            format!("{node} diverged from another node {place}: {cause}")
        }
    }
}
