//! Packs a run into a [`Story`], one step at a time.

use std::collections::HashSet;

use super::post::Post;
use super::story::{PackedStep, Story, Tables, Truth};
use super::table::Id;
use crate::models::{About, Finding, Guide, Lane, Letter, NodeView, Step, StepKind};

/// The page has room for no more of a log's end.
const LOG_ENTRIES: usize = 12;

const MOST_STEPS: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
#[error("it has {0} steps, and a page holds {MOST_STEPS} at most; save a shorter run")]
pub struct TooLong(usize);

impl TooLong {
    pub(super) fn check(steps: usize) -> Result<(), Self> {
        if steps > MOST_STEPS { Err(Self(steps)) } else { Ok(()) }
    }
}

/// A story that is still being told.
pub struct Telling {
    story: Story,
    post: Post,
    /// The latest view of each lane.
    views: Vec<Id>,
    /// The letters that were heartbeats, or answers to one, when last sent.
    heartbeats: HashSet<Id>,
}

impl Telling {
    /// Starts at the first state. A node that `about` leaves out gets a lane when it is first named.
    pub fn new(mut about: About, nodes: &[NodeView], findings: Vec<Finding>) -> Self {
        let lanes = std::mem::take(&mut about.nodes);
        let story = Story {
            about,
            guide: Guide::default(),
            actions: None,
            check: None,
            notice: None,
            failure: None,
            divergences: Vec::new(),
            faults: Vec::new(),
            remarks: Vec::new(),
            pictures: Vec::new(),
            micros: Vec::new(),
            properties: Vec::new(),
            start: Vec::new(),
            steps: Vec::new(),
            tables: Tables::default(),
        };
        let mut telling =
            Self { story, post: Post::default(), views: Vec::new(), heartbeats: HashSet::new() };
        for lane in lanes {
            telling.add_lane(lane);
        }
        telling.see(nodes);
        telling.story.start.clone_from(&telling.views);
        telling.judge(findings);
        telling
    }

    /// Adds a step, with the state after it. `nodes` and `findings` may leave out what is unchanged.
    pub fn push(&mut self, step: &Step, nodes: &[NodeView], findings: Vec<Finding>) {
        let number = self.story.steps.len() as Id + 1;
        let lane = self.lane(&step.choice.node);
        let got = step.delivered.as_ref().map(|letter| self.letter(letter));
        let got = got.map(|letter| (letter, self.post.deliver(letter)));
        let sent: Vec<Id> = step.sent.iter().map(|letter| self.send(letter, number)).collect();
        let changed = self.see(nodes);

        let mut letters = sent.iter().chain(got.as_ref().map(|got| &got.0));
        let is_routine =
            matches!(step.kind, StepKind::Delivery | StepKind::Timer | StepKind::Local)
                && step.outcomes.is_empty()
                && changed.is_empty()
                && letters.all(|letter| self.heartbeats.contains(letter));

        let Tables { texts, lists, .. } = &mut self.story.tables;
        self.story.steps.push(PackedStep {
            lane,
            kind: step.kind,
            words: texts.text(&step.choice.words),
            outcomes: lists.id(step.outcomes.iter().map(|it| texts.text(it)).collect()),
            got,
            sent: lists.id(sent),
            lost: lists.id(Vec::new()),
            changed: lists.id(changed),
            is_routine,
        });
        self.judge(findings);
    }

    pub fn finish(mut self) -> Story {
        for lost in self.post.lost().chunk_by(|a, b| a.0 == b.0) {
            let letters = self.story.tables.lists.id(lost.iter().map(|it| it.1).collect());
            self.story.steps[lost[0].0 as usize - 1].lost = letters;
        }
        self.story
    }

    fn lane(&mut self, name: &str) -> Id {
        let known = self.story.about.nodes.iter().position(|lane| lane.name == name);
        let unplaced = || Lane { name: name.into(), site: "unknown".into(), standby: false };
        known.map_or_else(|| self.add_lane(unplaced()), |lane| lane as Id)
    }

    fn add_lane(&mut self, lane: Lane) -> Id {
        let id = self.views.len() as Id;
        self.story.about.nodes.push(lane);
        let absent = self.view(id, &NodeView { role: "unrecorded", ..NodeView::default() });
        self.views.push(absent);
        self.story.start.push(absent);
        id
    }

    fn letter(&mut self, letter: &Letter) -> Id {
        let (from, to) = (self.lane(&letter.from), self.lane(&letter.to));
        let Tables { texts, letters, .. } = &mut self.story.tables;
        let [kind, label, words] =
            [letter.kind, &letter.label, &letter.words].map(|it| texts.text(it));
        letters.id([from, to, kind, label, words])
    }

    /// A heartbeat is answered by an `Ack` that says nothing new.
    fn send(&mut self, letter: &Letter, step: Id) -> Id {
        let id = self.letter(letter);
        let is_repeat = self.post.send(id, step);
        if letter.kind == "Heartbeat" || letter.kind == "Ack" && is_repeat {
            self.heartbeats.insert(id);
        }
        id
    }

    /// Gives the views that are new.
    fn see(&mut self, nodes: &[NodeView]) -> Vec<Id> {
        let mut changed = Vec::new();
        for node in nodes {
            let lane = self.lane(&node.name);
            let view = self.view(lane, node);
            if std::mem::replace(&mut self.views[lane as usize], view) != view {
                changed.push(view);
            }
        }
        changed
    }

    fn view(&mut self, lane: Id, node: &NodeView) -> Id {
        let Tables { texts, lists, entries, views, .. } = &mut self.story.tables;
        let log = node.log[node.log.len().saturating_sub(LOG_ENTRIES)..].iter();
        let log = log.map(|it| entries.id((it.index, it.term, it.roster, texts.text(&it.words))));
        let log = lists.id(log.collect());
        let notes = node.notes.iter().flat_map(|(label, value)| [*label, value]);
        let notes = lists.id(notes.map(|it| texts.text(it)).collect());
        let (role, vote) = (texts.text(node.role), node.vote.as_ref().map(|it| texts.text(it)));
        views.id((
            lane,
            role,
            node.processor,
            node.term,
            vote,
            log,
            node.flushed,
            node.commit,
            notes,
        ))
    }

    fn judge(&mut self, findings: Vec<Finding>) {
        let (step, truths) = (self.story.steps.len(), &mut self.story.properties);
        for Finding { property: name, says, is_true, violation, .. } in findings {
            let change = (step, is_true, violation.map(Into::into));
            match truths.iter_mut().find(|truth| truth.name == name) {
                Some(truth) if truth.changes.last().is_some_and(|last| last.1 == is_true) => {}
                Some(truth) => truth.changes.push(change),
                None => {
                    let witness = name.is_witness();
                    truths.push(Truth { name, says, witness, changes: vec![change] });
                }
            }
        }
    }
}
