//! When a read is fresh: it sees every commit that was made before it began. Protects `fresh-reads`.
//!
//! The reader asks the voters where their logs end. It may answer once it has applied an entry K
//! such that a majority of the voters at K have named no later entry than K.
//!
//! Suppose that entries after K had committed before it asked, and take the first that did so by
//! the commit rule. A majority of the voters there had it, and still do. Those voters differ from
//! K's by at most one, since a second change waits for the first to commit. So the two majorities
//! share a node, which has named an entry later than K. Roles, terms and clocks play no part.

use alloc::collections::{BTreeMap, VecDeque};

use super::node::{Node, Step};
use super::{Checkpoint, Effect, Envelope, Incarnation, Message, NodeId, NodeSet, Txid};

/// One node's rounds of asking. All the reads that have come since one round share the next.
///
/// It stands beside the [`Node`], which it never changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reads {
    /// The nonce of the oldest open round. Each later round has the next.
    oldest: u64,
    rounds: VecDeque<LogEnds>,
}

/// What each node has said since a round began.
type LogEnds = BTreeMap<NodeId, (Incarnation, Txid)>;

impl Reads {
    /// No earlier run of the node may have used the nonces from `nonce` on, so draw it at random.
    pub fn new(nonce: u64) -> Self {
        Self { oldest: nonce, rounds: VecDeque::new() }
    }

    /// Opens a round for the reads that have come so far, and gives what to send.
    pub fn begin(&mut self, node: &Node) -> Option<Effect> {
        self.rounds.push_back(LogEnds::new());
        self.ask(node)
    }

    /// Repeats the newest round's question, whose answers serve the older rounds too.
    pub fn ask(&mut self, node: &Node) -> Option<Effect> {
        let nonce = self.oldest.wrapping_add(self.rounds.len().checked_sub(1)? as u64);
        if let Some(last) = node.log_end() {
            let message = Message::LogEnd { nonce, last };
            self.on_message(&Envelope {
                from: node.id(),
                incarnation: node.incarnation(),
                message,
            });
        }
        let to = node.roster().voters.union(node.log().checkpoint().roster.voters);
        let to = to.without(node.id());
        (!to.is_empty()).then_some(Effect::Send { to, message: Message::Probe { nonce } })
    }

    /// An answer counts only for rounds that began before its question was sent.
    pub fn on_message(&mut self, mail: &Envelope) {
        let Message::LogEnd { nonce, last } = mail.message else { return };
        let place = nonce.wrapping_sub(self.oldest);
        if place < self.rounds.len() as u64 {
            for round in self.rounds.iter_mut().take(place as usize + 1) {
                // Any answer will do, and under load a later one is only further ahead.
                let earlier = round.get(&mail.from).filter(|said| said.0 == mail.incarnation);
                let last = earlier.map_or(last, |said| last.min(said.1));
                round.insert(mail.from, (mail.incarnation, last));
            }
        }
    }

    /// Closes the oldest round if it is fresh. Its reads may then be answered from the entries up
    /// to the one given, or from any later commit.
    pub fn take_fresh(&mut self, node: &Node) -> Option<Txid> {
        let round = self.rounds.front().filter(|_| !node.is_frozen())?;
        let Checkpoint { last: applied, roster } = node.log().checkpoint();
        // A node with a new data folder has none of the entries that it once acknowledged.
        let not_ahead: NodeSet = roster.those(|member| {
            round.get(&member.id).is_some_and(|&(incarnation, last)| {
                member.incarnation == Some(incarnation) && last <= applied
            })
        });
        // It may have learned since its own answer that its disk has gone back in time.
        let not_ahead = node.log_end().map_or(not_ahead.without(node.id()), |_| not_ahead);
        not_ahead.is_majority_of(roster.voters).then(|| {
            self.rounds.pop_front();
            self.oldest = self.oldest.wrapping_add(1);
            applied
        })
    }

    pub fn open_rounds(&self) -> usize {
        self.rounds.len()
    }
}

impl Node {
    /// None if damage or an old copy of its disk may have taken entries that it acknowledged.
    fn log_end(&self) -> Option<Txid> {
        self.ballot.lost.is_none().then(|| self.log.last())
    }

    /// The answer promises nothing, so it waits for no flush.
    pub(super) fn on_probe(&self, step: &mut Step, from: NodeId, nonce: u64) {
        if let Some(last) = self.log_end() {
            step.send(NodeSet::of(from), Message::LogEnd { nonce, last });
        }
    }
}
