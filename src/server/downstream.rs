//! A node's part as the upstream of other stages: notes their progress in the log.

use std::collections::BTreeMap;

use super::{Driver, Error, World};
use crate::protocol::Input;
use crate::service::{DownstreamStatus, Internal, MAX_STAGES, Position, Response, StageStatus};
use crate::wire::ClientId;

const LONGEST_NAME: usize = 128;

/// The progress that stages have reported, until the core has room for it. A stage reports again
/// to each new sequencer, so none of this needs to last.
pub(super) type Reports = BTreeMap<String, Position>;

impl<W: World> Driver<W> {
    pub(super) fn on_consumed(&mut self, link: ClientId, stage: String, through: Position) {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if !(1..=LONGEST_NAME).contains(&stage.len()) || !stage.chars().all(is_plain) {
            self.deny(link, "a stage's name is at most 128 bytes of letters, digits, - _ and .");
        } else if !self.applier.service.processing().consumers.has_room_for(&stage) {
            let why = format!("the upstream has {MAX_STAGES} stages already; detach one");
            self.deny(link, &why);
        } else if self.reports.len() < 2 * MAX_STAGES {
            let reported = self.reports.entry(stage).or_insert(through);
            *reported = through.max(*reported);
        }
    }

    /// It goes on while clients are refused, since it is what ends a push back.
    pub(super) fn note_progress(&mut self) -> Result<(), Error> {
        if !self.is_sequencer() {
            self.reports.clear();
        }
        while self.may_append()
            && let Some((stage, through)) = self.reports.pop_first()
        {
            self.step(Input::Propose(Internal::Consumed { stage: &stage, through }.encode(&[])))?;
        }
        Ok(())
    }

    pub(super) fn on_detach(&mut self, link: ClientId, stage: &str) -> Result<(), Error> {
        if !link.operator || stage.len() > LONGEST_NAME {
            self.deny(link, "detaching a stage needs the node key, and the stage's name");
            return Ok(());
        }
        tracing::info!(stage, "an operator detached a stage");
        self.reports.remove(stage);
        self.step(Input::Propose(Internal::Detach(stage).encode(&[])))?;
        let outcome = self.refusal.take().map_or(Ok(self.node.log().last().index), Err);
        self.respond(link, &Response::Ordered(outcome));
        Ok(())
    }

    pub(super) fn is_stage_behind(&self) -> bool {
        self.applier.service.processing().consumers.backlog() > self.setup.stage_backlog
    }

    pub(super) fn stage_status(&self) -> StageStatus {
        let processing = self.applier.service.processing();
        let consumers = &processing.consumers;
        let downstream = consumers.stages().iter().map(|(name, &consumed)| DownstreamStatus {
            name: name.clone(),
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
