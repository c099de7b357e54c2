//! Nonsense from peers: huge numbers, unknown senders and rosters that no sequencer would write.

use std::sync::Arc;

use diarchy::protocol::{
    Credential, Durable, Effect, Entry, Envelope, Incarnation, Index, Input, Kind, LogSlice,
    Message, Node, NodeId, NodeSet, Order, Roster, Settings, Term, Time, Timer, Txid,
};
use proptest::prelude::*;

use super::{member, seeded};

/// Draws values that are mostly near the node's own, so that they get past its first checks.
struct Dice(std::vec::IntoIter<u8>);

impl Dice {
    fn roll(&mut self, sides: u8) -> u8 {
        self.0.next().unwrap_or(0) % sides
    }

    fn toss(&mut self) -> bool {
        self.roll(2) == 1
    }

    fn near(&mut self, own: u64) -> u64 {
        match self.roll(40) {
            0 => u64::MAX,
            1 => u64::MAX - 1,
            2 | 3 => 0,
            4..8 => own.saturating_sub(1),
            8..14 => own.saturating_add(1),
            _ => own,
        }
    }

    fn node(&mut self) -> NodeId {
        NodeId::new([0, 1, 1, 2, 2, 63][usize::from(self.roll(6))])
    }

    fn nodes(&mut self) -> NodeSet {
        (0..self.roll(5)).map(|_| self.node()).collect()
    }

    fn txid(&mut self, node: &Node) -> Txid {
        let last = node.log().last();
        Txid { term: Term(self.near(last.term.0)), index: Index(self.near(last.index.0)) }
    }

    fn roster(&mut self) -> Roster {
        Roster {
            members: (0..self.roll(8))
                .map(|_| member(self.node().number(), self.roll(2)))
                .collect(),
            voters: self.nodes(),
            in_sync: self.nodes(),
            processor: self.node(),
            min_sites: self.roll(3),
            preferred_site: format!("s{}", self.roll(3)),
            dropped: self.nodes(),
            newest: self.node(),
        }
    }

    fn slice(&mut self, node: &Node, term: u64) -> LogSlice {
        let entries = (0..self.roll(3)).map(|_| {
            let is_roster = self.roll(4) == 0;
            let kind = if is_roster {
                Kind::Roster(self.roster().into())
            } else {
                Kind::Command("x".into())
            };
            Entry { term: Term(self.near(term)), time: Time::ZERO, kind }
        });
        let entries = entries.collect();
        LogSlice {
            entries,
            previous: self.txid(node),
            commit: Index(self.near(node.log().last().index.0)),
        }
    }

    fn message(&mut self, node: &Node) -> Message {
        let (term, txid) = (self.near(node.term().0), self.txid(node));
        let (round, index) = (self.near(node.round().unwrap_or(Term(term)).0), txid.index);
        match self.roll(24) {
            0 => Message::Sync { term: Term(term), slice: self.slice(node, term) },
            1 => Message::RequestVote { term: Term(term), txid },
            2 => Message::Reject { term: Term(term), hint: index },
            3 => Message::Commit { term: Term(term), index },
            4 => Message::Offer { term: Term(term), base: txid },
            5 => Message::Handover { term: Term(term), to: self.node() },
            6 => Message::Fetch { round: Term(round), after: index },
            7 => Message::Copy {
                round: Term(round),
                last: txid,
                slice: self.slice(node, txid.term.0),
            },
            8 | 9 => Message::Endorse { round: Term(round), txid },
            10 | 11 => Message::Vote { term: Term(term), txid },
            16 => Message::Inquire { nonce: 1, term: Term(term) },
            17 | 18 => {
                let (granted, voters, sure) = (self.toss(), self.nodes(), self.toss());
                Message::Testify { nonce: 1, term: Term(term), granted, last: txid, voters, sure }
            }
            19 => Message::Canvass { term: Term(term), successor: self.node() },
            20 => Message::Support { term: Term(term) },
            21 => Message::KeepAlive { term: Term(term) },
            22 => Message::Probe { nonce: 1 },
            23 => Message::LogEnd { nonce: 1, last: txid },
            12 | 13 => Message::Ack { term: Term(term), index, aside: self.toss() },
            _ => {
                let (backed, reply) = (self.toss(), self.toss());
                let credential = Credential {
                    round: Term(round),
                    txid,
                    backed,
                    standby: false,
                    faults: 0,
                    preferred: true,
                };
                Message::Credential { credential, reply }
            }
        }
    }

    fn timer(&mut self) -> Timer {
        let own = [Timer::NoSequencer, Timer::Window, Timer::Retry, Timer::Heartbeat];
        let peers = [Timer::Silence, Timer::Absence, Timer::Lag, Timer::Penalty, Timer::Steady];
        match usize::from(self.roll(16)) {
            nth @ 0..8 => own[nth / 2],
            nth @ 8..13 => peers[nth - 8](self.node()),
            13 => Timer::SlowFlush,
            14 => Timer::Inquiry,
            _ => Timer::Handover,
        }
    }

    fn input(&mut self, node: &Node) -> Input {
        match self.roll(32) {
            0..5 => Input::BatchEnd,
            5..9 => Input::Flushed,
            9..13 => Input::Timer(self.timer()),
            13 => Input::Propose("x".into()),
            14 => Input::Compacted(Index(self.near(node.commit().0))),
            15 => Input::Order(Order::Switchover(self.node())),
            16 => Input::Order(Order::Remove(self.node())),
            17 => Input::StandAside(self.toss()),
            18 if let Message::Credential { credential, .. } = self.message(node) => {
                Input::Relayed(self.node(), credential)
            }
            19 if self.roll(8) == 0 => {
                let Txid { term, index: acked } = self.txid(node);
                Input::Reminded { term, acked, nonce: 1 }
            }
            21 if self.toss() => Input::Congested { peer: self.node(), taken: self.roll(2).into() },
            20 if self.roll(8) == 0 => {
                let (term_starts, commit) = (vec![self.txid(node)], self.txid(node).index);
                Input::Lineage { peer: self.node(), term_starts, commit }
            }
            _ => {
                let incarnation = Incarnation((self.roll(30) == 0).into());
                Input::Message(Envelope {
                    from: self.node(),
                    incarnation,
                    message: self.message(node),
                })
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_input_makes_a_node_panic_or_break_its_contract_with_the_runtime(
        rolls in proptest::collection::vec(any::<u8>(), 1500),
        members in 1..4u8,
    ) {
        let (id, settings, mut effects) = (NodeId::new(0), Settings::default(), Vec::new());
        let founding = Roster::founding((0..members).map(|n| member(n, 0)).collect(), 1, "s0".into());
        let disk = Durable::new(Arc::new(founding));
        let mut node = Node::restart(id, Incarnation(0), disk, &settings, &mut effects);
        let (mut dice, mut applied) = (Dice(rolls.into_iter()), Index::ZERO);
        while dice.0.len() > 0 {
            let (input, term) = (dice.input(&node), node.term());
            let before = node.clone();
            node.step(&settings, input, &mut effects);
            // Nonsense often looks like lost commits, and a frozen node would ignore the rest.
            if node.is_frozen() {
                node = before;
            }
            prop_assert!(node.term() >= term && node.log().last().term <= node.term());
            for effect in effects.drain(..) {
                match effect {
                    Effect::Send { to, .. } => prop_assert!(!to.is_empty() && !to.contains(id)),
                    Effect::Apply { first, entries } => {
                        prop_assert_eq!(first, applied + 1);
                        applied += entries.len() as u64;
                    }
                    _ => {}
                }
            }
        }
    }
}
