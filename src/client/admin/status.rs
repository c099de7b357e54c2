//! Asks every node for its status.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Report;
use crate::client::transport::{Connection, HasRoom, Outgoing, Probe};
use crate::client::{Access, Client, Conversation, Error, Links, Routes, Silence, boot_time};
use crate::config::Fingerprint;
use crate::protocol::{NodeId, NodeSet, Roster};
use crate::service::{NodeDetails, NodeStatus, Request, Response};
use crate::wire::codec;

/// How long a silent node is waited for if the sequencer has lost it too, and if not.
const SHORT_WAIT: Duration = Duration::from_millis(400);
const LONG_WAIT: Duration = Duration::from_millis(1500);

/// Those that answer are asked again meanwhile, so that the report is of one moment.
const ASK_EVERY: Duration = Duration::from_millis(100);

impl Client {
    /// Asks every node, and waits at most 1.5 s for those that are silent.
    pub fn status(&self) -> Result<Report, Error> {
        self.or_as_operator(Self::survey)
    }

    /// A folder with the node key still shows its cluster once its `client.key` is revoked.
    pub(super) fn or_as_operator<T>(
        &self,
        ask: impl Fn(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        ask(self).or_else(|error| match (&error, self.cluster()) {
            (Error::Forbidden(_), cluster) => {
                let access =
                    Access::with(cluster.clone(), cluster.operator_options().or(Err(error))?);
                ask(&Self::new(access).with_timeout(self.timeout()))
            }
            _ => Err(error),
        })
    }

    fn survey(&self) -> Result<Report, Error> {
        let (mut connection, start) = (Connection::new(self.access())?, boot_time());
        let founding = self.cluster().founding_roster().into();
        let mut poll = StatusPoll { routes: self.access().routes(), ..StatusPoll::default() };
        loop {
            connection.turn(&mut poll, start + LONG_WAIT)?;
            poll.routes.forbidden().map_or(Ok(()), Err)?;
            let waited = boot_time() - start;
            if waited >= ASK_EVERY {
                poll.probe(connection.links());
            }
            if let Some(report) = poll.report(&founding, waited) {
                return Ok(report);
            }
        }
    }
}

#[derive(Default)]
struct StatusPoll {
    routes: Routes,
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

impl StatusPoll {
    /// Looks into each node that is silent.
    fn probe(&mut self, links: &Links) {
        for node in self.routes.everyone().minus(self.routes.linked()).iter() {
            let probe = self.probes.remove(&node).map_or_else(|| links.probe(node), Ok);
            let finding = probe.map(|probe| self.probes.entry(node).or_insert(probe).finding());
            self.silences.insert(node, finding.unwrap_or_else(|unresolved| unresolved));
        }
    }

    /// The report, once waiting longer would not improve it.
    fn report(&self, founding: &Arc<Roster>, waited: Duration) -> Option<Report> {
        let report = Report::new(founding, self.answers.values().cloned());
        if self.routes.is_superseded() {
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
        (silent.is_empty() || waited >= wait).then_some(report)
    }
}

impl Conversation for StatusPoll {
    fn routes(&mut self) -> &mut Routes {
        &mut self.routes
    }

    fn on_link_reset(&mut self, node: NodeId) {
        self.answers.remove(&node);
        self.details.remove(&node);
        self.silences.remove(&node);
        self.probes.remove(&node);
        self.asked = self.asked.without(node);
    }

    fn on_hello(&mut self, node: NodeId, hello: &[u8]) {
        self.fingerprints.extend(codec::decode(hello).ok().map(|it| (node, it)));
    }

    fn on_response(&mut self, _: Duration, node: NodeId, response: Response) {
        match response {
            Response::Status(status) => drop(self.answers.insert(node, *status)),
            Response::Details(json) => {
                self.details.extend(serde_json::from_str(&json).ok().map(|it| (node, it)));
            }
            _ => {}
        }
    }

    fn next_request(&mut self, now: Duration, _: HasRoom) -> Option<Outgoing> {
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
