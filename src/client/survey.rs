//! Asks every node for its status.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::probe::Probe;
use super::{Conversation, Links, Report, Routes, Silence};
use crate::config::Fingerprint;
use crate::protocol::{NodeId, NodeSet, Roster};
use crate::service::{NodeDetails, NodeStatus, Request, Response};
use crate::wire::codec;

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
    details: BTreeMap<NodeId, NodeDetails>,
    fingerprints: BTreeMap<NodeId, Fingerprint>,
    probes: BTreeMap<NodeId, Probe>,
    silences: BTreeMap<NodeId, Silence>,
    asked: NodeSet,
    /// The node that is to be asked for its status next, having just been asked for its details.
    half_asked: Option<NodeId>,
    next_round: Duration,
}

impl Survey {
    pub(super) fn new(routes: Routes, founding: Arc<Roster>) -> Self {
        Self {
            routes,
            founding,
            answers: BTreeMap::new(),
            details: BTreeMap::new(),
            fingerprints: BTreeMap::new(),
            probes: BTreeMap::new(),
            silences: BTreeMap::new(),
            asked: NodeSet::EMPTY,
            half_asked: None,
            next_round: ASK_EVERY,
        }
    }

    /// Looks into each node that has been silent for a round.
    pub(super) fn probe(&mut self, now: Duration, links: &Links) {
        let unlinked = self.routes.everyone().minus(self.routes.linked());
        for node in unlinked.iter().filter(|_| now >= ASK_EVERY) {
            let probe = self.probes.remove(&node).map_or_else(|| links.probe(node), Ok);
            let finding = probe.map(|probe| self.probes.entry(node).or_insert(probe).finding());
            self.silences.insert(node, finding.unwrap_or_else(|unresolved| unresolved));
        }
    }

    /// The report, once waiting longer would not improve it.
    pub(super) fn report(&self, now: Duration) -> Option<Report> {
        let report = Report::new(&self.founding, self.answers.values().cloned());
        if self.routes.is_superseded {
            return Some(Report { superseded: true, ..report });
        }
        let report = Report {
            details: self.details.clone(),
            fingerprints: self.fingerprints.clone(),
            silences: self.silences.clone(),
            ..report
        };
        let answered: NodeSet = self.answers.keys().copied().collect();
        let silent = self.routes.everyone().minus(answered).minus(report.up());
        let are_known_lost = report.sequencer().is_some_and(|sequencer| {
            sequencer.in_touch.intersection(silent).is_empty() && report.hindrance().is_none()
        });
        // One that replies to a probe may only have lost the first calls.
        let is_near = self.silences.values().any(|it| matches!(it, Silence::CallsIgnored(_)));
        let wait = if are_known_lost && !is_near { SHORT_WAIT } else { LONG_WAIT };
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
        self.details.remove(&node);
        self.silences.remove(&node);
        self.probes.remove(&node);
        self.asked = self.asked.without(node);
    }

    fn greeted(&mut self, node: NodeId, hello: &[u8]) {
        self.fingerprints.extend(codec::decode(hello).ok().map(|it| (node, it)));
    }

    fn superseded(&mut self) {
        self.routes.is_superseded = true;
    }

    fn receive(&mut self, _: Duration, node: NodeId, response: Response) {
        match response {
            Response::View(view) => self.routes.learn(node, view),
            Response::Status(status) => drop(self.answers.insert(node, *status)),
            Response::Details(json) => {
                self.details.extend(serde_json::from_str(&json).ok().map(|it| (node, it)));
            }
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
        if let Some(node) = self.half_asked.take() {
            return Some((node, Request::Status));
        }
        let node = self.routes.linked().minus(self.asked).first()?;
        self.asked = self.asked.with(node);
        // The details go first, so that a node's status never comes without them.
        let has_details = self.fingerprints.get(&node).is_some_and(|it| !it.is_of_first_release());
        self.half_asked = has_details.then_some(node);
        Some((node, if has_details { Request::Details } else { Request::Status }))
    }

    fn deadline(&self) -> Option<Duration> {
        Some(self.next_round)
    }
}
