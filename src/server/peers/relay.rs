//! Credentials to and from a third party. The core decides what they are worth.

use std::collections::BTreeMap;

use crate::protocol::{Credential, Input, NodeId, Term};
use crate::server::Context;

#[derive(Debug, Default)]
pub(super) struct Relay {
    own: Option<Credential>,
    /// Each peer's latest, since one may come just before this node enters the round.
    peers: BTreeMap<NodeId, Credential>,
    round: Option<Term>,
}

impl Relay {
    pub(super) fn credential(&self) -> Option<Credential> {
        self.own
    }

    pub(super) fn on_relayed(
        &mut self,
        cx: &mut Context,
        from: NodeId,
        latest: Option<Credential>,
    ) {
        self.peers.remove(&from);
        if let Some(credential) = latest {
            self.peers.insert(from, credential);
            cx.step(Input::Relayed(from, credential));
        }
    }

    pub(super) fn relay_into_round(&mut self, cx: &mut Context) {
        let round = cx.node().round();
        if std::mem::replace(&mut self.round, round) != round && round.is_some() {
            self.peers.iter().for_each(|(&from, &it)| cx.step(Input::Relayed(from, it)));
        }
    }

    /// The core has none between opening a window and the next flush, which is no news.
    pub(super) fn keep_credential(&mut self, cx: &Context) {
        self.own = cx.node().round().and(cx.node().credential().or(self.own));
    }
}
