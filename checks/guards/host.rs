//! The node, its disk, and the monitor of its steps.

use std::collections::BTreeSet;
use std::sync::Arc;

use diarchy::models::{Misstep, Refinement};
use diarchy::protocol::{
    Ballot, Durable, Effect, Event, Incarnation, Index, Input, Limits, Member, Message, Node,
    NodeId, Roster, RosterReason, Settings, Term, Txid,
};

use super::dice::Dice;
use super::tree::Tree;

pub const ME: NodeId = NodeId::new(0);
pub const FOLDER: Incarnation = Incarnation(1);

/// A run that got to none of these would pass for nothing.
pub const WORTH_REACHING: [&str; 13] = [
    "acknowledges",
    "commits",
    "cuts its log",
    "is repaired",
    "leaves doubt",
    "leaves doubt on trust",
    "promotes",
    "relaxes a roster",
    "restores",
    "retires",
    "testifies",
    "votes",
    "wins",
];

pub struct Host {
    pub node: Node,
    pub tree: Tree,
    /// The terms in which the node has asked for votes, and those that it has won.
    pub asked: BTreeSet<Term>,
    pub won: BTreeSet<Term>,
    /// The term that its latest inquiry asked for.
    pub inquired: Term,
    settings: Settings,
    refinement: Refinement,
    flushed: Disk,
    writing: Option<Disk>,
    /// Each input so far, with the ballot, the log and the commit index after it.
    inputs: Vec<(Input, Ballot, Txid, Index)>,
    reached: BTreeSet<&'static str>,
}

#[derive(Clone, Copy, Default)]
struct Disk {
    ballot: Ballot,
    base: Index,
    last: Txid,
}

impl Host {
    pub fn new(dice: &mut Dice) -> Self {
        let (count, sites) = (1 + dice.below(5) as u8, 1 + dice.below(3) as u8);
        let member = |number: u8| Member {
            id: NodeId::new(number),
            name: format!("n{number}"),
            site: format!("s{}", number.saturating_sub(1) % sites),
            address: format!("n{number}:7000"),
            standby: false,
            incarnation: None,
        };
        let mut founding = Roster::founding((0..count).map(member).collect(), 1, "s0".into());
        founding.min_sites = founding.sites(founding.voters).min(2) as u8;
        let batch = if dice.one_in(2) { 1 } else { Limits::default().batch };
        let limits = Limits { batch, ..Limits::default() };
        let settings = Settings { min_sites: founding.min_sites, limits, ..Settings::default() };
        let founding = Arc::new(founding);
        let disk = Durable::new(founding.clone());
        Self {
            refinement: Refinement::start((FOLDER, &disk), &settings, None).0,
            node: Node::restart(ME, FOLDER, disk, &settings, &mut Vec::new()),
            tree: Tree::new(founding),
            asked: BTreeSet::new(),
            won: BTreeSet::new(),
            inquired: Term::ZERO,
            settings,
            flushed: Disk::default(),
            writing: None,
            inputs: Vec::new(),
            reached: BTreeSet::new(),
        }
    }

    pub fn reached(self) -> BTreeSet<&'static str> {
        self.reached
    }

    pub fn give(&mut self, input: Input) -> Result<(), Misstep> {
        if input == Input::Flushed {
            self.flushed = self.writing.take().unwrap_or(self.flushed);
        }
        let (before, was_damaged) = (self.node.log().last(), self.node.ballot().lost.is_some());
        let mut effects = Vec::new();
        self.node.step(&self.settings, input.clone(), &mut effects);
        let verdict = self.refinement.step(&self.settings, &self.node, &input, &effects);
        self.inputs.push((
            input.clone(),
            self.node.ballot(),
            self.node.log().last(),
            self.node.commit(),
        ));
        verdict.inspect_err(|_| self.print_inputs())?;

        let log = self.node.log();
        let first = (before.index + 1).clamp(log.first_cached(), log.last().index + 1);
        for (index, entry) in first.onward().zip(log.entries_from(first)) {
            self.tree.add(log.txid(index - 1).unwrap(), entry);
        }
        let is_cut = before.index >= log.base().index && !log.holds(before);
        self.reached.extend(is_cut.then_some("cuts its log"));
        let is_repaired = was_damaged && self.node.ballot().lost.is_none();
        self.reached.extend(is_repaired.then_some("is repaired"));
        effects.iter().for_each(|effect| self.carry_out(effect));
        Ok(())
    }

    fn print_inputs(&self) {
        for (input, ballot, last, commit) in &self.inputs[self.inputs.len().saturating_sub(30)..] {
            println!("{input:?}\n  -> {ballot:?}, log to {last}, commit {commit}");
        }
    }

    fn carry_out(&mut self, effect: &Effect) {
        let reached = match effect {
            Effect::Flush(write) => {
                let base = write.restart_after.map_or(self.flushed.base, |base| base.index);
                self.writing =
                    Some(Disk { ballot: write.ballot, base, last: self.node.log().last() });
                return;
            }
            Effect::Send { message: Message::RequestVote { term, .. }, .. } => {
                self.asked.insert(*term);
                return;
            }
            Effect::Report(Event::Elected { term, .. }) => {
                self.won.insert(*term);
                "wins"
            }
            Effect::Report(Event::Roster { roster, why, .. }) => match why {
                RosterReason::Promoted(_) => "promotes",
                RosterReason::Retired(_) => "retires",
                _ if roster.min_sites < self.settings.min_sites => "relaxes a roster",
                _ => return,
            },
            Effect::Send { message: Message::Ack { .. }, .. } => "acknowledges",
            Effect::Send { message: Message::Commit { .. }, .. } => "commits",
            Effect::Send { message: Message::Vote { .. }, .. } => "votes",
            Effect::Send { message: Message::Testify { granted: true, .. }, .. } => "testifies",
            Effect::Send { message: Message::Inquire { term, .. }, .. } => {
                self.inquired = *term;
                return;
            }
            Effect::Report(Event::DoubtEnded { on_trust: false, .. }) => "leaves doubt",
            Effect::Report(Event::DoubtEnded { .. }) => "leaves doubt on trust",
            Effect::Restore(_) => "restores",
            _ => return,
        };
        self.reached.insert(reached);
    }

    /// Ends the burst, and flushes until nothing is left to.
    pub fn settle(&mut self) -> Result<(), Misstep> {
        self.give(Input::BatchEnd)?;
        while self.writing.is_some() {
            self.give(Input::Flushed)?;
            self.give(Input::BatchEnd)?;
        }
        Ok(())
    }

    /// The outstanding write may or may not have reached the disk. `lost` entries are damaged.
    pub fn crash(&mut self, dice: &mut Dice, lost: u64) -> Result<(), Misstep> {
        self.flushed = self.writing.take().filter(|_| dice.one_in(2)).unwrap_or(self.flushed);
        let Disk { ballot, base, last } = &mut self.flushed;
        let kept = self.tree.up_to(*last, last.index.saturating_sub(lost).max(*base));
        (*ballot, *last) = (ballot.after_damage(*last, kept), kept);
        let applied = self.tree.checkpoint(self.tree.up_to(kept, *base));
        let disk = Durable {
            ballot: *ballot,
            base: applied.last,
            term_starts: Vec::new(),
            applied,
            entries: self.tree.after(kept, *base),
        };
        let verdict;
        (self.refinement, verdict) =
            Refinement::start((FOLDER, &disk), &self.settings, Some(&self.refinement));
        self.node = Node::restart(ME, FOLDER, disk, &self.settings, &mut Vec::new());
        verdict
    }
}
