//! The `fold` reduction: a node stands for the set of all states that it may silently be in.
//!
//! A step is *silent* if it adds nothing to the network or the history. No other node can tell
//! whether or when it was taken, and nothing that others do can disable it or make it loud, since
//! both only grow. So all silent steps commute with the steps of other nodes, and the search need
//! not order them: it keeps each node's set closed under them, and branches only on *news*. After
//! a piece of news, the set holds exactly the states in which the node can be, having given it.
//! Every combination of members of the sets is reachable, and every reachable state is one.

use std::mem::discriminant;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use itertools::Itertools;

use super::forget::{Fate, Floor, Kinds};
use super::intern::{Id, Interner};
use super::plain::place;
use super::tables::{Addressed, Deeds, Inbox, Output, Post, Tables};
use crate::models::Control;
use crate::models::cluster::{Cause, Host, MOST_NODES, Parcel};
use crate::models::invariants::{Fact, History};
use crate::protocol::{Envelope, NodeId};

/// Sorted.
pub type HostSet = Vec<Id<Host>>;

/// All that decides which steps a node can take, and which of them are silent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Outlook {
    pub node: NodeId,
    pub inbox: Id<Inbox>,
    /// What the network holds from this node.
    pub sent: Id<Post>,
    pub floors: Id<[Floor; MOST_NODES]>,
    /// The history, as [`History::seen_by`] this node.
    pub history: Id<History>,
}

/// Where silent steps lead from some states. It holds for any outlook with the same inbox that
/// finds the same outputs silent.
pub struct Closure {
    pub hosts: Id<HostSet>,
    silent: Vec<Id<Output>>,
    /// Each other output that the set can give, and the states that it is in just after.
    pub loud: Vec<(Id<Output>, Id<HostSet>)>,
}

#[derive(Default)]
pub struct Folding {
    pub forgets: bool,
    /// These are never forgotten.
    pub kept: Kinds,
    pub control: Control,
    /// A set was left unfinished because the search was cut off. Its members are still real.
    pub is_partial: bool,
    pub sets: Interner<HostSet>,
    pub posts: Interner<Post>,
    pub floors: Interner<[Floor; MOST_NODES]>,
    closures: AHashMap<Addressed<HostSet>, Vec<Arc<Closure>>>,
    set_floors: AHashMap<Id<HostSet>, Floor>,
    fates: AHashMap<(Id<Cause>, Floor), Option<Id<Cause>>>,
    stand_ins: AHashSet<Id<Cause>>,
    new_facts: AHashMap<Deeds, Id<Vec<Fact>>>,
    /// For each host, the latest search that met it.
    marks: Vec<u64>,
    searches: u64,
}

impl Folding {
    pub fn close(&mut self, tables: &mut Tables, from: Id<HostSet>, at: &Outlook) -> Arc<Closure> {
        let key = (from, at.inbox);
        let mut known = self.closures.remove(&key).unwrap_or_default();
        let mut silences = AHashMap::new();
        let mut is_silent = |this: &mut Self, tables: &mut Tables, output| {
            *silences.entry(output).or_insert_with(|| this.news(tables, output, at).is_none())
        };
        let fitting = known.iter().find(|closure| {
            closure.loud.iter().all(|&(output, _)| !is_silent(self, tables, output))
                && closure.silent.iter().all(|&output| is_silent(self, tables, output))
        });
        let closure = fitting.cloned().unwrap_or_else(|| {
            let closure = Arc::new(self.explore(tables, from, at));
            known.push(closure.clone());
            if closure.hosts != from {
                self.closures.entry((closure.hosts, at.inbox)).or_default().push(closure.clone());
            }
            closure
        });
        self.closures.insert(key, known);
        closure
    }

    fn explore(&mut self, tables: &mut Tables, from: Id<HostSet>, at: &Outlook) -> Closure {
        let inbox = tables.inboxes[at.inbox].clone();
        let mut hosts = HostSet::clone(&self.sets[from]);
        self.searches += 1;
        hosts.retain(|&host| self.is_first_visit(host));
        // `None` marks a silent output.
        let mut outputs = AHashMap::<Id<Output>, Option<HostSet>>::new();
        let (mut edges, mut explored) = (Vec::new(), 0);
        while let Some(&host) = hosts.get(explored) {
            explored += 1;
            if explored % 256 == 1 && self.control.is_over() {
                self.is_partial = true;
                break;
            }
            tables.edges(host, &inbox, &mut edges);
            for edge in edges.drain(..) {
                if edge.output != Id::default()
                    && let Some(targets) = outputs
                        .entry(edge.output)
                        .or_insert_with(|| self.news(tables, edge.output, at).map(|_| Vec::new()))
                {
                    targets.push(edge.target);
                } else if self.is_first_visit(edge.target) {
                    hosts.push(edge.target);
                }
            }
        }
        let mut closure = Closure { hosts: self.set(hosts), silent: Vec::new(), loud: Vec::new() };
        for (output, targets) in outputs.into_iter().sorted_by_key(|(output, _)| *output) {
            match targets {
                Some(targets) => closure.loud.push((output, self.set(targets))),
                None => closure.silent.push(output),
            }
        }
        closure
    }

    fn is_first_visit(&mut self, host: Id<Host>) -> bool {
        if self.marks.len() <= host.index() {
            self.marks.resize(2 * host.index() + 1, 0);
        }
        std::mem::replace(&mut self.marks[host.index()], self.searches) != self.searches
    }

    pub fn set(&mut self, mut hosts: HostSet) -> Id<HostSet> {
        hosts.sort_unstable();
        hosts.dedup();
        hosts.shrink_to_fit();
        self.sets.id(hosts)
    }

    /// The part of `output` that the network and the history do not hold yet, if there is any.
    pub fn news(
        &mut self,
        tables: &mut Tables,
        output: Id<Output>,
        at: &Outlook,
    ) -> Option<Output> {
        let output = tables.outputs[output].clone();
        let mut post = self.live(tables, &output.post, at.floors);
        post.retain(|packet| self.posts[at.sent].binary_search(packet).is_err());
        let key = (at.history, at.node, output.facts);
        let facts = *self.new_facts.entry(key).or_insert_with(|| {
            let mut history = History::clone(&tables.histories[at.history]);
            let mut facts = Vec::clone(&tables.facts[output.facts]);
            facts.retain(|fact| {
                let before = history.clone();
                history.record(&tables.world.charter, at.node, fact);
                history != before
            });
            tables.facts.id(facts)
        });
        Some(Output { post, facts }).filter(|news| *news != Output::default())
    }

    /// What is left of `post` when its receivers are past `floors`.
    pub fn live(
        &mut self,
        tables: &mut Tables,
        post: &[(NodeId, Id<Cause>)],
        floors: Id<[Floor; MOST_NODES]>,
    ) -> Post {
        let floors = *self.floors[floors];
        let fate =
            |&(to, cause): &(NodeId, _)| Some((to, self.fate(tables, cause, floors[place(to)])?));
        let mut live: Post = post.iter().filter_map(fate).collect();
        live.sort_unstable();
        live.dedup();
        live
    }

    /// The delivery itself, its stand-in, or nothing.
    pub fn fate(
        &mut self,
        tables: &mut Tables,
        cause: Id<Cause>,
        floor: Floor,
    ) -> Option<Id<Cause>> {
        if !self.forgets {
            return Some(cause);
        }
        *self.fates.entry((cause, floor)).or_insert_with(|| match &*tables.causes[cause].clone() {
            _ if floor.is_deaf() => None,
            Cause::Deliver(Parcel::Mail(mail))
                if !self.kept.contains(&discriminant(&mail.message)) =>
            {
                match floor.fate(&mail.message) {
                    Fate::Live => Some(cause),
                    Fate::Dead => None,
                    Fate::Like(message) => {
                        let mail = Parcel::Mail(Envelope { message, ..*mail });
                        let stand_in = tables.causes.id(Cause::Deliver(mail));
                        self.stand_ins.insert(stand_in);
                        Some(stand_in)
                    }
                }
            }
            _ => Some(cause),
        })
    }

    pub fn is_stand_in(&self, cause: Id<Cause>) -> bool {
        self.stand_ins.contains(&cause)
    }

    pub fn includes(&self, all: Id<HostSet>, some: Id<HostSet>) -> bool {
        let (mut all, some) = (self.sets[all].iter(), &self.sets[some]);
        some.len() <= all.len() && some.iter().all(|host| all.find(|it| *it >= host) == Some(host))
    }

    pub fn floor(&mut self, tables: &Tables, set: Id<HostSet>) -> Floor {
        if !self.forgets {
            return Floor::default();
        }
        *self.set_floors.entry(set).or_insert_with(|| {
            let floors =
                self.sets[set].iter().map(|&it| Floor::of(&tables.world, &tables.hosts[it]));
            floors.reduce(Floor::lowest).expect("a node is in some state")
        })
    }
}
