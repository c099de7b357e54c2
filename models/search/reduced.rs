//! The reduced space, whose steps are pieces of news, and the `hasten` reduction.
//!
//! Suppose that a node can send some new messages, adding nothing to the history, and that its set
//! afterwards holds all of its set before: it may, say, answer and then crash back to where it
//! was. The state after has every step of the state before, since a message need never arrive,
//! and it is really reachable. So the search takes that step at once, and loses nothing.

use std::array;
use std::sync::{Arc, Mutex};

use ahash::AHashMap;
use itertools::Itertools;

use super::Reductions;
use super::closure::{Folding, HostSet, Outlook};
use super::cover::Covering;
use super::forget::{Floor, Kinds};
use super::intern::{Id, Interner, Memo};
use super::plain::{self, Plain, place};
use super::tables::{Output, Tables};
use crate::models::cluster::MOST_NODES;
use crate::models::invariants::History;
use crate::models::model::Space;
use crate::models::{Control, Properties};
use crate::protocol::NodeId;

pub struct Reduced {
    pub plain: Arc<Plain>,
    /// The state of `plain` that it starts from.
    pub from: plain::State,
    store: Mutex<Store>,
    start: State,
    advanced: Memo<Turn, Advanced>,
    recorded: Memo<(Id<History>, Id<News>), Recorded>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct State {
    pub nodes: [Id<Standing>; MOST_NODES],
    history: Id<History>,
    /// What `history` has found.
    found: Properties,
}

/// One node's share of a state.
#[derive(PartialEq, Eq, Hash)]
pub struct Standing {
    pub hosts: Id<HostSet>,
    pub outlook: Outlook,
}

/// What a loud step adds.
#[derive(PartialEq, Eq, Hash)]
pub struct News {
    pub node: NodeId,
    pub output: Output,
    /// Its node's floor afterwards.
    floor: Floor,
}

/// The news that a standing can give, each with the states that the node is in just after.
type Options = Arc<[(Id<News>, Id<HostSet>)]>;

/// A standing, a piece of news, and the history that its node sees afterwards.
type Turn = (Id<Standing>, Id<News>, Id<History>);

/// A standing, with the news that it hastens to give.
type Advanced = (Id<Standing>, Option<Id<News>>);

#[derive(Clone, Copy)]
struct Recorded {
    history: Id<History>,
    found: Properties,
    seen: [Id<History>; MOST_NODES],
}

#[derive(Default)]
pub struct Store {
    pub folding: Folding,
    pub standings: Interner<Standing>,
    pub news: Interner<News>,
    hastens: bool,
    covering: Option<Covering>,
    options: AHashMap<Id<Standing>, Options>,
    hastened: AHashMap<Id<Standing>, Option<Id<News>>>,
    unions: AHashMap<Vec<Id<HostSet>>, Id<HostSet>>,
    seen: AHashMap<(Id<History>, NodeId), Id<History>>,
}

impl Reduced {
    pub fn new(
        (plain, from): (Arc<Plain>, plain::State),
        reductions: Reductions,
        kept: &Kinds,
        control: &Control,
    ) -> Self {
        let mut store = Store { hastens: reductions.hasten, ..Store::default() };
        store.folding.forgets = reductions.forget;
        store.folding.kept.clone_from(kept);
        store.folding.control = control.clone();
        store.covering = reductions.cover.then(Covering::default);
        let start = store.start(&plain, &from);
        Self {
            plain,
            from,
            store: Mutex::new(store),
            start,
            advanced: Memo::default(),
            recorded: Memo::default(),
        }
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Store, &mut Tables) -> T) -> T {
        work(&mut self.store.lock().expect("the core has not panicked"), &mut self.plain.tables())
    }

    /// Gives `news` if there is any, and then all that is hastened. `log` sees each, with the
    /// state before it. The first state is `from` when there is none.
    pub fn settle(
        &self,
        from: Option<(&State, Id<News>)>,
        mut log: impl FnMut(&State, Id<News>),
    ) -> State {
        let (mut state, mut next) = match from {
            Some((state, news)) => (state.clone(), Some(news)),
            None => (self.start.clone(), self.first_hastened()),
        };
        while let Some(news) = next.take() {
            log(&state, news);
            let key = (state.history, news);
            let Recorded { history, found, seen } =
                self.recorded.get(key, || self.with(|store, tables| store.record(tables, key)));
            (state.history, state.found) = (history, found);
            for at in self.plain.world.nodes().map(place) {
                let key = (state.nodes[at], news, seen[at]);
                let (standing, hastened) = self
                    .advanced
                    .get(key, || self.with(|store, tables| store.advance(tables, key)));
                state.nodes[at] = standing;
                next = next.or(hastened);
            }
        }
        state
    }

    fn first_hastened(&self) -> Option<Id<News>> {
        let mut standings = self.plain.world.nodes().map(|node| self.start.nodes[place(node)]);
        standings.find_map(|standing| self.with(|store, tables| store.hastened(tables, standing)))
    }
}

impl Space for Reduced {
    type State = State;
    type Action = Id<News>;

    fn start(&self) -> State {
        self.settle(None, |_, _| {})
    }

    fn actions(&self, state: &State, actions: &mut Vec<Id<News>>) {
        let mut ranked = Vec::new();
        self.with(|store, tables| {
            for at in tables.world.nodes().map(place) {
                let floor =
                    store.folding.floors[store.standings[state.nodes[at]].outlook.floors][at];
                for &(id, _) in store.options(tables, state.nodes[at]).iter() {
                    let News { output, floor: next_floor, .. } = &*store.news[id];
                    let has_facts = output.facts != Id::default();
                    ranked.push((!has_facts && floor == *next_floor, has_facts, id));
                }
            }
        });
        // The last is searched first. News that gives up least leads to states that cover most.
        ranked.sort_unstable();
        actions.extend(ranked.into_iter().map(|(.., id)| id));
    }

    fn next(&self, state: &State, &news: &Id<News>) -> State {
        self.settle(Some((state, news)), |_, _| {})
    }

    fn is_covered(&self, state: &State) -> bool {
        self.with(|Store { covering, folding, standings, .. }, tables| {
            let nodes = tables.world.nodes().map(|node| &*standings[state.nodes[place(node)]]);
            let nodes = nodes.collect_vec();
            covering.as_mut().is_some_and(|it| it.skips((folding, tables), state.history, &nodes))
        })
    }

    fn found(&self, state: &State) -> Properties {
        state.found
    }
}

impl Store {
    fn start(&mut self, plain: &Plain, first: &plain::State) -> State {
        let tables = &mut *plain.tables();
        let sets = first.hosts.map(|host| self.folding.set(vec![host]));
        let floors = sets.map(|set| self.folding.floor(tables, set));
        let floors = self.folding.floors.id(floors);
        let mut post = Vec::new();
        for to in plain.world.nodes() {
            post.extend(tables.inboxes[first.inboxes[place(to)]].iter().map(|&it| (to, it)));
        }
        let post = self.folding.live(tables, &post, floors);
        let found = tables.histories[first.history].found();
        let mut state = State { history: first.history, found, ..State::default() };
        for node in plain.world.nodes() {
            let empty = tables.inboxes.id(Vec::new());
            let sent = post.iter().filter(|it| tables.causes[it.1].sender() == Some(node));
            let outlook = Outlook {
                node,
                sent: self.folding.posts.id(sent.copied().collect()),
                inbox: tables.deliver(empty, node, &post),
                floors,
                history: self.seen_by(tables, first.history, node),
            };
            state.nodes[place(node)] = self.standing(tables, sets[place(node)], outlook);
        }
        state
    }

    fn standing(
        &mut self,
        tables: &mut Tables,
        from: Id<HostSet>,
        outlook: Outlook,
    ) -> Id<Standing> {
        let hosts = self.folding.close(tables, from, &outlook).hosts;
        self.standings.id(Standing { hosts, outlook })
    }

    fn options(&mut self, tables: &mut Tables, id: Id<Standing>) -> Options {
        if let Some(options) = self.options.get(&id) {
            return options.clone();
        }
        let Standing { hosts, outlook } = &*self.standings[id].clone();
        let mut groups: Vec<(Output, Vec<Id<HostSet>>)> = Vec::new();
        for &(output, targets) in &self.folding.close(tables, *hosts, outlook).loud {
            let news = self.folding.news(tables, output, outlook).expect("it is loud");
            match groups.iter_mut().find(|(same, _)| *same == news) {
                Some((_, sets)) => sets.push(targets),
                None => groups.push((news, vec![targets])),
            }
        }
        let option = |(output, sets): (Output, Vec<Id<HostSet>>)| {
            let targets = *self.unions.entry(sets).or_insert_with_key(|sets| {
                let all = sets.iter().flat_map(|&set| self.folding.sets[set].iter().copied());
                self.folding.set(all.collect())
            });
            let floor = self.folding.floor(tables, targets);
            (self.news.id(News { node: outlook.node, output, floor }), targets)
        };
        let options: Arc<[_]> = groups.into_iter().map(option).collect();
        self.options.insert(id, options.clone());
        options
    }

    fn hastened(&mut self, tables: &mut Tables, id: Id<Standing>) -> Option<Id<News>> {
        if let Some(&known) = self.hastened.get(&id) {
            return known;
        }
        // A long chain of these must not outlast a timeout.
        if !self.hastens || self.folding.control.is_over() {
            return None;
        }
        let before = self.standings[id].clone();
        let floor = self.folding.floors[before.outlook.floors][place(before.outlook.node)];
        let options = self.options(tables, id);
        let free = options.iter().map(|&(news, _)| news).find(|&news| {
            let News { output, floor: next_floor, .. } = &*self.news[news];
            output.facts == Id::default() && *next_floor == floor && {
                let after = self.after(tables, (id, news, before.outlook.history));
                self.folding.includes(self.standings[after].hosts, before.hosts)
            }
        });
        self.hastened.insert(id, free);
        free
    }

    fn advance(&mut self, tables: &mut Tables, key: Turn) -> Advanced {
        let after = self.after(tables, key);
        (after, self.hastened(tables, after))
    }

    /// A node's standing once it or another has given `news`, which led to the history `seen`.
    fn after(&mut self, tables: &mut Tables, (id, news_id, seen): Turn) -> Id<Standing> {
        let (standing, news) = (self.standings[id].clone(), self.news[news_id].clone());
        let Outlook { node, inbox, sent, floors, .. } = standing.outlook;
        let mut floors = *self.folding.floors[floors];
        floors[place(news.node)] = news.floor;
        let floors = self.folding.floors.id(floors);
        let mut sent = Vec::clone(&self.folding.posts[sent]);
        let (hosts, inbox) = if news.node == node {
            sent.extend(&news.output.post);
            let options = self.options(tables, id);
            let option = options.iter().find(|(option, _)| *option == news_id);
            let held = tables.inboxes[inbox].iter().map(|&cause| (node, cause)).collect_vec();
            let live = self.folding.live(tables, &held, floors).into_iter().map(|it| it.1);
            (option.expect("it gave the news").1, tables.inboxes.id(live.collect()))
        } else {
            (standing.hosts, tables.deliver(inbox, node, &news.output.post))
        };
        let sent = self.folding.live(tables, &sent, floors);
        let sent = self.folding.posts.id(sent);
        self.standing(tables, hosts, Outlook { node, inbox, sent, floors, history: seen })
    }

    fn record(
        &mut self,
        tables: &mut Tables,
        (history, news): (Id<History>, Id<News>),
    ) -> Recorded {
        let News { node, output, .. } = &*self.news[news];
        let history = tables.record(history, *node, output.facts);
        let mut nodes = tables.world.nodes();
        let mut seen = || nodes.next().map(|node| self.seen_by(tables, history, node));
        let seen = array::from_fn(|_| seen().unwrap_or_default());
        Recorded { history, found: tables.histories[history].found(), seen }
    }

    fn seen_by(&mut self, tables: &mut Tables, history: Id<History>, node: NodeId) -> Id<History> {
        *self.seen.entry((history, node)).or_insert_with(|| {
            let seen = tables.histories[history].seen_by(node);
            tables.histories.id(seen)
        })
    }
}
