//! Turns a path of the reduced space into single steps, and drops those that are not needed.

use std::collections::{HashMap, VecDeque};

use itertools::Itertools;

use super::closure::Outlook;
use super::forget::Floor;
use super::intern::Id;
use super::plain::{self, Action, Plain, place};
use super::reduced::{News, Reduced, State, Store};
use super::tables::Tables;
use crate::models::Properties;
use crate::models::cluster::{Cause, Host};
use crate::models::model::Space;
use crate::protocol::NodeId;

/// One step of a node: which piece of news it leads up to, its cause, and the node's floor then.
type Stride = (usize, Id<Cause>, Floor);

/// The states that a node may be in, each with a short way there.
type Ways = Vec<(Id<Host>, Vec<Stride>)>;

/// Steps of the plain space that give the same news as `path`, in the same order.
pub fn unfold(reduced: &Reduced, path: &[Id<News>]) -> Vec<Action> {
    let plain = &reduced.plain;
    let mut log = Vec::new();
    let mut note = |state: &State, news| log.push((state.clone(), news));
    let mut state = reduced.settle(None, &mut note);
    for &news in path {
        state = reduced.settle(Some((&state, news)), &mut note);
    }

    let mut state = reduced.from.clone();
    let mut ways = state.hosts.map(|host| vec![(host, Vec::new())]);
    reduced.with(|store, tables| {
        for (time, (state, news)) in log.iter().enumerate() {
            let news = store.news[*news].clone();
            let (at, ways) = (place(news.node), &mut ways[place(news.node)]);
            let outlook = store.standings[state.nodes[at]].outlook.clone();
            *ways = extend(store, tables, ways, (time, &news), &outlook);
        }
    });
    let strides = plain.world.nodes().flat_map(|node| {
        let shortest = ways[place(node)].iter().map(|(_, way)| way).min_by_key(|way| way.len());
        shortest.expect("the news was given").iter().map(move |&stride| (node, stride))
    });

    let mut actions = Vec::new();
    for (node, (_, cause, floor)) in strides.sorted_by_key(|(_, (time, ..))| *time) {
        // The cause may be a stand-in for any of several stale messages.
        let fate = |real| reduced.with(|store, tables| store.folding.fate(tables, real, floor));
        let edges = plain.edges(&state, node);
        let edge = edges.iter().find(|edge| edge.cause == cause || fate(edge.cause) == Some(cause));
        let action = (node, *edge.expect("a reduced path is a real one"));
        state = plain.next(&state, &action);
        actions.push(action);
    }
    actions
}

/// Goes on from `ways` by silent steps, and then by one that gives `news`.
fn extend(
    store: &mut Store,
    tables: &mut Tables,
    ways: &Ways,
    (time, news): (usize, &News),
    outlook: &Outlook,
) -> Ways {
    let inbox = tables.inboxes[outlook.inbox].clone();
    let floor = store.folding.floors[outlook.floors][place(news.node)];
    let mut met: HashMap<_, _> = ways.iter().cloned().collect();
    let mut waiting: VecDeque<_> = ways.iter().map(|(host, _)| *host).collect();
    let (mut after, mut edges) = (Ways::new(), Vec::new());
    while let Some(host) = waiting.pop_front() {
        tables.edges(host, &inbox, &mut edges);
        for edge in edges.drain(..) {
            let way = || [&met[&host][..], &[(time, edge.cause, floor)]].concat();
            match store.folding.news(tables, edge.output, outlook) {
                Some(output) if output == news.output => after.push((edge.target, way())),
                None if !met.contains_key(&edge.target) => {
                    met.insert(edge.target, way());
                    waiting.push_back(edge.target);
                }
                _ => {}
            }
        }
    }
    after.sort_by_key(|(_, way)| way.len());
    after.into_iter().unique_by(|(host, _)| *host).collect()
}

/// Drops steps for as long as what is left still leads from `from` to one of `sought`.
pub fn shrink(
    plain: &Plain,
    from: &plain::State,
    path: &[Action],
    sought: Properties,
) -> Vec<Action> {
    let without = |path: &[Action], dropped: Option<usize>| {
        let kept = path.iter().enumerate().filter(|&(at, _)| Some(at) != dropped);
        attempt(plain, from, kept.map(|(_, (node, edge))| (*node, edge.cause)), sought)
    };
    let mut path = without(path, None).expect("the path leads there");
    loop {
        let length = path.len();
        for at in (0..length).rev() {
            path = without(&path, Some(at)).unwrap_or(path);
        }
        if path.len() == length {
            return path;
        }
    }
}

/// Takes those of `causes` that do anything, up to the first state with one of `sought`.
fn attempt(
    plain: &Plain,
    from: &plain::State,
    causes: impl Iterator<Item = (NodeId, Id<Cause>)>,
    sought: Properties,
) -> Option<Vec<Action>> {
    let (mut state, mut path) = (from.clone(), Vec::new());
    let is_there = |state: &_| !plain.found(state).intersection(sought).is_empty();
    for (node, cause) in causes {
        if is_there(&state) {
            break;
        }
        if let Some(&edge) = plain.edges(&state, node).iter().find(|edge| edge.cause == cause) {
            let next = plain.next(&state, &(node, edge));
            path.extend((next != state).then_some((node, edge)));
            state = next;
        }
    }
    is_there(&state).then_some(path)
}
