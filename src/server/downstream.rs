//! A node's part as the upstream of other stages: notes their progress in the log.
//!
//! The log knows a stage as `NAME#DIGEST`, where the digest is of the stage's token. So whoever
//! lacks the token cannot name the subscription, and cannot have its outputs dropped.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Driver, Error, World};
use crate::service::{DownstreamStatus, Internal, MAX_STAGES, Position, StageStatus, StageToken};
use crate::wire::{LinkId, sha256};

const LONGEST_NAME: usize = 128;
const MOST_TOKENS: usize = 8;

/// The progress that stages have reported, until the core has room for it, each with the
/// subscription that it replaces. A stage reports again to each new sequencer, so none need last.
pub(super) type Reports = BTreeMap<String, (Position, Option<String>)>;

fn name_in(subscription: &str) -> &str {
    subscription.split_once('#').map_or(subscription, |(name, _)| name)
}

impl<W: World> Driver<W> {
    fn subscriptions_of(&self, stage: &str) -> Vec<String> {
        let all = self.applier.service.processing().consumers.stages().keys();
        all.filter(|it| name_in(it) == stage).cloned().collect()
    }

    /// A stage moves to its first token from any other that it holds, or from having none.
    pub(super) fn on_consumed(
        &mut self,
        link: LinkId,
        stage: &str,
        through: Position,
        tokens: &[StageToken],
    ) {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if !(1..=LONGEST_NAME).contains(&stage.len()) || !stage.chars().all(is_plain) {
            return self
                .deny(link, "a stage's name is at most 128 bytes of letters, digits, - _ and .");
        }
        let signed =
            |token: &StageToken| format!("{stage}#{}", hex::encode(&sha256(&[token])[..16]));
        let own = tokens.iter().take(MOST_TOKENS).map(signed).chain([stage.into()]).collect_vec();
        let held = self.subscriptions_of(stage);
        let is_taken = !held.is_empty() && !held.iter().any(|it| own.contains(it));
        let has_room = self.applier.service.processing().consumers.has_room_for(&own[0]);
        if is_taken {
            self.deny(
                link,
                "another stage, with another node key, has this name; if it is gone, detach it",
            );
        } else if held.is_empty() && !has_room {
            self.deny(link, &format!("the upstream has {MAX_STAGES} stages already; detach one"));
        } else if self.reports.len() < 2 * MAX_STAGES || held.contains(&own[0]) {
            let replaces = held.into_iter().find(|it| own[1..].contains(it));
            let (reported, _) = self.reports.entry(own[0].clone()).or_insert((through, replaces));
            *reported = through.max(*reported);
        }
    }

    /// It goes on while clients are refused, since it is what ends a push back.
    pub(super) fn note_progress(&mut self) -> Result<(), Error> {
        if !self.is_sequencer() {
            self.reports.clear();
        }
        while self.may_append()
            && let Some((stage, (through, replaces))) = self.reports.pop_first()
        {
            let note = Internal::Consumed { stage: &stage, through }.encode(&[]);
            self.propose_own(note.clone())?;
            if let Some(replaced) = replaces {
                self.propose_own(Internal::Detach(&replaced).encode(&[]))?;
                // With as many stages as there may be, the first note found no room.
                self.propose_own(note)?;
            }
        }
        Ok(())
    }

    pub(super) fn on_detach(&mut self, link: LinkId, stage: &str) -> Result<(), Error> {
        if !link.operator || stage.len() > LONGEST_NAME {
            self.deny(link, "detaching a stage needs the node key, and the stage's name");
            return Ok(());
        }
        tracing::info!(stage, "an operator detached a stage");
        self.reports.retain(|it, _| name_in(it) != stage);
        let mut barred = None;
        for subscription in self.subscriptions_of(stage).into_iter().chain([stage.into()]).unique()
        {
            barred = barred.or(self.propose(Internal::Detach(&subscription).encode(&[]))?);
        }
        self.answer_order(link, barred);
        Ok(())
    }

    pub(super) fn is_stage_behind(&self) -> bool {
        self.applier.service.processing().consumers.backlog() > self.setup.stage_backlog
    }

    pub(super) fn stage_status(&self) -> StageStatus {
        let processing = self.applier.service.processing();
        let consumers = &processing.consumers;
        let downstream = consumers.stages().iter().map(|(name, &consumed)| DownstreamStatus {
            name: name_in(name).into(),
            consumed,
            backlog: consumers.backlog_after(consumed),
        });
        StageStatus {
            settings: processing.settings().map(str::to_owned),
            has_other_settings: self.has_other_settings(),
            differences: self.audit.differences(self.node.id()),
            outvoted: self.audit.outvoted.clone(),
            last_output: consumers.last_output(),
            upstream: self.stage.as_ref().map(|stage| stage.feeder.status(&processing.intake)),
            downstream: downstream.collect(),
            backlog_limit: self.setup.stage_backlog,
        }
    }
}
