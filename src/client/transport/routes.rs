//! Whom to talk to, going by what the nodes say.

use std::collections::BTreeMap;

use crate::protocol::{Index, NodeId, NodeSet, Term};
use crate::service::access::{Forbidden, OUT_OF_TOUCH};
use crate::service::{Busy, View};

/// A member's number, name and `HOST:PORT`.
pub type Contact = (NodeId, String, String);

/// Who holds the roles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub term: Term,
    pub sequencer: NodeId,
    pub processor: NodeId,
}

/// Why a client is waiting, as far as it can tell.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stall {
    #[error("no node answers")]
    NoNode,
    #[error("the cluster has no sequencer")]
    NoSequencer,
    #[error("node {0} does not answer")]
    Unreachable(String),
    #[error(transparent)]
    Busy(Busy),
    #[error("a node refuses the request: {0}")]
    Denied(String),
    #[error("the cluster makes no progress")]
    NoProgress,
    #[error(
        "this cluster.toml is out of date: a takeover or a restore has founded a new cluster in \
         its place, whose cluster.toml is needed"
    )]
    Superseded,
}

impl Stall {
    /// Waiting will not help if there is one.
    pub fn forbidden(&self) -> Option<Forbidden> {
        if let Self::Denied(why) = self { Forbidden::in_denial(why) } else { None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Routes {
    members: Vec<Contact>,
    /// The latest view from each open link.
    views: BTreeMap<NodeId, View>,
    /// The `(term, roster)` of the view followed. It never falls, so a stale node misleads nobody.
    followed: (Term, Index),
    route: Option<Route>,
    is_superseded: bool,
    /// Why a node last refused a request outright.
    denial: Option<String>,
    /// A node closes the link when the rights change, so only a revocation outlasts that.
    forbidden: Option<(NodeId, Forbidden)>,
    /// Those that serve no reader until their link closes.
    unsure: NodeSet,
}

impl Routes {
    /// Starts from the members in the cluster file.
    pub fn new(members: Vec<Contact>) -> Self {
        Self { members, ..Self::default() }
    }

    pub fn members(&self) -> &[Contact] {
        &self.members
    }

    pub fn name(&self, node: NodeId) -> String {
        let member = self.members.iter().find(|&&(id, ..)| id == node);
        member.map_or_else(|| format!("number {}", node.number()), |(_, name, _)| name.clone())
    }

    pub fn everyone(&self) -> NodeSet {
        self.members.iter().map(|&(id, ..)| id).collect()
    }

    /// The newest that any node has told of. Its holders may have failed since.
    pub fn route(&self) -> Option<Route> {
        self.route
    }

    /// The nodes that have spoken on their present link.
    pub fn linked(&self) -> NodeSet {
        self.views.keys().copied().collect()
    }

    pub fn view(&self, node: NodeId) -> Option<&View> {
        self.views.get(&node)
    }

    pub fn has_role(&self, node: NodeId) -> bool {
        self.route.is_some_and(|route| node == route.sequencer || node == route.processor)
    }

    pub fn linked_sequencer(&self) -> Option<NodeId> {
        Some(self.route?.sequencer).filter(|node| self.views.contains_key(node))
    }

    /// The processor, if it is linked and its view is [current](View::current).
    pub fn current_processor(&self) -> Option<NodeId> {
        Some(self.route?.processor).filter(|&node| self.view(node).is_some_and(|view| view.current))
    }

    /// Another cluster has taken the place of this one. No link opens again.
    pub fn is_superseded(&self) -> bool {
        self.is_superseded
    }

    pub(super) fn supersede(&mut self) {
        self.is_superseded = true;
    }

    pub fn forbidden(&self) -> Option<Forbidden> {
        self.forbidden.map(|(_, why)| why)
    }

    pub fn is_revoked(&self) -> bool {
        self.forbidden() == Some(Forbidden::Revoked)
    }

    /// For a conversation whose other requests need other rights.
    pub(in crate::client) fn take_forbidden(&mut self) -> Option<Forbidden> {
        let forbidden = self.forbidden();
        self.forbidden.take_if(|(_, why)| *why != Forbidden::Revoked);
        forbidden
    }

    /// Why the node, or any node, will not let this client read.
    pub(in crate::client) fn bar_to_reading(&self, node: NodeId) -> Option<Stall> {
        let unsure = self.unsure.contains(node).then(|| OUT_OF_TOUCH.into());
        self.forbidden().map(|why| why.to_string()).or(unsure).map(Stall::Denied)
    }

    pub(super) fn note_denial(&mut self, node: NodeId, why: &str) {
        match Forbidden::in_denial(why) {
            _ if self.is_revoked() => {}
            Some(forbidden) => self.forbidden = Some((node, forbidden)),
            None if why == OUT_OF_TOUCH => self.unsure = self.unsure.with(node),
            None => self.denial = Some(why.into()),
        }
    }

    pub(super) fn forget(&mut self, node: NodeId) {
        self.views.remove(&node);
        self.unsure = self.unsure.without(node);
        self.forbidden.take_if(|&mut (by, why)| by == node && why != Forbidden::Revoked);
    }

    /// A view with no sequencer is not followed, however high its term: its node may be the only
    /// one that is cut off.
    pub(super) fn learn(&mut self, node: NodeId, view: View) {
        let age = (view.term, view.roster);
        if let (Some(sequencer), Some(processor)) = (view.sequencer, view.processor)
            && age >= self.followed
        {
            self.followed = age;
            self.route = Some(Route { term: view.term, sequencer, processor });
            if view.roster > Index::ZERO {
                self.adopt(&view.members);
            }
        } else if self.route.is_none() {
            // With nobody to follow, a member that the cluster file lacks may be the one that matters.
            let known = self.everyone();
            self.members.extend(view.members.iter().filter(|it| !known.contains(it.0)).cloned());
        }
        self.views.insert(node, view);
    }

    /// An address already known is kept: it may be this client's own way to the node.
    fn adopt(&mut self, members: &[Contact]) {
        let known = |new: &Contact| {
            self.members.iter().find(|old| (old.0, &old.1) == (new.0, &new.1)).cloned()
        };
        self.members = members.iter().map(|new| known(new).unwrap_or(new.clone())).collect();
    }

    /// The likeliest reason that an answer is late. `refused` is what the sequencer last said.
    pub fn stall(&self, refused: Option<Busy>) -> Stall {
        let denied = || self.denial.clone().map(Stall::Denied);
        self.obstacle().or(refused.map(Stall::Busy)).or_else(denied).unwrap_or(Stall::NoProgress)
    }

    /// What stands between this client and the holders of the roles.
    pub fn obstacle(&self) -> Option<Stall> {
        if let Some(why) = self.forbidden() {
            return Some(Stall::Denied(why.to_string()));
        }
        if self.views.is_empty() {
            return Some(if self.is_superseded { Stall::Superseded } else { Stall::NoNode });
        }
        let is_led = self.views.values().any(|view| view.sequencer.is_some());
        let Some(route) = self.route.filter(|_| is_led) else { return Some(Stall::NoSequencer) };
        let mut holders = [route.sequencer, route.processor].into_iter();
        holders.find(|&node| self.view(node).is_none()).map(|it| Stall::Unreachable(self.name(it)))
    }
}
