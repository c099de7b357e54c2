//! The scopes that ship. Several small models, each exhaustive over one phase from a prepared
//! state, find more than one large model that is cut off.

mod deep;
mod flawed;
mod layout;
mod operations;
mod phases;
mod races;
mod reads;
mod repairs;

pub use layout::LayoutModels;

use super::{Act, Bounds, Budget, Lane, Properties, Property, Scope};
use crate::protocol::{Input, Message, NodeId, Term, Timer};

/// Each scope, and whether it is in the quick set.
pub fn all() -> impl Iterator<Item = (Scope, bool)> {
    let quick = phases::all()
        .into_iter()
        .chain(operations::all())
        .chain(races::all())
        .chain(repairs::all())
        .chain(reads::quick());
    let rest = deep::all().into_iter().chain(flawed::all()).chain([reads::flawed()]);
    quick.map(|scope| (scope, true)).chain(rest.map(|scope| (scope, false)))
}

const THREE: [&str; 3] = ["a1", "b1", "c1"];
const FOUR: [&str; 4] = ["a1", "a2", "b1", "b2"];

/// A node's site is the first letter of its name.
fn cluster<const N: usize>(name: &str, summary: &str, nodes: [&str; N]) -> (Scope, [NodeId; N]) {
    let lanes = nodes.map(|node| Lane::new(node, &node[..1]));
    (Scope::new(name, summary, lanes.into()), std::array::from_fn(|at| NodeId::new(at as u8)))
}

/// The first node is the sequencer of term 1, and all are in sync.
fn established<const N: usize>(
    name: &str,
    summary: &str,
    nodes: [&str; N],
) -> (Scope, [NodeId; N]) {
    let (scope, ids) = cluster(name, summary, nodes);
    (scope.established(), ids)
}

/// Two sites of two and a standby, which the first heartbeat has taken out of `in_sync`.
fn five(name: &str, summary: &str) -> Scope {
    let (mut scope, ids) = established(name, summary, ["a1", "a2", "b1", "b2", "c1"]);
    scope.founders[4].standby = true;
    scope.opening.extend([fire(ids[0], Timer::Heartbeat), Act::Settle(ids.into())]);
    scope.opening.extend([Act::Lose, fire(ids[0], Timer::Heartbeat)]);
    scope
}

fn is_sync(message: &Message) -> bool {
    matches!(message, Message::Sync { .. })
}

fn fire(node: NodeId, timer: Timer) -> Act {
    Act::Give(node, Input::Timer(timer))
}

/// The sequencer, `rest[0]`, drops `replica` from `in_sync`, which hears nothing of it.
fn leave_behind(replica: NodeId, rest: &[NodeId]) -> [Act; 4] {
    let silence = fire(rest[0], Timer::Silence(replica));
    [silence, fire(rest[0], Timer::Heartbeat), Act::Settle(rest.into()), Act::Lose]
}

/// `voters` elect `winner` in the next term, and commit its roster. The rest have yet to hear of it.
fn elect(winner: NodeId, voters: &[NodeId]) -> Vec<Act> {
    let endorsements = voters.iter().map(|&node| Act::Endorse(node, winner));
    endorsements.chain([Act::Settle(voters.into())]).collect()
}

/// Up to this term, with any node crashing any number of times.
fn crashing(terms: u64) -> Bounds {
    Bounds { terms: Term(terms), crashes: Budget::Any, ..Bounds::default() }
}

/// The witnesses of a failover, and `more`.
fn failing_over(more: &[Property]) -> Properties {
    let always = [Property::SequencerElected, Property::EntryCommits, Property::SecondTermCommits];
    always.iter().chain(more).copied().collect()
}
