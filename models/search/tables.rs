//! Every host that has been met, and what each cause does to it. The core runs once for each pair.

use ahash::AHashMap;

use super::intern::{Id, Interner};
use crate::models::cluster::{Cause, Host, World};
use crate::models::invariants::{Fact, History};
use crate::protocol::NodeId;

/// The deliveries that a node may get, sorted.
pub type Inbox = Vec<Id<Cause>>;

/// Packets, as their receiver and their delivery, sorted.
pub type Post = Vec<(NodeId, Id<Cause>)>;

/// A host or a set of them, with what it may get.
pub type Addressed<T> = (Id<T>, Id<Inbox>);

/// What a node does, after a history.
pub type Deeds = (Id<History>, NodeId, Id<Vec<Fact>>);

/// All that the rest of the world can notice of a step.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Output {
    pub post: Post,
    pub facts: Id<Vec<Fact>>,
}

/// One step of one host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub cause: Id<Cause>,
    pub target: Id<Host>,
    pub output: Id<Output>,
}

#[derive(Default)]
struct Row {
    own: Option<Box<[Edge]>>,
    /// Sorted by cause. A delivery that does nothing is here too, so that it is tried only once.
    deliveries: Vec<Edge>,
}

pub struct Tables {
    pub world: World,
    pub hosts: Interner<Host>,
    pub causes: Interner<Cause>,
    pub inboxes: Interner<Inbox>,
    pub outputs: Interner<Output>,
    pub facts: Interner<Vec<Fact>>,
    pub histories: Interner<History>,
    rows: Vec<Row>,
    recorded: AHashMap<Deeds, Id<History>>,
}

impl Tables {
    pub fn new(world: World) -> Self {
        let mut tables = Self {
            world,
            hosts: Interner::default(),
            causes: Interner::default(),
            inboxes: Interner::default(),
            outputs: Interner::default(),
            facts: Interner::default(),
            histories: Interner::default(),
            rows: Vec::new(),
            recorded: AHashMap::new(),
        };
        // So that the default number means "nothing".
        tables.facts.id(Vec::new());
        tables.outputs.id(Output::default());
        tables
    }

    /// Adds to `edges` each step that `host` can take with `inbox`.
    pub fn edges(&mut self, host: Id<Host>, inbox: &[Id<Cause>], edges: &mut Vec<Edge>) {
        self.rows.resize_with(self.hosts.len(), Row::default);
        let mut row = std::mem::take(&mut self.rows[host.index()]);
        let is_step = |edge: &Edge| (edge.target, edge.output) != (host, Id::default());
        let own = row.own.get_or_insert_with(|| {
            let causes = self.world.causes(&self.hosts[host]).into_iter();
            let all = causes.map(|cause| {
                let cause = self.causes.id(cause);
                self.edge(host, cause)
            });
            all.filter(is_step).collect()
        });
        edges.extend_from_slice(own);
        let mut at = 0;
        for &cause in inbox {
            at += row.deliveries[at..].iter().take_while(|edge| edge.cause < cause).count();
            if row.deliveries.get(at).is_none_or(|edge| edge.cause != cause) {
                row.deliveries.insert(at, self.edge(host, cause));
            }
            edges.extend(Some(row.deliveries[at]).filter(is_step));
        }
        self.rows[host.index()] = row;
    }

    fn edge(&mut self, host: Id<Host>, cause: Id<Cause>) -> Edge {
        let Some(outcome) = self.world.step(&self.hosts[host], &self.causes[cause]) else {
            return Edge { cause, target: host, output: Id::default() };
        };
        let packets = outcome.packets.into_iter();
        let mut post: Post =
            packets.map(|it| (it.to, self.causes.id(Cause::Deliver(it.parcel)))).collect();
        post.sort_unstable();
        post.dedup();
        let output = Output { post, facts: self.facts.id(outcome.facts) };
        Edge { cause, target: self.hosts.id(outcome.host), output: self.outputs.id(output) }
    }

    /// `history` once `node` has done `facts`.
    pub fn record(
        &mut self,
        history: Id<History>,
        node: NodeId,
        facts: Id<Vec<Fact>>,
    ) -> Id<History> {
        *self.recorded.entry((history, node, facts)).or_insert_with(|| {
            let mut next = History::clone(&self.histories[history]);
            self.facts[facts].iter().for_each(|it| next.record(&self.world.charter, node, it));
            self.histories.id(next)
        })
    }

    /// `inbox` with those of `post` that are for `node`.
    pub fn deliver(&mut self, inbox: Id<Inbox>, node: NodeId, post: &Post) -> Id<Inbox> {
        let mut next = Inbox::clone(&self.inboxes[inbox]);
        next.extend(post.iter().filter(|(to, _)| *to == node).map(|(_, cause)| cause));
        next.sort_unstable();
        next.dedup();
        self.inboxes.id(next)
    }
}
