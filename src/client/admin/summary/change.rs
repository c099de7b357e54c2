//! What `history` prints, as data.

use crate::protocol::{Credential, Index, NodeId, NodeSet, Term, Time, Txid};
use crate::service::{Record, Skip};
use jiff::Timestamp;
use serde::Serialize;

use super::reasons;

#[derive(Serialize)]
pub struct Change {
    pub time: String,
    pub term: Term,
    pub index: Index,
    pub kind: &'static str,
    pub reason: String,
    sequencer: Option<String>,
    pub processor: String,
    pub in_sync: Vec<String>,
    pub voters: Vec<String>,
    lost: Option<String>,
    pub credentials: Vec<Claim>,
    won_by: Option<&'static str>,
    pub paused_ms: Option<u64>,
}

#[derive(Serialize)]
pub struct Claim {
    pub node: String,
    pub txid: Txid,
    /// None if it was standing aside.
    pub faults: Option<u32>,
    pub backed: bool,
    pub standby: bool,
    pub preferred: bool,
}

/// A record, with the one before it if that is kept.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub previous: Option<&'a Record>,
    pub record: &'a Record,
}

impl Step<'_> {
    pub fn name(self, id: NodeId) -> String {
        let member = self.record.roster.member(id).or_else(|| self.previous?.roster.member(id));
        member.map_or_else(|| format!("number {}", id.number()), |member| member.name.clone())
    }

    pub fn names(self, nodes: NodeSet) -> Vec<String> {
        nodes.iter().map(|id| self.name(id)).collect()
    }

    /// A winner that has restarted does not know whom it follows, but the log does.
    pub fn lost(self) -> Option<NodeId> {
        let noted = self.record.election.as_ref().and_then(|election| election.lost);
        noted.or_else(|| self.previous?.sequencer).filter(|_| self.record.is_election)
    }
}

fn in_words(time: Time) -> String {
    format!("{:.3}", Timestamp::from_microsecond(time.0 as i64).unwrap_or(Timestamp::MAX))
}

impl Change {
    /// The records, oldest first, with each skip after the one that was in force for it.
    pub fn all<'a>(records: impl IntoIterator<Item = &'a Record>, skips: &[Skip]) -> Vec<Self> {
        let (mut changes, mut previous) = (Vec::new(), None);
        let mut records = records.into_iter().peekable();
        while let Some(record) = records.next() {
            changes.push(Self::new(previous.replace(record), record));
            let span = record.index..records.peek().map_or(Index::MAX, |next| next.index);
            let skips = skips.iter().filter(|skip| span.contains(&skip.index));
            changes.extend(skips.map(|skip| Self::of_skip(skip, record)));
        }
        changes
    }

    fn of_skip(Skip { skipped, cause, index, time, .. }: &Skip, in_force: &Record) -> Self {
        Self {
            time: in_words(*time),
            index: *index,
            kind: "skip",
            reason: format!(
                "entry {skipped} was passed over, since the application failed: {cause}"
            ),
            lost: None,
            credentials: Vec::new(),
            won_by: None,
            paused_ms: None,
            ..Self::new(None, in_force)
        }
    }

    fn new(previous: Option<&Record>, record: &Record) -> Self {
        let (step, roster) = (Step { previous, record }, &record.roster);
        let (kind, (won_by, reason)) = if record.is_election {
            ("election", reasons::of_election(step))
        } else {
            ("roster", (None, reasons::of_roster(step)))
        };
        let claim = |&(node, credential): &(NodeId, Credential)| {
            let Credential { txid, faults, backed, standby, preferred, .. } = credential;
            let faults = (faults != u32::MAX).then_some(faults);
            Claim { node: step.name(node), txid, faults, backed, standby, preferred }
        };
        Self {
            time: in_words(record.time),
            term: record.term,
            index: record.index,
            kind,
            reason,
            sequencer: record.sequencer.map(|id| step.name(id)),
            processor: step.name(roster.processor),
            in_sync: step.names(roster.in_sync),
            voters: step.names(roster.voters),
            lost: step.lost().map(|id| step.name(id)),
            credentials: record.election.iter().flat_map(|it| &it.credentials).map(claim).collect(),
            won_by,
            paused_ms: record.paused.map(|length| length.as_millis() as u64),
        }
    }
}
