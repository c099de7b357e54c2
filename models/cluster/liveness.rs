//! `recovers`: from a given state, a schedule with no more faults commits a new command in time.
//!
//! It is an `always` property of single states, so no cycle in the state graph can hide a failure.
//! Messages still in flight are lost; the states in which they arrived are judged too.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use itertools::Itertools;

use super::{Cause, Host, Outcome, Packet, Parcel, World};
use crate::protocol::{Effect, Entry, Input, Kind, Node, NodeId, NodeSet, Term, Timer};

/// Enough to notice a loss, hold ten rounds of 3T/4 and drop a silent replica. Rounds that keep
/// failing grow longer, so then it is stricter than ten rounds.
const DEADLINE_IN_TIMEOUTS: u32 = 10;

/// Nodes that answer each other without end at one instant have stalled too.
const MOST_STEPS: usize = 100_000;

const PROBE: &[u8] = b"probe";

/// A network in which the cluster should commit, and does not.
#[derive(Clone, Debug)]
pub struct Stall {
    /// It reaches a quorum, none of which is ahead of it.
    pub hub: NodeId,
    pub links: Vec<(NodeId, NodeId)>,
}

impl World {
    /// The first network in which `hosts` fail to recover.
    pub fn stall(&self, hosts: &[&Host]) -> Option<Stall> {
        self.networks().into_iter().find_map(|links| {
            hub(hosts.iter().map(|host| &host.node), &links)?;
            let mut run = Healed::new(self, hosts, &links);
            if run.commits() {
                return None;
            }
            let hub = hub(run.hosts.iter().map(|it| &it.host.node), &links)?;
            Some(Stall { hub, links })
        })
    }

    /// Up to three live nodes get every set of two-way links. More get every fully linked subset.
    fn networks(&self) -> Vec<Vec<(NodeId, NodeId)>> {
        let live = self.nodes().filter(|id| !self.scope.dead.contains(id)).collect_vec();
        let pairs = |nodes: Vec<NodeId>| {
            nodes.into_iter().combinations(2).map(|pair| (pair[0], pair[1])).collect_vec()
        };
        if live.len() <= 3 {
            pairs(live).into_iter().powerset().collect()
        } else {
            live.into_iter().powerset().filter(|nodes| nodes.len() > 1).map(pairs).collect()
        }
    }
}

fn is_linked(links: &[(NodeId, NodeId)], a: NodeId, b: NodeId) -> bool {
    links.contains(&(a.min(b), a.max(b)))
}

/// A node with links to a quorum of its latest roster, none of them ahead of it.
fn hub<'a>(
    nodes: impl Iterator<Item = &'a Node> + Clone,
    links: &[(NodeId, NodeId)],
) -> Option<NodeId> {
    let able = nodes.filter(|node| node.takes_part_in_elections());
    let is_hub = |hub: &&Node| {
        let helps = |peer: &&Node| {
            is_linked(links, hub.id(), peer.id())
                && peer.log().last() <= hub.log().last()
                && !hub.roster().is_impostor(peer.id(), peer.incarnation())
        };
        let peers: NodeSet = able.clone().filter(helps).map(Node::id).collect();
        !hub.roster().is_founding() && hub.is_quorum(peers.with(hub.id()))
    };
    able.clone().find(is_hub).map(Node::id)
}

/// Messages and flushes take no time, and timers fire when they are due.
struct Healed<'a> {
    world: &'a World,
    links: &'a [(NodeId, NodeId)],
    hosts: Vec<Outcome>,
    now: Duration,
    deadlines: BTreeMap<(NodeId, Timer), Duration>,
    waiting: VecDeque<(NodeId, Cause)>,
    /// The latest term whose sequencer has taken the probe.
    probed: Term,
}

impl<'a> Healed<'a> {
    fn new(world: &'a World, hosts: &[&Host], links: &'a [(NodeId, NodeId)]) -> Self {
        let live = world.nodes().filter(|id| !world.scope.dead.contains(id));
        Self {
            world,
            links,
            hosts: hosts.iter().map(|&host| Outcome::unchanged(host.clone())).collect(),
            now: Duration::ZERO,
            deadlines: BTreeMap::new(),
            waiting: live.map(|id| (id, Cause::BatchEnd)).collect(),
            probed: Term::ZERO,
        }
    }

    fn commits(&mut self) -> bool {
        let end = self.world.scope.settings.timeout * DEADLINE_IN_TIMEOUTS;
        for _ in 0..MOST_STEPS {
            let next = self.waiting.pop_front().or_else(|| self.next_timer());
            match next.filter(|_| self.now <= end) {
                Some((node, cause)) if self.take(node, &cause) => return true,
                Some(_) => {}
                None => break,
            }
        }
        false
    }

    fn next_timer(&mut self) -> Option<(NodeId, Cause)> {
        let (&(node, timer), &due) = self.deadlines.iter().min_by_key(|(_, due)| **due)?;
        self.deadlines.remove(&(node, timer));
        self.now = due;
        Some((node, Cause::Timer(timer)))
    }

    /// Whether the step applied the probe.
    fn take(&mut self, id: NodeId, cause: &Cause) -> bool {
        let (world, outcome) = (self.world, &mut self.hosts[usize::from(id.number())]);
        let settings = &world.scope.settings;
        world.happen(outcome, cause);
        let node = &outcome.host.node;
        if node.term() > self.probed && node.may_propose(settings).is_ok() {
            self.probed = node.term();
            outcome.feed(settings, Input::Propose(PROBE.into()));
        }
        outcome.feed(settings, Input::BatchEnd);
        outcome.facts.clear();

        let host = &mut outcome.host;
        let set = std::mem::take(&mut host.armed).into_iter().filter(|it| !world.loses(it.0));
        self.deadlines.extend(set.map(|(timer, after)| ((id, timer), self.now + after)));
        if host.write.is_some() {
            self.waiting.push_front((id, Cause::Flush));
        } else if let Some(&(peer, first, last)) = host.loads.first() {
            self.waiting.push_front((id, Cause::Load(peer, first, last)));
        }
        for Packet { to, parcel } in outcome.packets.drain(..) {
            if is_linked(self.links, id, to) {
                self.waiting.push_back((to, Cause::Deliver(parcel)));
            }
        }
        let is_probe = |entry: &Entry| matches!(&entry.kind, Kind::Command(it) if it == PROBE);
        let mut applied = false;
        for effect in std::mem::take(&mut outcome.effects) {
            match effect {
                Effect::Apply { entries, .. } => applied |= entries.iter().any(is_probe),
                Effect::FetchSnapshot(peer) if is_linked(self.links, id, peer) => {
                    let source = &self.hosts[usize::from(peer.number())].host;
                    let covered = source.log().take(source.node.log().base().index.0 as usize);
                    let snapshot = Parcel::Snapshot(peer, covered.cloned().collect());
                    self.waiting.push_back((id, Cause::Deliver(snapshot)));
                }
                _ => {}
            }
        }
        applied
    }
}
