//! The node as a stage: fed by an upstream, and feeding others.

mod downstream;
mod upstream;

use std::time::Duration;

use self::downstream::Downstream;
use self::upstream::Upstream;
use super::state::State;
use super::{Context, Setup};
use crate::client::Feeder;
use crate::service::{NO_SETTINGS, Position, StageStatus, StageToken};
use crate::wire::LinkId;

pub struct Pipeline {
    upstream: Option<Upstream>,
    downstream: Downstream,
}

impl Pipeline {
    pub fn new(setup: &Setup) -> Self {
        Self {
            upstream: setup.upstream.clone().map(Upstream::new),
            downstream: Downstream::default(),
        }
    }

    pub fn feeder(&mut self) -> Option<&mut Feeder> {
        self.upstream.as_mut().map(Upstream::feeder)
    }

    pub fn on_progress(
        &mut self,
        cx: &mut Context,
        state: &State,
        link: LinkId,
        progress: (&str, Position),
        tokens: &[StageToken],
    ) {
        if let Err(why) = self.downstream.on_progress(state.coordination(), progress, tokens) {
            cx.deny(link, why);
        }
    }

    pub fn on_detach(&mut self, cx: &mut Context, state: &State, link: LinkId, stage: &str) {
        self.downstream.on_detach(cx, state.coordination(), link, stage);
    }

    pub fn propose(&mut self, cx: &mut Context, state: &State) {
        self.upstream.iter_mut().for_each(|it| it.propose(cx, state.coordination().intake()));
        self.downstream.propose(cx);
    }

    pub fn observe(&mut self, cx: &Context, state: &State) {
        self.upstream.iter_mut().for_each(|it| it.observe(cx, state.coordination().intake()));
    }

    pub fn deadline(&self, cx: &Context) -> Option<Duration> {
        self.upstream.as_ref()?.deadline(cx)
    }

    pub fn status(&self, cx: &Context, state: &State) -> StageStatus {
        let (processing, coordination) = (&state.summary().processing, state.coordination());
        StageStatus {
            settings: processing.settings().map(str::to_owned),
            has_other_settings: processing.settings().unwrap_or(NO_SETTINGS)
                != cx.setup().app_settings,
            differences: state.divergence().differences(cx.node().id()),
            outvoted: state.divergence().stopped_at().cloned(),
            last_output: processing.consumers.last_output(),
            upstream: self.upstream.as_ref().map(|it| it.status(coordination.intake())),
            downstream: downstream::status(coordination, &processing.consumers),
            backlog_limit: cx.setup().stage_backlog,
        }
    }
}
