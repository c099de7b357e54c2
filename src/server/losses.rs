//! What a node does and says when a disk, its own or another's, has gone back in time.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::peers::Note;
use super::{Driver, Error, World};
use crate::protocol::{Index, Input, Message, NodeId, NodeSet, Txid};
use crate::service::Condition;

/// How many terms back two nodes can check that their histories agree.
const TERMS_TOLD: usize = 256;
/// The same, in front of each `Sync` that waits for a link.
const TERMS_TOLD_OFTEN: usize = 4;

/// Where a node's latest terms began. That shows a fork even if both sides have used one term.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Lineage {
    term_starts: Vec<Txid>,
    commit: Index,
    /// The receiver is about to take in this history. Otherwise it only shuns a peer that has forked.
    is_offered: bool,
}

const RUNBOOK: &str = "see \"Commits were lost\" in docs/runbook.md";

impl<W: World> Driver<W> {
    pub(super) fn tell_lineage(&mut self, peer: NodeId, is_offered: bool) {
        self.tell(peer, &self.lineage(TERMS_TOLD, is_offered));
    }

    /// What waits for a link goes ahead of what is said when it opens.
    pub(super) fn tell_lineage_before(&mut self, message: &Message, peers: NodeSet) {
        if matches!(message, Message::Sync { .. }) {
            for peer in peers.minus(self.peers.linked).iter() {
                self.tell(peer, &self.lineage(TERMS_TOLD_OFTEN, true));
            }
        }
    }

    fn lineage(&self, terms: usize, is_offered: bool) -> Note {
        let term_starts = self.applier.service.history().term_starts(terms);
        // In the middle of a step's effects, the history may lack a term that the core has applied.
        let applied = self.node.log().checkpoint().last;
        let behind = term_starts.last().filter(|start| start.term != applied.term);
        let commit = behind.unwrap_or(&applied).index;
        Note::Lineage(Lineage { term_starts, commit, is_offered })
    }

    pub(super) fn on_lineage(&mut self, peer: NodeId, lineage: Lineage) -> Result<(), Error> {
        let Lineage { term_starts, commit, is_offered } = lineage;
        let ours = self.applier.service.history().term_starts(TERMS_TOLD);
        let began_elsewhere = |it: &Txid| ours.iter().any(|own| own.term == it.term && own != it);
        let has_forked =
            term_starts.iter().any(|it| self.node.contradicts(*it) || began_elsewhere(it));
        let forked = &mut self.peers.forked;
        *forked = if has_forked { forked.with(peer) } else { forked.without(peer) };
        if is_offered { self.step(Input::Lineage { peer, term_starts, commit }) } else { Ok(()) }
    }

    pub(super) fn loss_conditions(&self) -> impl Iterator<Item = Condition> + use<W> {
        let frozen = self.node.is_frozen().then(|| {
            let cause = format!(
                "holds commits up to entry {} that the rest of the cluster has lost, and keeps them",
                self.node.commit()
            );
            let remedy = format!("save them with `diarchy backup {{dir}} FILE --node {{name}}`, and {RUNBOOK}");
            Condition::new(Condition::KEEPS_LOST_COMMITS, cause, remedy).uncounted().stopping_commits()
        });
        let lacking = self.receipts.lost().filter(|_| !self.node.is_frozen()).map(|entry| {
            let cause =
                format!("lacks entry {entry}, which a client has proof of: commits were lost");
            let remedy =
                format!("start every node that is down, since one may hold them, and {RUNBOOK}");
            Condition::new("commits_lost", cause, remedy).stopping_commits()
        });
        let doubt = self.node.is_in_doubt().then(|| {
            let awaited = self.node.awaited_in_doubt().iter();
            let names =
                awaited.filter_map(|id| Some(&self.node.roster().member(id)?.name)).join(", ");
            let remedy = match names.is_empty() {
                true => "it is asking its peers what it may have promised".into(),
                false => format!("it is waiting to hear from {names}"),
            };
            let cause = "has a data folder that was copied or put back, and does not vote yet";
            Condition::new("in_doubt", cause, remedy).uncounted()
        });
        [frozen, lacking, doubt, self.folder.condition()].into_iter().flatten()
    }
}
