//! Before the election, set the cluster's size to the number of followers seen, if that is odd.
//!
//! Each side of a partition then counts a majority of its own. The core resizes only after an
//! election, one voter at a time, through the log.

use super::{about, delivery, guide, letter, step};
use crate::models::view::listed;
use crate::models::{About, Guide, NodeView, Properties, Property, Step, StepKind, Violation};
use crate::{
    models::model::{Narrated, Space},
    protocol::Term,
};

/// Six followers, and the sequencer that they have lost.
const NODES: [&str; 7] = ["a1", "a2", "a3", "b1", "b2", "b3", "c1"];
const FOLLOWERS: usize = 6;
/// The follower that times out first in each site.
const RIVALS: [usize; 2] = [0, 3];

pub struct Resize(About);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct State {
    rivals: [Rival; 2],
    votes: [Option<usize>; FOLLOWERS],
}

/// Sets of followers are bits.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Rival {
    probing: bool,
    answered: u8,
    seen: u8,
    /// The size of the cluster, as it was when it stood.
    size: Option<u32>,
    votes: u8,
}

impl Rival {
    fn leads(&self) -> bool {
        let majority = |size| 1 + self.votes.count_ones() > size / 2;
        self.size.is_some_and(majority)
    }
}

/// Each names a rival, and then a follower.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Probe(usize),
    Answer(usize, usize),
    See(usize, usize),
    Stand(usize),
    Vote(usize, usize),
    Count(usize, usize),
}

impl Resize {
    pub fn new() -> Self {
        let scope = "Naive rule: before an election, shrink the cluster to the followers in sight, \
                     if they are an odd number, at least three. Six followers of seven nodes lose \
                     their sequencer, and the link between their two sites.";
        Self(about("naive-resize", scope, &NODES, Property::SingleLeader))
    }
}

fn others(rival: usize) -> impl Iterator<Item = usize> {
    (0..FOLLOWERS).filter(move |&follower| follower != RIVALS[rival])
}

/// The followers on the rival's side of the partition.
fn neighbours(rival: usize) -> impl Iterator<Item = usize> {
    RIVALS[rival] + 1..RIVALS[rival] + 3
}

impl Space for Resize {
    type State = State;
    type Action = Action;

    fn start(&self) -> State {
        State::default()
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for (r, rival) in state.rivals.iter().enumerate() {
            let has = |set: u8, follower: usize| set >> follower & 1 == 1;
            if !rival.probing {
                actions.push(Action::Probe(r));
            } else if rival.size.is_none() {
                let unseen = neighbours(r).filter(|&f| !has(rival.seen, f));
                actions.extend(unseen.map(|f| match has(rival.answered, f) {
                    false => Action::Answer(r, f),
                    true => Action::See(r, f),
                }));
                if state.votes[RIVALS[r]].is_none() {
                    actions.push(Action::Stand(r));
                }
            } else if !rival.leads() {
                let uncounted = neighbours(r).filter(|&f| !has(rival.votes, f));
                actions.extend(uncounted.filter_map(|f| match state.votes[f] {
                    None => Some(Action::Vote(r, f)),
                    Some(vote) => (vote == r).then_some(Action::Count(r, f)),
                }));
            }
        }
    }

    fn next(&self, state: &State, action: &Action) -> State {
        let mut next = state.clone();
        match *action {
            Action::Probe(r) => next.rivals[r].probing = true,
            Action::Answer(r, f) => next.rivals[r].answered |= 1 << f,
            Action::See(r, f) => next.rivals[r].seen |= 1 << f,
            Action::Stand(r) => {
                let seen = 1 + next.rivals[r].seen.count_ones();
                let shrinks = seen >= 3 && seen % 2 == 1;
                next.rivals[r].size = Some(if shrinks { seen } else { NODES.len() as u32 });
                next.votes[RIVALS[r]] = Some(r);
            }
            Action::Vote(r, f) => next.votes[f] = Some(r),
            Action::Count(r, f) => next.rivals[r].votes |= 1 << f,
        }
        next
    }

    fn found(&self, state: &State) -> Properties {
        let both_lead = state.rivals.iter().all(Rival::leads);
        Properties::from_iter(both_lead.then_some(Property::SingleLeader))
    }
}

impl Narrated for Resize {
    fn about(&self) -> &About {
        &self.0
    }

    fn guide(&self) -> Guide {
        guide(&["one election on each side of the partition, with its messages in any order"]).flawed(
            "Each side of a partition shrinks the cluster to the nodes that it can see, so each has a majority",
            "The real protocol changes the voters only through the log, one at a time, after an election.",
        )
    }

    fn remark(&self, state: &State, action: &Action) -> Option<String> {
        let Action::Stand(r) = *action else { return None };
        let (name, all) = (NODES[RIVALS[r]], NODES.len() as u32);
        let size = self.next(state, action).rivals[r].size.filter(|&size| size < all)?;
        Some(format!("{name} sees {size} of the {all} nodes, and takes them for the whole cluster"))
    }

    fn step(&self, state: &State, action: &Action) -> Step {
        let name = |r: usize| NODES[RIVALS[r]];
        let to_all = |r, kind| others(r).map(|f| letter(name(r), NODES[f], kind)).collect();
        let exchange = |r, f: usize, asked, answer| Step {
            sent: vec![letter(NODES[f], name(r), answer)],
            ..delivery(letter(name(r), NODES[f], asked))
        };
        let after = self.next(state, action).rivals;
        match *action {
            Action::Probe(r) => {
                let words = format!("{} has heard no sequencer for T", name(r));
                Step {
                    sent: to_all(r, "Probe"),
                    ..step(name(r), StepKind::Timer, "no-sequencer", words)
                }
            }
            Action::Answer(r, f) => exchange(r, f, "Probe", "Here"),
            Action::See(r, f) => delivery(letter(NODES[f], name(r), "Here")),
            Action::Stand(r) => {
                let size = after[r].size.unwrap_or_default();
                let words = format!("{} stops waiting for answers", name(r));
                Step {
                    outcomes: vec![
                        format!("takes the cluster's size to be {size}"),
                        "stands in term 2".into(),
                    ],
                    sent: to_all(r, "RequestVote"),
                    ..step(name(r), StepKind::Timer, "window", words)
                }
            }
            Action::Vote(r, f) => exchange(r, f, "RequestVote", "Vote"),
            Action::Count(r, f) => Step {
                outcomes: Vec::from_iter(after[r].leads().then(|| {
                    let (votes, size) = (1 + after[r].votes.count_ones(), after[r].size);
                    let size = size.unwrap_or_default();
                    format!("becomes sequencer of term 2 with {votes} votes of {size}")
                })),
                ..delivery(letter(NODES[f], name(r), "Vote"))
            },
        }
    }

    fn nodes(&self, state: &State) -> Vec<NodeView> {
        let view = |(node, name): (usize, &&str)| {
            let rival = RIVALS.iter().position(|&it| it == node);
            let rival = rival.map(|r| &state.rivals[r]);
            let vote = state.votes.get(node).copied().flatten();
            let size = rival.and_then(|it| it.size).unwrap_or(NODES.len() as u32);
            let mut notes = vec![("cluster size", size.to_string())];
            if let Some(rival) = rival.filter(|it| it.probing) {
                let seen = (0..FOLLOWERS).filter(|f| rival.seen >> f & 1 == 1);
                notes.push(("has seen", listed(&Vec::from_iter(seen.map(|f| NODES[f])))));
            }
            NodeView {
                name: (*name).into(),
                role: match rival {
                    Some(rival) if rival.leads() => "sequencer",
                    Some(rival) if rival.size.is_some() => "candidate",
                    Some(rival) if rival.probing => "pre-election",
                    _ if node == FOLLOWERS => "down",
                    _ => "follower",
                },
                term: vote.map_or(Term(1), |_| Term(2)),
                vote: vote.map(|r| NODES[RIVALS[r]].into()),
                notes,
                ..NodeView::default()
            }
        };
        NODES.iter().enumerate().map(view).collect()
    }

    fn violation(&self, _: &State, property: Property) -> Violation {
        let [a, b] = RIVALS.map(|rival| NODES[rival]);
        Violation {
            property,
            sentence: format!("{a} and {b} are both sequencer of term 2"),
            blame: vec![a.into(), b.into()],
        }
    }
}
