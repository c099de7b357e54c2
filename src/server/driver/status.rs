//! Gathers what the node says of itself.

use super::Driver;
use crate::protocol::{Credential, Node};
use crate::server::{Clock, Context, Environment, Setup};
use crate::service::access::AccessTable;
use crate::service::leases::Leases;
use crate::service::{Condition, Meters, NodeDetails, NodeStatus, Request, Response};

impl<E: Environment + 'static> Driver<E> {
    pub fn status(&self) -> NodeStatus {
        let (cx, node): (&Context, _) = (&self.cx, self.cx.node());
        let mut dropped = cx.environment().dropped();
        dropped.push(("unreadable".into(), self.peers.unreadable() + self.clients.unreadable()));
        NodeStatus {
            id: node.id(),
            incarnation: node.incarnation(),
            view: self.clients.view(cx, &self.state),
            roster: node.roster().clone(),
            min_sites: node.min_sites(),
            last: node.log().last(),
            flushed: node.flushed(),
            commit: node.commit(),
            applied: node.log().applied(),
            faults: self.faults(),
            round: node.round(),
            in_touch: node.in_touch(),
            linked: cx.linked(),
            mismatched: cx.environment().mismatched(),
            repairing: node.ballot().lost.is_some() || self.state.lacks_outputs(),
            flush_overdue: self.disk.is_flush_overdue(),
            busy: cx.busy(),
            sessions: self.state.summary().sessions,
            stage: self.pipeline.status(cx, &self.state),
            dropped,
        }
    }

    /// Answers [`Request::Status`] or [`Request::Details`].
    pub(super) fn describe(&self, request: &Request<&[u8]>, shows_settings: bool) -> Response {
        if *request == Request::Status {
            let mut status = self.status();
            status.stage.settings.take_if(|_| !shows_settings);
            return Response::Status(Box::new(status));
        }
        let mut details = self.details();
        if !shows_settings {
            details.hide_app_settings();
        }
        Response::Details(serde_json::to_string(&details).expect("its keys are text"))
    }

    /// Each part says what is wrong with it.
    fn details(&self) -> NodeDetails {
        let cx: &Context = &self.cx;
        let mut details = cx.environment().details(cx.now());
        details.version = env!("CARGO_PKG_VERSION").into();
        details.has_space = !self.disk.is_short();
        details.last_skip = self.state.coordination().skips().iter().last().map(|it| it.index);
        details.processed = Some(self.state.processed());
        details.commits = self.meters().commits.timing();
        details.flushes = self.meters().flushes.timing();
        let stopping = self
            .stop_by
            .map(|_| Condition::new("stopping", "is stopping", "start it again when it has ended"));
        let own = self.state.conditions(cx).chain(stopping).chain(self.peers.conditions(cx));
        let own = own.chain(self.clients.condition(cx)).chain(self.disk.conditions());
        details.conditions.splice(..0, own);
        let impostors = self.peers.impostors().iter().map(|id| (id, Condition::impostor()));
        details.peers.splice(..0, impostors);
        details
    }

    pub fn node(&self) -> &Node {
        self.cx.node()
    }

    pub fn setup(&self) -> &Setup {
        self.cx.setup()
    }

    pub fn clock(&self) -> Clock {
        self.cx.clock()
    }

    pub fn environment(&self) -> &E {
        self.cx.environment()
    }

    pub fn meters(&self) -> Meters {
        self.metering.meters()
    }

    pub fn faults(&self) -> u32 {
        self.disk.faults()
    }

    pub fn pending_timers(&self) -> usize {
        self.state.summary().pending_timers
    }

    pub fn is_stopping(&self) -> bool {
        self.stop_by.is_some()
    }

    /// The rest of a sentence that begins "its application".
    pub fn application_failure(&self) -> Option<String> {
        self.state.applier().failure().map(ToString::to_string)
    }

    /// The lease table, as far as this node has applied the log.
    pub fn leases(&self) -> &Leases {
        self.state.coordination().leases()
    }

    /// Likewise.
    pub fn access(&self) -> &AccessTable {
        self.state.coordination().access()
    }

    /// The credential for a third party to pass on, while the node is in a round.
    pub fn credential(&self) -> Option<Credential> {
        self.peers.credential()
    }
}
