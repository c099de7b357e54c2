//! Ties the core to the proof: each step of a node must be actions of the proved protocol, with
//! every guard met.
//!
//! It follows one node, and needs no other. A message that arrives is taken as evidence of the
//! action that it tells of, and the sender's own monitor holds the sender to that. It counts votes and
//! `Ack`s by itself, and reads only the node's ballot, log, commit index and role.

mod commits;
mod disk;
mod doubt;
mod elections;
pub mod guards;
mod logs;
mod values;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use disk::{Disk, Promise};
use doubt::Inquiry;
use guards::Guard;
use values::{Txids, Values};

use crate::protocol::{
    Ballot, Durable, Effect, Envelope, Incarnation, Index, Input, Kind, Message, Node, NodeId,
    NodeSet, Order, Role, Roster, Settings, Txid,
};

/// What a node did that the proof does not cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Misstep {
    /// It took this action without this guard.
    Unguarded(&'static str, Guard),
    /// It did what is no action at all.
    Unexplained(&'static str),
}

impl fmt::Display for Misstep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unguarded(does, guard) => {
                write!(f, "{does} against the guard {guard}: {}", guard.says())
            }
            Self::Unexplained(does) => write!(f, "{does}, which no action of the proof does"),
        }
    }
}

impl Misstep {
    /// The guard that a sentence about a misstep names.
    pub fn guard_in(sentence: &str) -> Option<Guard> {
        Guard::ALL
            .iter()
            .copied()
            .find(|&it| sentence.ends_with(&Self::Unguarded("", it).to_string()))
    }
}

/// One node as the proof sees it. Nearly all of it follows from the node's own state, so it adds
/// few states to a model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refinement {
    incarnation: Incarnation,
    ballot: Ballot,
    log: Txids,
    roster: Arc<Roster>,
    disk: Disk,
    /// The run was joined midway, so `disk` is a guess until a flush ends.
    is_guess: bool,
    role: ProofRole,
    inquiry: Option<Inquiry>,
    waived: bool,
    /// How far this term's sequencer has shown that the log matches its own.
    matched: Index,
    /// The `Ack`s of this term that have arrived.
    acks: BTreeMap<NodeId, Index>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum ProofRole {
    None,
    /// With the votes of this term that have arrived.
    Candidate(NodeSet),
    Sequencer,
}

/// One step, and what is wrong with it.
struct Step<'a> {
    settings: &'a Settings,
    /// After the step.
    node: &'a Node,
    input: &'a Input,
    effects: &'a [Effect],
    /// What this step's flush has put on disk.
    released: Vec<Promise>,
    verdict: Result<(), Misstep>,
}

impl<'a> Step<'a> {
    fn mail(&self) -> Option<&'a Envelope> {
        match self.input {
            Input::Message(envelope) => Some(envelope),
            _ => None,
        }
    }

    fn message(&self) -> Option<&'a Message> {
        self.mail().map(|mail| &mail.message)
    }

    fn sent(&self) -> impl Iterator<Item = (NodeSet, &'a Message)> + use<'a> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Send { to, message } => Some((*to, message)),
            _ => None,
        })
    }

    fn check(&mut self, does: &'static str, guards: &[(Guard, bool)]) {
        self.verdict = self.verdict.and(check(does, guards));
    }

    fn expect(&mut self, is_action: bool, does: &'static str) {
        if !is_action {
            self.verdict = self.verdict.and(Err(Misstep::Unexplained(does)));
        }
    }
}

fn check(does: &'static str, guards: &[(Guard, bool)]) -> Result<(), Misstep> {
    let broken = guards.iter().find(|(_, is_met)| !is_met);
    broken.map_or(Ok(()), |&(guard, _)| Err(Misstep::Unguarded(does, guard)))
}

impl Refinement {
    /// A node starts from `disk`. `earlier` followed it until it stopped, if that is known.
    pub fn start(
        (incarnation, disk): (Incarnation, &Durable),
        settings: &Settings,
        earlier: Option<&Self>,
    ) -> (Self, Result<(), Misstep>) {
        let earlier = earlier.filter(|it| it.incarnation == incarnation && !it.is_guess);
        let log = Txids::new(disk.applied.last, &disk.entries);
        let roster = disk.entries.iter().rev().find_map(|entry| match &entry.kind {
            Kind::Roster(roster) => Some(roster),
            Kind::Command(_) => None,
        });
        let started = Self {
            incarnation,
            ballot: disk.ballot,
            roster: roster.unwrap_or(&disk.applied.roster).clone(),
            disk: Disk::new(disk.ballot, log.last(), earlier.map(|it| &it.disk)),
            log,
            is_guess: false,
            role: ProofRole::None,
            inquiry: None,
            waived: false,
            matched: Index::ZERO,
            acks: BTreeMap::new(),
        };
        let verdict = earlier.map_or(Ok(()), |it| started.remembers(settings, &it.disk));
        (started, verdict)
    }

    /// Joins a run midway, and takes on trust all that the node may have been told.
    pub fn resume(node: &Node) -> Self {
        let (everyone, last) = (node.roster().everyone(), node.log().last());
        let mut disk = Disk::new(node.ballot(), last, None);
        if node.role() == Role::Candidate {
            disk.promise(Promise::Stood(node.term(), last));
            disk.begin_flush(node.ballot(), last);
            disk.promise(Promise::Stood(node.term(), last));
        }
        Self {
            incarnation: node.incarnation(),
            ballot: node.ballot(),
            log: Txids::of(node.log(), node.commit()),
            roster: node.roster().clone(),
            disk,
            is_guess: true,
            role: match node.role() {
                Role::Follower => ProofRole::None,
                Role::Candidate => ProofRole::Candidate(everyone),
                Role::Sequencer => ProofRole::Sequencer,
            },
            inquiry: None,
            waived: node.min_sites() == 1,
            matched: last.index,
            acks: everyone.iter().map(|id| (id, node.acknowledged_by(id))).collect(),
        }
    }

    /// `node` has taken `input`, with these `effects`.
    ///
    /// # Errors
    /// The first thing in the step that the proof does not cover.
    pub fn step(
        &mut self,
        settings: &Settings,
        node: &Node,
        input: &Input,
        effects: &[Effect],
    ) -> Result<(), Misstep> {
        let released = if *input == Input::Flushed { self.disk.end_flush() } else { Vec::new() };
        let step = &mut Step { settings, node, input, effects, released, verdict: Ok(()) };
        self.waived |= *input == Input::Order(Order::Waive);
        self.check_acks_sent(step);
        // A message moves the node to its term first, but a handover ends the term's last batch.
        if *input != Input::BatchEnd {
            self.follow_ballot(step);
        }
        self.count_votes(step);
        self.follow_log(step);
        self.follow_commit(step);
        self.check_promises(step);
        self.check_entries_sent(step);
        self.follow_ballot(step);
        self.follow_doubt(step);
        self.follow_write(step);
        if node.role() == Role::Follower {
            self.role = ProofRole::None;
        }
        step.verdict
    }

    fn values<'a>(&'a self, settings: &'a Settings) -> Values<'a> {
        Values { log: &self.log, roster: &self.roster, settings }
    }

    /// Whether `mail` is of this term, and from the very node that the roster means.
    fn counts(&self, mail: &Envelope) -> bool {
        mail.message.term() == Some(self.ballot.term)
            && self.is_who_is_meant((mail.from, mail.incarnation))
    }

    fn is_who_is_meant(&self, (id, incarnation): (NodeId, Incarnation)) -> bool {
        let recorded = self.roster.member(id).and_then(|member| member.incarnation);
        recorded.is_none_or(|it| it == incarnation)
    }

    /// A crash leaves the disk as it was before the outstanding flush, or after it.
    fn remembers(&self, settings: &Settings, earlier: &Disk) -> Result<(), Misstep> {
        if self.ballot.lost == Some(Txid::UNKNOWN) {
            return Ok(());
        }
        let l = self.values(settings);
        let new = l.stored(self.ballot, self.log.last());
        let [before, after] = [earlier.flushed(), earlier.newest()].map(|image| {
            let old = l.stored(image.ballot, image.last);
            check("restarts", &guards::advance(&l, &old, &new))?;
            check("restarts", &guards::restart(&l, &old, new.claim))
        });
        before.or(after)
    }

    fn follow_write(&mut self, step: &mut Step) {
        for effect in step.effects {
            let Effect::Flush(write) = effect else { continue };
            let last = self.log.last();
            let is_joined = match write.restart_after {
                Some(base) => write.first == base.index + 1 && self.log.has(base),
                None => write.first <= self.disk.newest().shared + 1,
            };
            let is_whole = write.first + write.entries.len() as u64 == last.index + 1;
            step.expect(write.ballot == self.ballot, "writes another ballot than its own");
            step.expect(is_joined && is_whole, "writes only part of its log");
            self.disk.begin_flush(write.ballot, last);
        }
        self.is_guess &= step.node.is_flushing() || *step.input != Input::Flushed;
    }
}
