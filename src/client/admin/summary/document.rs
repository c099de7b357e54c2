//! What `status` prints, as data.

use std::collections::BTreeMap;

use crate::protocol::{Index, Member, Term};
use crate::service::Condition;
use serde::Serialize;

use super::differences::Difference;
use super::stages::Stages;
use super::words::Words;

#[derive(Serialize)]
pub struct Document {
    pub term: Option<Term>,
    pub sequencer: Option<String>,
    pub processor: Option<String>,
    pub in_sync: Vec<String>,
    pub voters: Vec<String>,
    pub commit: Option<Index>,
    pub nodes: Vec<Node>,
    pub can_commit: bool,
    pub reason: Option<String>,
    pub retired: Vec<String>,
    pub survivable_failures: Option<usize>,
    pub min_sites: u8,
    pub waived: bool,
    pub differences: Vec<Difference>,
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub stages: Stages,
}

#[derive(Serialize)]
pub struct Node {
    pub name: String,
    pub site: String,
    pub up: bool,
    pub term: Option<Term>,
    pub commit: Option<Index>,
    pub faults: Option<u32>,
    pub address: String,
    pub role: Option<&'static str>,
    pub standby: bool,
    pub applied: Option<Index>,
    pub sessions: Option<usize>,
    /// Only the causes that have occurred.
    pub dropped: Option<BTreeMap<String, u64>>,
    pub version: Option<String>,
    pub failed_sends: Option<u64>,
    pub conditions: Vec<Condition>,
}

impl Document {
    pub fn new(words: &Words) -> Self {
        let (report, roster) = (words.report, &words.report.roster);
        let mut stages = Stages::new(words);
        let nodes: Vec<_> = roster.members.iter().map(|member| Node::new(words, member)).collect();
        let sentences =
            |test: fn(&Condition) -> bool| nodes.iter().flat_map(move |it| it.sentences(test));
        let stopped = stages.stopped().or_else(|| sentences(|it| it.stops_commits).next());
        let reason = stopped.or_else(|| words.reason());
        let differences = Difference::all(words);
        let of_settings = differences.iter().filter(|it| !it.may_differ).map(|it| {
            format!("{}. Restart the nodes one at a time, all with the same file", it.sentence())
        });
        let warnings = sentences(|_| true).chain(of_settings).chain(words.warnings());
        let warnings = warnings.chain(std::mem::take(&mut stages.warnings)).collect();
        Self {
            term: report.term(),
            sequencer: report.sequencer().map(|status| words.name(status.id)),
            processor: report.processor().map(|node| words.name(node)),
            in_sync: words.names(roster.in_sync),
            voters: words.names(roster.voters),
            commit: report.commit(),
            nodes,
            can_commit: reason.is_none(),
            reason,
            retired: words.names(report.retired()),
            survivable_failures: report.survivable_failures(),
            min_sites: report.min_sites(),
            waived: words.is_waived(),
            differences,
            warnings,
            stages,
        }
    }
}

impl Node {
    fn new(words: &Words, member: &Member) -> Self {
        let status = words.report.nodes.get(&member.id);
        let has_occurred = |(_, count): &&(String, u64)| *count > 0;
        Self {
            name: member.name.clone(),
            site: member.site.clone(),
            up: status.is_some(),
            term: status.map(|it| it.view.term),
            commit: status.map(|it| it.commit),
            faults: status.map(|it| it.faults),
            address: member.address.clone(),
            role: status.map(|_| role(words, member)),
            standby: member.standby,
            applied: status.map(|it| it.applied),
            sessions: status.map(|it| it.sessions),
            dropped: status.map(|it| it.dropped.iter().filter(has_occurred).cloned().collect()),
            version: words.report.version(member.id).map(String::from),
            failed_sends: words.report.details.get(&member.id).and_then(|it| it.failed_sends),
            conditions: words.conditions(member),
        }
    }

    fn sentences(&self, test: fn(&Condition) -> bool) -> impl Iterator<Item = String> {
        let chosen = self.conditions.iter().filter(move |it| test(it));
        chosen.map(|Condition { cause, remedy, .. }| format!("{} {cause}; {remedy}", self.name))
    }
}

fn role(Words { report, .. }: &Words, &Member { id, standby, .. }: &Member) -> &'static str {
    let sequencer = report.sequencer().map(|status| status.id);
    match (sequencer == Some(id), report.processor() == Some(id)) {
        (true, true) => "sequencer+processor",
        (true, false) => "sequencer",
        (false, true) => "processor",
        _ if report.replaced().contains(id) => "wrong-disk",
        _ if report.retired().contains(id) => "retired",
        _ if sequencer.is_none() => "waiting",
        _ if report.roster.in_sync.contains(id) => "in-sync",
        _ if standby => "standby",
        _ => "out-of-sync",
    }
}
