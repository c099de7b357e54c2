//! Commit once every node has acknowledged, with no roster.
//!
//! One dead replica then blocks every commit for ever. The core waits for all of `in_sync`, and
//! takes a silent replica out of it.

use super::{about, delivery, guide, letter, step};
use crate::models::{
    About, EntryView, Guide, NodeView, Properties, Property, Step, StepKind, Violation,
};
use crate::{
    models::model::{Narrated, Space},
    protocol::{Index, Term},
};

const NODES: [&str; 3] = ["a1", "b1", "b2"];
const SEQUENCER: usize = 0;
const PROCESSOR: usize = 1;
/// It has no role, so nothing but the rule makes the rest depend on it.
const REPLICA: usize = 2;

pub struct AllAck(About);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct State {
    /// A node flushes and acknowledges the entry in the step that brings it.
    holds: [bool; 3],
    counted: [bool; 3],
    replica_down: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Append(usize),
    Count(usize),
    Crash,
}

impl AllAck {
    pub fn new() -> Self {
        let scope = "Naive rule: commit once every node has acknowledged, with no roster. Three \
                     nodes and one entry; the replica with no role may die.";
        Self(about("naive-all-ack", scope, &NODES, Property::NeverStuck))
    }
}

impl State {
    fn is_committed(&self) -> bool {
        self.counted == [true; 3]
    }
}

impl Space for AllAck {
    type State = State;
    type Action = Action;

    fn start(&self) -> State {
        State::default()
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for node in 0..NODES.len() {
            let is_up = node != REPLICA || !state.replica_down;
            let was_sent = node == SEQUENCER || state.holds[SEQUENCER];
            if !state.holds[node] && is_up && was_sent {
                actions.push(Action::Append(node));
            } else if state.holds[node] && !state.counted[node] {
                actions.push(Action::Count(node));
            }
        }
        if !state.replica_down {
            actions.push(Action::Crash);
        }
    }

    fn next(&self, state: &State, action: &Action) -> State {
        let mut next = state.clone();
        match *action {
            Action::Append(node) => {
                next.holds[node] = true;
                next.counted[node] = node == PROCESSOR;
            }
            Action::Count(node) => next.counted[node] = true,
            Action::Crash => next.replica_down = true,
        }
        next
    }

    fn found(&self, state: &State) -> Properties {
        let mut actions = Vec::new();
        self.actions(state, &mut actions);
        let is_stuck = actions.is_empty() && !state.is_committed();
        Properties::from_iter(is_stuck.then_some(Property::NeverStuck))
    }
}

impl Narrated for AllAck {
    fn about(&self) -> &About {
        &self.0
    }

    fn guide(&self) -> Guide {
        guide(&["one entry", "the death of b2 at any moment"]).flawed(
            "A commit waits for every node, so one dead replica blocks it for ever",
            "The real protocol waits only for the in-sync replicas, and drops a silent one from that set.",
        )
    }

    fn remark(&self, state: &State, action: &Action) -> Option<String> {
        let [sequencer, _, replica] = NODES;
        match *action {
            Action::Append(SEQUENCER) => {
                Some(format!("{sequencer} sends an entry that all three must acknowledge"))
            }
            Action::Crash if !state.holds[REPLICA] => Some(format!("{replica} dies without it")),
            _ => None,
        }
    }

    fn step(&self, state: &State, action: &Action) -> Step {
        let sync = |to: usize| letter(NODES[SEQUENCER], NODES[to], "Sync");
        let ack = |from: usize| letter(NODES[from], NODES[PROCESSOR], "Ack");
        let mut step = match *action {
            Action::Append(SEQUENCER) => {
                let name = NODES[SEQUENCER];
                let words = format!("a client proposes a command to {name}");
                Step {
                    sent: vec![sync(PROCESSOR), sync(REPLICA), ack(SEQUENCER)],
                    ..step(name, StepKind::Proposal, "propose", words)
                }
            }
            Action::Append(node) => Step {
                sent: Vec::from_iter((node != PROCESSOR).then(|| ack(node))),
                ..delivery(sync(node))
            },
            Action::Count(node) => delivery(ack(node)),
            Action::Crash => {
                let name = NODES[REPLICA];
                step(name, StepKind::Crash, "crash", format!("{name} dies"))
            }
        };
        if matches!(action, Action::Append(_)) {
            step.outcomes.push("stores entry 1:1".into());
        }
        if !state.is_committed() && self.next(state, action).is_committed() {
            step.outcomes.push("commits entry 1:1".into());
        }
        step
    }

    fn nodes(&self, state: &State) -> Vec<NodeView> {
        let view = |node: usize| NodeView {
            name: NODES[node].into(),
            role: match node {
                SEQUENCER => "sequencer",
                REPLICA if state.replica_down => "down",
                _ => "follower",
            },
            processor: node == PROCESSOR,
            term: Term(1),
            log: Vec::from_iter(state.holds[node].then(|| EntryView {
                index: Index(1),
                term: Term(1),
                roster: false,
                words: "command".into(),
            })),
            flushed: Index(state.holds[node].into()),
            commit: Index((node == PROCESSOR && state.is_committed()).into()),
            ..NodeView::default()
        };
        (0..NODES.len()).map(view).collect()
    }

    fn violation(&self, _: &State, property: Property) -> Violation {
        let [a, b, dead] = NODES;
        Violation {
            property,
            sentence: format!(
                "entry 1:1 is on the disks of {a} and {b}, but {b} waits for ever for the dead {dead}"
            ),
            blame: vec![b.into(), dead.into()],
        }
    }
}
