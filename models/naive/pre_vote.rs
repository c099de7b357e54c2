//! Approve every peer unless it has a lower txid or more faults than I; whoever is approved by a
//! majority stands.
//!
//! Approval is not exclusive, so two can stand; and it is not an order, so none may. The core
//! ranks all credentials in one order, and endorses once.

use super::{about, delivery, guide, letter, step};
use crate::models::{
    About, EntryView, Guide, Letter, NodeView, Properties, Property, Step, StepKind, Violation,
};
use crate::{
    models::model::{Narrated, Space},
    protocol::{Index, Term},
};

/// The two followers, and the sequencer that they have lost.
const NODES: [&str; 3] = ["b1", "c1", "a1"];

pub struct PreVote {
    about: About,
    last_index: [u64; 2],
    faults: [u32; 2],
}

/// How far one follower's request has got.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Request {
    Unsent,
    Sent,
    Answered,
    AnswerHeard,
}

impl PreVote {
    pub fn equals() -> Self {
        let scope = "Naive rule: approve any peer that is not behind me and has no more faults. \
                     Two equal followers of three nodes lose their sequencer.";
        Self {
            about: about("naive-pre-vote", scope, &NODES, Property::NoSplitVote),
            last_index: [1, 1],
            faults: [0, 0],
        }
    }

    pub fn rivals() -> Self {
        let scope = "Naive rule: approve any peer that is not behind me and has no more faults. \
                     Of two followers, one has the later txid and the other fewer faults.";
        Self {
            about: about("naive-veto", scope, &NODES, Property::SomeCandidate),
            last_index: [2, 1],
            faults: [1, 0],
        }
    }

    /// Why the other follower turns `asker` down.
    fn objection(&self, asker: usize) -> Option<&'static str> {
        if self.last_index[asker] < self.last_index[1 - asker] {
            Some("a lower txid")
        } else if self.faults[asker] > self.faults[1 - asker] {
            Some("more faults")
        } else {
            None
        }
    }

    /// With its own approval, one more is a majority of three.
    fn stands(&self, state: &[Request; 2], asker: usize) -> bool {
        state[asker] == Request::AnswerHeard && self.objection(asker).is_none()
    }

    fn request(&self, asker: usize) -> Letter {
        let (index, faults) = (self.last_index[asker], self.faults[asker]);
        Letter {
            words: format!("PreVote (txid 1:{index}, faults {faults})"),
            ..letter(NODES[asker], NODES[1 - asker], "PreVote")
        }
    }

    fn answer(&self, asker: usize) -> Letter {
        let kind = self.objection(asker).map_or("Approve", |_| "Veto");
        letter(NODES[1 - asker], NODES[asker], kind)
    }
}

impl Space for PreVote {
    type State = [Request; 2];
    /// The follower whose request moves on.
    type Action = usize;

    fn start(&self) -> Self::State {
        [Request::Unsent; 2]
    }

    fn actions(&self, state: &Self::State, actions: &mut Vec<usize>) {
        actions.extend((0..2).filter(|&asker| state[asker] != Request::AnswerHeard));
    }

    fn next(&self, state: &Self::State, &asker: &usize) -> Self::State {
        let mut next = *state;
        next[asker] = match state[asker] {
            Request::Unsent => Request::Sent,
            Request::Sent => Request::Answered,
            Request::Answered | Request::AnswerHeard => Request::AnswerHeard,
        };
        next
    }

    fn found(&self, state: &Self::State) -> Properties {
        match (0..2).filter(|&asker| self.stands(state, asker)).count() {
            2 => Property::NoSplitVote.into(),
            0 if *state == [Request::AnswerHeard; 2] => Property::SomeCandidate.into(),
            _ => Properties::NONE,
        }
    }
}

impl Narrated for PreVote {
    fn about(&self) -> &About {
        &self.about
    }

    fn guide(&self) -> Guide {
        let cause = if self.about.breaks.contains(Property::NoSplitVote) {
            "A follower approves every peer that is no worse than itself, so two equals approve each other"
        } else {
            "A follower vetoes a peer that is worse on either count, so two followers can veto each other"
        };
        guide(&["one round, with its messages in any order"]).flawed(
            cause,
            "The real pre-election ranks all nodes in one order, and each node endorses only the best that it has heard.",
        )
    }

    fn remark(&self, state: &Self::State, &asker: &usize) -> Option<String> {
        let (name, other) = (NODES[asker], NODES[1 - asker]);
        (state[asker] == Request::Sent).then(|| match self.objection(asker) {
            Some(why) => format!("{other} vetoes {name}, which has {why}"),
            None => format!("{other} approves {name}, which is no worse"),
        })
    }

    fn step(&self, state: &Self::State, &asker: &usize) -> Step {
        let name = NODES[asker];
        match state[asker] {
            Request::Unsent => {
                let words = format!("{name} has heard no sequencer for T");
                Step {
                    sent: vec![self.request(asker)],
                    ..step(name, StepKind::Timer, "no-sequencer", words)
                }
            }
            Request::Sent => {
                let objection = self.objection(asker);
                let objection = objection.map(|why| format!("finds that {name} has {why}"));
                Step {
                    sent: vec![self.answer(asker)],
                    outcomes: objection.into_iter().collect(),
                    ..delivery(self.request(asker))
                }
            }
            Request::Answered | Request::AnswerHeard => Step {
                outcomes: vec![match self.objection(asker) {
                    None => "has a majority, so stands in term 2".into(),
                    Some(_) => "has no majority, so does not stand".into(),
                }],
                ..delivery(self.answer(asker))
            },
        }
    }

    fn nodes(&self, state: &Self::State) -> Vec<NodeView> {
        let entry = |index| EntryView {
            index,
            term: Term(1),
            roster: false,
            words: format!("command {index}"),
        };
        let follower = |asker: usize| {
            let (role, term) = match state[asker] {
                Request::Unsent => ("follower", 1),
                _ if self.stands(state, asker) => ("candidate", 2),
                _ => ("pre-election", 1),
            };
            NodeView {
                name: NODES[asker].into(),
                role,
                term: Term(term),
                log: Index(1).through(Index(self.last_index[asker])).map(entry).collect(),
                flushed: Index(self.last_index[asker]),
                commit: Index(1),
                notes: vec![("faults", self.faults[asker].to_string())],
                ..NodeView::default()
            }
        };
        let lost = NodeView {
            name: NODES[2].into(),
            role: "down",
            term: Term(1),
            notes: Vec::new(),
            ..follower(0)
        };
        vec![follower(0), follower(1), lost]
    }

    fn violation(&self, _: &Self::State, property: Property) -> Violation {
        let [a, b, _] = NODES;
        let sentence = match (self.objection(0), self.objection(1)) {
            (Some(first), Some(second)) => format!(
                "nobody stands: {a} is vetoed for {first}, and {b} for {second}, in every round"
            ),
            _ => format!("{a} and {b} are both candidates in term 2"),
        };
        Violation { property, sentence, blame: vec![a.into(), b.into()] }
    }
}
