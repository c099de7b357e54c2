//! What a node does and says when a disk, its own or another's, has gone back in time.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::PeerMessage;
use crate::protocol::{Index, Input, Message, NodeId, NodeSet, Txid};
use crate::server::Context;
use crate::service::{Condition, History};

/// How many terms back two nodes can check that their histories agree.
const TERMS_TOLD: usize = 256;
/// The same, in front of each `Sync` that waits for a link.
const TERMS_TOLD_OFTEN: usize = 4;

/// Where a node's latest terms began. That shows a fork even if both sides have used one term.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    term_starts: Vec<Txid>,
    commit: Index,
    /// The receiver is about to take in this history. Otherwise it only shuns a peer that has forked.
    is_offered: bool,
}

/// The peers that have committed another history. Their results and snapshots are of no use here.
#[derive(Debug, Default)]
pub(super) struct Forks(NodeSet);

impl Forks {
    pub(super) fn contains(&self, peer: NodeId) -> bool {
        self.0.contains(peer)
    }

    pub(super) fn on_lineage(
        &mut self,
        cx: &mut Context,
        own: &History,
        peer: NodeId,
        told: Lineage,
    ) {
        let Lineage { term_starts, commit, is_offered } = told;
        let ours = own.term_starts(TERMS_TOLD);
        let began_elsewhere = |it: &Txid| ours.iter().any(|own| own.term == it.term && own != it);
        let has_forked =
            term_starts.iter().any(|it| cx.node().contradicts(*it) || began_elsewhere(it));
        self.0 = if has_forked { self.0.with(peer) } else { self.0.without(peer) };
        if is_offered {
            cx.step(Input::Lineage { peer, term_starts, commit });
        }
    }
}

pub(super) fn tell(cx: &mut Context, history: &History, peer: NodeId, is_offered: bool) {
    cx.tell(peer, &lineage(cx, history, TERMS_TOLD, is_offered));
}

/// What waits for a link goes ahead of what is said when it opens.
pub(super) fn tell_before(cx: &mut Context, history: &History, message: &Message, peers: NodeSet) {
    if matches!(message, Message::Sync { .. }) {
        for peer in peers.minus(cx.linked()).iter() {
            cx.tell(peer, &lineage(cx, history, TERMS_TOLD_OFTEN, true));
        }
    }
}

fn lineage(cx: &Context, history: &History, terms: usize, is_offered: bool) -> PeerMessage {
    let term_starts = history.term_starts(terms);
    // In the middle of a step's effects, the history may lack a term that the core has applied.
    let applied = cx.log().checkpoint().last;
    let behind = term_starts.last().filter(|start| start.term != applied.term);
    let commit = behind.unwrap_or(&applied).index;
    PeerMessage::Lineage(Lineage { term_starts, commit, is_offered })
}

pub(super) fn conditions(cx: &Context) -> impl Iterator<Item = Condition> + use<> {
    let node = cx.node();
    let frozen = node.is_frozen().then(|| {
        let cause = format!(
            "holds commits up to entry {} that the rest of the cluster has lost, and keeps them",
            node.commit()
        );
        let remedy = "save them with `diarchy backup {dir} FILE --node {name}`, and see \"Commits \
                      were lost\" in docs/runbook.md";
        Condition::new(Condition::KEEPS_LOST_COMMITS, cause, remedy).uncounted().stopping_commits()
    });
    let doubt = node.is_in_doubt().then(|| {
        let awaited = node.awaited_in_doubt().iter();
        let names = awaited.filter_map(|id| Some(&node.roster().member(id)?.name)).join(", ");
        let remedy = match names.is_empty() {
            true => "it is asking its peers what it may have promised".into(),
            false => format!("it is waiting to hear from {names}"),
        };
        let cause = "has a data folder that was copied or put back, and does not vote yet";
        Condition::new("in_doubt", cause, remedy).uncounted()
    });
    frozen.into_iter().chain(doubt)
}
