//! Keeps messages and disk outcomes back, and hands each over when it would be new to its node.
//!
//! A random delay seldom ends in the one state in which a late message matters. So whatever is kept
//! for a node is looked at again each time that node moves on, and may be handed over if the run
//! has not yet paired such a message with such a state.

use std::time::Duration;

use bytes::Bytes;

use super::machine::Arrival;
use super::novelty::{NodeState, digest};
use super::threads::JobId;
use super::world::{Event, World};
use crate::protocol::{Index, Node, NodeId, Term, Txid};
use crate::server::Done;
use crate::simulation::checks::oracle::Oracle;
use crate::simulation::plan::traffic::Label;
use crate::simulation::{Dice, Reach, Traffic, TrafficSet};
use crate::wire::Peer;

/// For each node. The oldest gives way.
const MOST_KEPT: usize = 48;

/// The T after which a term's sides are drawn again, so that no election is stuck for good.
const SIDES_LAST: u32 = 4;

/// The longest that a disk job's outcome waits, in T.
const LONGEST_STALL: u32 = 8;

/// It ends at the calm. Over datagrams, only the outcomes of disk jobs can be withheld.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Withholding {
    /// In each term the members fall into two equal sides and a middle. That term's messages of these kinds
    /// do not pass between the sides, unless they are kept.
    pub split: TrafficSet,
    /// A copy of each sender's last such message in each term is kept, even if that is lost. Such
    /// an outcome may wait, and hold up the jobs behind it.
    pub kept: TrafficSet,
    /// The chance, in percent, that a copy is handed over in a state that is new for it.
    pub release: u32,
}

impl Withholding {
    /// The split with which each side elects without hearing the other.
    pub(crate) const ELECTIONS: TrafficSet =
        TrafficSet::of(&[Traffic::Credential, Traffic::RequestVote]);

    pub fn draw(dice: &mut Dice) -> Self {
        let split = match dice.below(4) {
            0 => Self::ELECTIONS,
            1 => TrafficSet::draw(dice, 25),
            _ => TrafficSet::NONE,
        };
        Self { split, kept: TrafficSet::draw(dice, 80), release: dice.pick(&[25, 50]) }
    }
}

/// What is kept for one node. It outlasts the node's processes, as a packet on its way does.
#[derive(Default)]
pub struct Withheld {
    items: Vec<Item>,
    /// The node's state, last index and commit index when the items were last looked at.
    looked_at: Option<(NodeState, Index, Index)>,
}

struct Item {
    label: Label,
    from: NodeId,
    content: Content,
    not_before: Duration,
    /// The last one, which saves looking it up again.
    pairing: u64,
}

enum Content {
    Message(Bytes),
    Outcome(JobId),
}

impl Item {
    /// How it stands to the node. It counts nodes and does not name them, so pairings are few.
    fn pairing(&self, node: &Node, state: NodeState) -> u64 {
        let Label { kind, term, index } = self.label;
        let NodeState { voters, in_sync, .. } = state;
        let places = (index.cmp(&node.commit()), self.is_passed(node));
        let sender = [voters, in_sync].map(|nodes| (nodes.len(), nodes.contains(self.from)));
        digest((kind, term.cmp(&state.term), places, sender, state.term, state.phase))
    }

    fn is_passed(&self, node: &Node) -> bool {
        self.label.index < node.log().last().index
    }

    /// An outcome comes only once, so it is mostly saved until the log has gone past it.
    fn chance_as_outcome(&self, node: &Node) -> u32 {
        match self.label.index {
            Index::ZERO => 15,
            _ if self.is_passed(node) => 90,
            _ => 3,
        }
    }

    /// The pairings in which the most harm could be done, and which chance alone does not reach.
    fn note_if_rare(&self, node: &Node, oracle: &mut Oracle) {
        let Label { kind, term, index } = self.label;
        let is_held = node.log().holds(Txid { term, index });
        match kind {
            _ if index <= node.commit() => {}
            Traffic::Ack if term < node.term() => oracle.note(Reach::StaleAck),
            Traffic::Fetched if is_held && self.is_passed(node) => oracle.note(Reach::LateSnapshot),
            _ => {}
        }
    }
}

impl Withheld {
    fn keep(&mut self, item: Item) {
        let key = |it: &Item| (it.from, it.label.kind, it.label.term);
        match self.items.iter_mut().find(|old| key(old) == key(&item)) {
            Some(old) => *old = Item { pairing: old.pairing, ..item },
            None => self.items.push(item),
        }
        if self.items.len() > MOST_KEPT {
            self.items.remove(0);
        }
    }
}

impl World<'_> {
    /// Keeps a copy if the weather says so, and says whether the message itself must not arrive.
    pub fn withhold_message(&mut self, at: usize, to: usize, label: Label, bytes: &Bytes) -> bool {
        let Withholding { split, kept, .. } = self.network.weather.withholding;
        let (now, from, cluster) = (self.now(), self.machines[at].id, self.machines[at].cluster);
        let timeout = self.clusters[cluster].plan.timeout();
        let is_split = split.contains(label.kind) && self.are_apart(at, to, label.term);
        if kept.contains(label.kind) {
            let not_before = if is_split { now + timeout } else { now };
            let content = Content::Message(bytes.clone());
            self.machines[to].withheld.keep(Item { label, from, content, not_before, pairing: 0 });
        }
        is_split
    }

    /// The members stand in a row that is drawn for the term, with one or two in the middle.
    fn are_apart(&self, a: usize, b: usize, term: Term) -> bool {
        let cluster = self.machines[a].cluster;
        let roster = self.oracle(cluster).roster();
        let period =
            self.now().div_duration_f64(self.clusters[cluster].plan.timeout() * SIDES_LAST);
        let key = |id: NodeId| digest((id, self.plan.seed, term, period as u64));
        let (left, right) = (key(self.machines[a].id), key(self.machines[b].id));
        let keys = roster.members.iter().map(|member| key(member.id));
        let before = keys.clone().filter(|&key| key <= left.min(right)).count();
        let after = keys.filter(|&key| key >= left.max(right)).count();
        // The first election needs every node.
        !roster.is_founding() && before.max(after) <= (roster.members.len() - 1) / 2
    }

    /// Whether the outcome of this job is to wait. If so, its [`Event::JobDone`] comes again.
    pub fn withhold_outcome(&mut self, job: JobId, done: &Done) -> bool {
        let (now, kept) = (self.now(), self.network.weather.withholding.kept);
        let Some(label) = Label::of_outcome(done).filter(|it| kept.contains(it.kind)) else {
            return false;
        };
        let machine = &mut self.machines[job.machine];
        let Some(state) = machine.state else { return false };
        // The commoner the job, the less often it waits.
        let chance = match label.kind {
            Traffic::Flushed => 4,
            Traffic::Fetched => 80,
            _ => 15,
        };
        if !self.seen.is_new((label.kind, state.term, state.phase)) || !machine.dice.percent(chance)
        {
            return false;
        }
        let (from, content) = (machine.id, Content::Outcome(job));
        let mut item = Item { label, from, content, not_before: now, pairing: 0 };
        item.pairing = machine.node().map_or(0, |node| item.pairing(node, state));
        machine.withheld.keep(item);
        let cluster = machine.cluster;
        let stall = machine.dice.up_to(self.clusters[cluster].plan.timeout() * LONGEST_STALL);
        self.agenda.at((now + stall).min(self.plan.calm), Event::JobDone(job));
        self.oracle(cluster).note(Reach::OutcomeWithheld);
        true
    }

    /// After a node's turn.
    pub fn release_withheld(&mut self, at: usize) {
        let (now, release) = (self.now(), self.network.weather.withholding.release);
        let machine = &mut self.machines[at];
        let (Some(process), Some(state)) = (&machine.process, machine.state) else { return };
        let (node, withheld) = (process.driver.node(), &mut machine.withheld);
        let position = Some((state, node.log().last().index, node.commit()));
        if std::mem::replace(&mut withheld.looked_at, position) == position {
            return;
        }
        let oracle = &mut self.clusters[machine.cluster].oracle.borrow_mut();
        withheld.items.retain_mut(|item| {
            let pairing = item.pairing(node, state);
            if now < item.not_before
                || std::mem::replace(&mut item.pairing, pairing) == pairing
                || !self.seen.is_new(pairing)
            {
                return true;
            }
            match &item.content {
                Content::Message(bytes) if machine.dice.percent(release) => {
                    let arrival = Arrival::Message(Peer::Node(item.from), bytes.clone());
                    self.agenda.at(now, Event::Arrive(at, arrival));
                    oracle.note(Reach::CopyReleased);
                }
                &Content::Outcome(job) if machine.dice.percent(item.chance_as_outcome(node)) => {
                    self.agenda.at(now, Event::JobDone(job));
                }
                _ => return true,
            }
            item.note_if_rare(node, oracle);
            matches!(item.content, Content::Message(_))
        });
    }
}
