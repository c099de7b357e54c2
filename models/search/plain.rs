//! The space with no reduction: each delivery, flush, timer and fault is a step. Users see this one.

use std::sync::{Arc, Mutex, MutexGuard};

use itertools::Itertools;

use super::checked::search;
use super::intern::{Id, Memo};
use super::tables::{Addressed, Edge, Inbox, Output, Post, Tables};
use super::unfold::shrink;
use crate::models::cluster::{Cause, Host, MOST_NODES, Outcome, Parcel, Stall, Start, World};
use crate::models::invariants::{Fact, History};
use crate::models::model::{Narrated, Space};
use crate::models::run::{self, Goal};
use crate::models::view::listed;
use crate::models::{
    About, Choice, Control, Guide, Narrator, NodeView, Properties, Property, Step, StepKind,
    Violation,
};
use crate::protocol::{Index, Input, NodeId};

pub struct Plain {
    pub about: About,
    pub world: World,
    tables: Mutex<Tables>,
    start: State,
    edges: Memo<Addressed<Host>, Arc<[Edge]>>,
    delivered: Memo<Meeting<Inbox>, Id<Inbox>>,
    recorded: Memo<Meeting<History>, (Id<History>, Properties)>,
    stalls: Memo<[Id<Host>; MOST_NODES], bool>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct State {
    pub hosts: [Id<Host>; MOST_NODES],
    pub inboxes: [Id<Inbox>; MOST_NODES],
    pub history: Id<History>,
    /// What `history` has found.
    found: Properties,
}

/// An output, as it reaches a node's inbox or leaves a node for the history.
type Meeting<T> = (Id<T>, NodeId, Id<Output>);

pub type Action = (NodeId, Edge);

pub fn place(node: NodeId) -> usize {
    node.number().into()
}

impl Plain {
    pub fn new(about: About, world: World, start: Start) -> Self {
        let mut tables = Tables::new(world.clone());
        let packets = start.packets.into_iter();
        let post: Post =
            packets.map(|it| (it.to, tables.causes.id(Cause::Deliver(it.parcel)))).collect();
        let empty = tables.inboxes.id(Inbox::new());
        let mut state = State { found: start.history.found(), ..State::default() };
        state.history = tables.histories.id(start.history);
        for (node, host) in world.nodes().zip(start.hosts) {
            state.hosts[place(node)] = tables.hosts.id(host);
            state.inboxes[place(node)] = tables.deliver(empty, node, &post);
        }
        Self {
            about,
            world,
            tables: Mutex::new(tables),
            start: state,
            edges: Memo::default(),
            delivered: Memo::default(),
            recorded: Memo::default(),
            stalls: Memo::default(),
        }
    }

    pub fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().expect("the core has not panicked")
    }

    /// Whether it is searched with reductions.
    pub fn folds(&self) -> bool {
        self.world.scope.reductions.fold && !self.world.judges_recovery()
    }

    pub fn edges(&self, state: &State, node: NodeId) -> Arc<[Edge]> {
        let (host, inbox) = (state.hosts[place(node)], state.inboxes[place(node)]);
        self.edges.get((host, inbox), || {
            let (mut tables, mut edges) = (self.tables(), Vec::new());
            let inbox = tables.inboxes[inbox].clone();
            tables.edges(host, &inbox, &mut edges);
            edges.into()
        })
    }

    fn hosts(&self, state: &State) -> Vec<Arc<Host>> {
        let tables = self.tables();
        self.world.nodes().map(|node| tables.hosts[state.hosts[place(node)]].clone()).collect()
    }

    fn stall(&self, state: &State) -> Option<Stall> {
        self.world.stall(&self.hosts(state).iter().map(Arc::as_ref).collect_vec())
    }

    /// Takes the action on the core again, for the effects that the tables leave out.
    fn replay(&self, state: &State, &(node, edge): &Action) -> (Arc<Host>, Arc<Cause>, Outcome) {
        let (host, cause) = {
            let tables = self.tables();
            (tables.hosts[state.hosts[place(node)]].clone(), tables.causes[edge.cause].clone())
        };
        let outcome = self.world.step(&host, &cause).expect("an edge is a step");
        (host, cause, outcome)
    }

    fn narrator(&self) -> Narrator<'_> {
        Narrator(&self.world.everyone)
    }
}

impl Space for Plain {
    type State = State;
    type Action = Action;

    fn start(&self) -> State {
        self.start.clone()
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for node in self.world.nodes() {
            actions.extend(self.edges(state, node).iter().map(|&edge| (node, edge)));
        }
    }

    fn next(&self, state: &State, &(node, Edge { target, output, .. }): &Action) -> State {
        let mut next = state.clone();
        next.hosts[place(node)] = target;
        if output == Id::default() {
            return next;
        }
        for to in self.world.nodes().filter(|&to| to != node) {
            let inbox = state.inboxes[place(to)];
            next.inboxes[place(to)] = self.delivered.get((inbox, to, output), || {
                let mut tables = self.tables();
                let output = tables.outputs[output].clone();
                tables.deliver(inbox, to, &output.post)
            });
        }
        (next.history, next.found) = self.recorded.get((state.history, node, output), || {
            let mut tables = self.tables();
            let facts = tables.outputs[output].facts;
            let history = tables.record(state.history, node, facts);
            (history, tables.histories[history].found())
        });
        next
    }

    fn found(&self, state: &State) -> Properties {
        let stalls = || self.stalls.get(state.hosts, || self.stall(state).is_some());
        if self.world.judges_recovery() && stalls() {
            state.found.with(Property::Recovers)
        } else {
            state.found
        }
    }
}

impl Narrated for Plain {
    fn about(&self) -> &About {
        &self.about
    }

    fn guide(&self) -> Guide {
        self.world.guide()
    }

    fn remark(&self, state: &State, action: &Action) -> Option<String> {
        let (host, cause, outcome) = self.replay(state, action);
        self.world.remark(&host, &cause, &outcome)
    }

    fn step(&self, state: &State, action: &Action) -> Step {
        let (node, (host, cause, outcome)) = (action.0, self.replay(state, action));
        let (narrator, effects) = (self.narrator(), &outcome.effects);
        let me = narrator.name(node);
        let input = |input| narrator.step(node, &input, effects);
        let other = |kind, name: &str, words: &str| {
            let (name, words) = (format!("{me}.{name}"), format!("{me} {words}"));
            narrator.happening(node, kind, Choice { name, node: me.clone(), words }, effects)
        };
        let mut step = match Cause::clone(&cause) {
            Cause::Deliver(Parcel::Mail(envelope)) => input(Input::Message(envelope)),
            Cause::Deliver(Parcel::Snapshot(from, entries)) => {
                let (from, last) = (narrator.name(from), entries.len());
                let words = format!("fetches {from}'s snapshot up to index {last}");
                other(StepKind::Local, &format!("fetch-{last}.{from}"), &words)
            }
            Cause::Timer(timer) => input(Input::Timer(timer)),
            Cause::Flush if self.world.has_lying_disk(node) => {
                other(StepKind::Flush, "flush", "is told of a flush that its disk has not done")
            }
            Cause::Flush => input(Input::Flushed),
            Cause::BatchEnd => input(Input::BatchEnd),
            Cause::Propose => input(host.proposal()),
            Cause::Read => other(StepKind::Local, "read", "begins a read"),
            Cause::Give(given) => input(given),
            Cause::Endorse(to) => {
                let to = narrator.name(to);
                other(StepKind::Timer, &format!("endorse.{to}"), &format!("chooses {to}"))
            }
            Cause::Nominate(to) => {
                let to = narrator.name(to);
                let words = format!("names {to} as the one whom all may endorse next");
                other(StepKind::Local, &format!("nominate.{to}"), &words)
            }
            Cause::Load(peer, first, last) => {
                let peer = narrator.name(peer);
                let words = format!("reads entries {first} to {last} for {peer}");
                other(StepKind::Local, &format!("load-{first}-{last}.{peer}"), &words)
            }
            Cause::Compact => input(Input::Compacted(host.node.log().applied())),
            Cause::Crash if self.world.forgets_term(node) => {
                other(StepKind::Crash, "crash", "crashes, and restarts with its term forgotten")
            }
            Cause::Crash => other(StepKind::Crash, "crash", "crashes and restarts"),
            Cause::Wipe => other(StepKind::Crash, "wipe", "restarts with an empty disk"),
            Cause::RollBack => other(
                StepKind::Crash,
                "roll-back",
                "restarts in doubt, from an old copy of its disk",
            ),
            Cause::Damage(kept) => {
                let words = format!("restarts with its log cut to index {kept} by damage");
                other(StepKind::Crash, &format!("damage-{kept}"), &words)
            }
        };
        let (old, new) = (&host.node, &outcome.host.node);
        if outcome.facts.iter().any(|fact| matches!(fact, Fact::Read(..))) {
            step.outcomes.push(format!("answers a read as of {}", new.log().checkpoint().last));
        }
        if let Some(round) = new.round().filter(|_| new.round() != old.round()) {
            step.outcomes.insert(0, format!("enters round {round}"));
        }
        let vote = new.ballot().vote.filter(|_| new.ballot() != old.ballot());
        if let Some(vote) = vote.filter(|_| step.kind != StepKind::Crash) {
            let whom = if vote == node { "itself".into() } else { narrator.name(vote) };
            step.outcomes.insert(0, format!("votes for {whom} in term {}", new.term()));
        } else if new.term() > old.term() {
            step.outcomes.insert(0, format!("moves to term {}", new.term()));
        }
        step
    }

    fn nodes(&self, state: &State) -> Vec<NodeView> {
        let view = |host: &Arc<Host>| {
            let (id, mut view) = (host.node.id(), self.narrator().node(&host.node, 0));
            let log =
                Index(1).onward().zip(host.log()).skip(host.node.log().base().index.0 as usize);
            view.log = log.map(|(index, entry)| self.narrator().entry(index, entry)).collect();
            if self.world.scope.dead.contains(&id) {
                view.role = "down";
            }
            if self.world.has_lying_disk(id) {
                let (term, last) = (host.disk.ballot.term, host.disk.log.len());
                view.notes.push(("really on disk", format!("term {term}, log to index {last}")));
            }
            view
        };
        self.hosts(state).iter().map(view).collect()
    }

    fn violation(&self, state: &State, property: Property) -> Violation {
        let history = self.tables().histories[state.history].clone();
        let recorded = history.violations().iter().find(|it| it.property == property);
        recorded.cloned().unwrap_or_else(|| {
            let Stall { hub, links } = self.stall(state).expect("only `recovers` is not recorded");
            let name = |id| self.narrator().name(id);
            let links = links.iter().map(|&(a, b)| format!("{}-{}", name(a), name(b)));
            let sentence = format!(
                "with the links {} and no more faults, {} reaches a quorum, yet nothing commits",
                listed(&links.collect_vec()),
                name(hub)
            );
            Violation { property, sentence, blame: vec![name(hub)] }
        })
    }

    fn shortest(
        self: &Arc<Self>,
        from: &State,
        sought: Properties,
        control: &Control,
    ) -> Result<Vec<Action>, bool> {
        let takes_turns = !sought.contains(Property::Recovers);
        let space = Arc::new(InTurns { plain: self.clone(), takes_turns });
        let search = run::breadth_first(&space, (from.clone(), None), Goal::any(sought), control);
        search.path.ok_or(search.complete)
    }

    fn any_path(
        self: &Arc<Self>,
        from: &State,
        sought: Properties,
        control: &Control,
    ) -> Result<Vec<Action>, bool> {
        let search = search(self, from.clone(), Goal::any(sought), control);
        search.path.map(|path| shrink(self, from, &path, sought)).ok_or(search.complete)
    }
}

/// After a step that adds nothing to the network or the history, the same node moves again.
///
/// No other node can tell when such a step was taken, so it can wait until just before its node's
/// next one; if there is none, the history is the same without it. A shortest path to anything in
/// the history therefore keeps its length in this form.
struct InTurns {
    plain: Arc<Plain>,
    takes_turns: bool,
}

impl Space for InTurns {
    /// With the node whose turn it still is.
    type State = (State, Option<NodeId>);
    type Action = Action;

    fn start(&self) -> Self::State {
        (self.plain.start(), None)
    }

    fn actions(&self, (state, turn): &Self::State, actions: &mut Vec<Action>) {
        match *turn {
            Some(node) => {
                actions.extend(self.plain.edges(state, node).iter().map(|&it| (node, it)))
            }
            None => self.plain.actions(state, actions),
        }
    }

    fn next(&self, (state, turn): &Self::State, action: &Action) -> Self::State {
        let next = self.plain.next(state, action);
        let is_silent = (next.inboxes, next.history) == (state.inboxes, state.history);
        let turn = if next == *state { *turn } else { Some(action.0) };
        (next, turn.filter(|_| is_silent && self.takes_turns))
    }

    fn found(&self, (state, _): &Self::State) -> Properties {
        if self.takes_turns { state.found } else { self.plain.found(state) }
    }
}
