//! Credentials to and from a third party. The core decides what they are worth.

use std::collections::BTreeMap;

use super::{Driver, Error, World};
use crate::protocol::{Credential, Input, NodeId, Term};

#[derive(Debug, Default)]
pub(super) struct Relay {
    own: Option<Credential>,
    /// Each peer's latest, since one may come just before this node enters the round.
    peers: BTreeMap<NodeId, Credential>,
    round: Option<Term>,
}

impl<W: World> Driver<W> {
    /// The credential for a third party to pass on, while the node is in a round.
    pub fn credential(&self) -> Option<Credential> {
        self.relay.own
    }

    /// The caller has authenticated it. None withdraws the peer's earlier one.
    pub fn on_relayed(
        &mut self,
        from: NodeId,
        credential: Option<Credential>,
    ) -> Result<(), Error> {
        let Some(credential) = credential else {
            self.relay.peers.remove(&from);
            return Ok(());
        };
        self.metering.meters.credentials_relayed += 1;
        self.relay.peers.insert(from, credential);
        self.step(Input::Relayed(from, credential))
    }

    pub fn on_zookeeper_session_lost(&mut self) {
        self.metering.meters.zookeeper_sessions_lost += 1;
        self.faults.add(self.clock);
    }

    pub(super) fn relay_into_round(&mut self) -> Result<(), Error> {
        let round = self.node.round();
        if std::mem::replace(&mut self.relay.round, round) == round || round.is_none() {
            return Ok(());
        }
        let mut known = self.relay.peers.clone().into_iter();
        known.try_for_each(|(from, credential)| self.step(Input::Relayed(from, credential)))
    }

    /// The core has none between opening a window and the next flush, which is no news.
    pub(super) fn keep_credential(&mut self) {
        self.relay.own = self.node.round().and(self.node.credential().or(self.relay.own));
    }
}
