//! Asks every node for its status.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Conversation, Report, Routes};
use crate::protocol::{NodeId, NodeSet, Roster};
use crate::service::{NodeStatus, Request, Response};

/// How long a silent node is waited for if the sequencer has lost it too, and if not.
const SHORT_WAIT: Duration = Duration::from_millis(400);
pub(super) const LONG_WAIT: Duration = Duration::from_millis(1500);

/// Those that answer are asked again meanwhile, so that the report is of one moment.
const ASK_EVERY: Duration = Duration::from_millis(100);

/// Its time counts from its start.
pub(super) struct Survey {
    routes: Routes,
    founding: Arc<Roster>,
    answers: BTreeMap<NodeId, NodeStatus>,
    asked: NodeSet,
    next_round: Duration,
}

impl Survey {
    pub(super) fn new(routes: Routes, founding: Arc<Roster>) -> Self {
        let answers = BTreeMap::new();
        Self { routes, founding, answers, asked: NodeSet::EMPTY, next_round: ASK_EVERY }
    }

    /// The report, once waiting longer would not improve it.
    pub(super) fn report(&self, now: Duration) -> Option<Report> {
        let report = Report::new(&self.founding, self.answers.values().cloned());
        if self.routes.is_superseded {
            return Some(Report { superseded: true, ..report });
        }
        let answered: NodeSet = self.answers.keys().copied().collect();
        let silent = self.routes.everyone().minus(answered).minus(report.up());
        let are_known_lost = report.sequencer().is_some_and(|sequencer| {
            sequencer.in_touch.intersection(silent).is_empty() && report.hindrance().is_none()
        });
        let wait = if are_known_lost { SHORT_WAIT } else { LONG_WAIT };
        (silent.is_empty() || now >= wait).then_some(report)
    }
}

impl Conversation for Survey {
    fn routes(&self) -> &Routes {
        &self.routes
    }

    fn link_reset(&mut self, node: NodeId) {
        self.routes.forget(node);
        self.answers.remove(&node);
        self.asked = self.asked.without(node);
    }

    fn superseded(&mut self) {
        self.routes.is_superseded = true;
    }

    fn receive(&mut self, _: Duration, node: NodeId, response: Response) {
        match response {
            Response::View(view) => self.routes.learn(node, view),
            Response::Status(status) => drop(self.answers.insert(node, *status)),
            _ => {}
        }
    }

    fn next_request(
        &mut self,
        now: Duration,
        _: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Request)> {
        if now >= self.next_round {
            (self.asked, self.next_round) = (NodeSet::EMPTY, now + ASK_EVERY);
        }
        let node = self.routes.linked().minus(self.asked).first()?;
        self.asked = self.asked.with(node);
        Some((node, Request::Status))
    }

    fn deadline(&self) -> Option<Duration> {
        Some(self.next_round)
    }
}
