//! What peers, timers and operators do to the node.

use diarchy::models::Misstep;
use diarchy::protocol::{
    Credential, Entry, Envelope, Incarnation, Index, Input, Kind, Message, Newcomer, NodeId, Order,
    Roster, Term, Time, Timer, Txid,
};

use super::dice::Dice;
use super::host::{FOLDER, Host, ME};

type Verdict = Result<(), Misstep>;

/// A few inputs that belong together. The burst and its flush often end only later.
pub fn act(host: &mut Host, dice: &mut Dice) -> Verdict {
    let mut peers = Peers { host, dice };
    match peers.dice.below(32) {
        0..3 => peers.elect(),
        3..8 => peers.acknowledge(),
        8..14 => peers.lead(),
        14 => peers.offer_snapshot(),
        15 | 16 => peers.let_copy(),
        17 | 18 => peers.ask_for_vote(),
        19..24 => peers.fire_timers(),
        24..28 => peers.operate(),
        28 => {
            let lost = peers.dice.few();
            peers.host.crash(peers.dice, lost)
        }
        29 => peers.inquire(),
        30 if peers.dice.one_in(4) => peers.testify(),
        _ if peers.host.node.is_in_doubt() => peers.testify(),
        _ => peers.host.give(Input::Flushed),
    }?;
    peers.pause()
}

/// Who leads a term that the node has not won.
fn sequencer(term: Term) -> NodeId {
    NodeId::new(1 + (term.0 % 4) as u8)
}

struct Peers<'a> {
    host: &'a mut Host,
    dice: &'a mut Dice,
}

impl Peers<'_> {
    fn pause(&mut self) -> Verdict {
        match self.dice.below(6) {
            0 => Ok(()),
            1 => self.host.give(Input::BatchEnd),
            _ => self.host.settle(),
        }
    }

    fn send(&mut self, from: NodeId, message: Message) -> Verdict {
        // A twin that lost its disk says nothing to a node that has yet to learn which is which.
        let is_named =
            self.host.node.roster().member(from).is_some_and(|it| it.incarnation.is_some());
        let incarnation = if is_named && self.dice.one_in(16) { Incarnation(2) } else { FOLDER };
        self.host.give(Input::Message(Envelope { from, incarnation, message }))
    }

    /// Most of the members, and now and then a stranger.
    fn some(&mut self) -> Vec<NodeId> {
        let members = self.host.node.roster().everyone().with(self.one()).without(ME);
        members.iter().filter(|_| !self.dice.one_in(5)).collect()
    }

    fn one(&mut self) -> NodeId {
        NodeId::new(1 + self.dice.below(5) as u8)
    }

    /// Mostly the node's own.
    fn term(&mut self) -> Term {
        let own = self.host.node.term();
        match self.dice.below(8) {
            0 => own + 1,
            1 => own.saturating_sub(1),
            _ => own,
        }
    }

    /// Any log of an earlier term than `term`, and mostly a recent one.
    fn log_before(&mut self, term: Term) -> Txid {
        let (tree, commit) = (&self.host.tree, self.host.node.commit());
        let committed = self.host.node.log().txid(commit).filter(|_| !self.dice.one_in(8));
        let is_fit = |log: Txid| {
            committed.is_none_or(|it| log.index < commit || tree.up_to(log, commit) == it)
        };
        let logs: Vec<_> = tree.all().filter(|&log| log.term < term && is_fit(log)).collect();
        let back = self.dice.few() * self.dice.few();
        logs.into_iter().rev().nth(back as usize).unwrap_or_default()
    }

    fn index_in(&mut self, log: Txid) -> Index {
        log.index.saturating_sub(self.dice.few())
    }

    fn elect(&mut self) -> Verdict {
        let round = self.host.node.term() + self.dice.below(4).min(1);
        for from in self.some() {
            self.send(from, Message::Endorse { round, txid: Txid::default() })?;
        }
        self.pause()?;
        for from in self.some() {
            let term = self.term();
            if self.host.asked.contains(&term) && self.host.tree.tip(term).is_none() {
                self.send(from, Message::Vote { term, txid: Txid::default() })?;
            }
        }
        Ok(())
    }

    fn ask_for_vote(&mut self) -> Verdict {
        let term = self.host.node.term() + self.dice.below(2);
        let (from, txid) = (self.one(), self.log_before(term));
        self.send(from, Message::RequestVote { term, txid })
    }

    fn inquire(&mut self) -> Verdict {
        let (from, term) = (self.one(), self.term() + self.dice.below(2));
        self.send(from, Message::Inquire { nonce: 0, term })
    }

    /// Puts the node in doubt, and answers it. Some answers are to an inquiry that it has forgotten.
    fn testify(&mut self) -> Verdict {
        let nonce = self.dice.below(u64::MAX);
        self.host.give(Input::Doubt { nonce })?;
        for _ in 0..3 {
            self.pause()?;
            for from in self.some() {
                let term =
                    Some(self.host.inquired).filter(|&it| it > Term::ZERO && !self.dice.one_in(8));
                let (granted, term) = (term.is_some(), term.unwrap_or(self.host.node.term()));
                let last = self.log_before(term + u64::from(!granted));
                let voters = self.host.tree.checkpoint(last).roster.voters;
                let (nonce, sure) = (nonce + u64::from(self.dice.one_in(8)), !self.dice.one_in(6));
                self.send(from, Message::Testify { nonce, term, granted, last, voters, sure })?;
            }
        }
        Ok(())
    }

    fn acknowledge(&mut self) -> Verdict {
        let most = self.index_in(self.host.node.log().last());
        for from in self.some() {
            let (term, aside) = (self.term(), self.dice.one_in(20));
            let index = most.saturating_sub(self.dice.one_in(8).into());
            let is_reject = self.dice.one_in(20);
            let (ack, reject) =
                (Message::Ack { term, index, aside }, Message::Reject { term, hint: index });
            self.send(from, if is_reject { reject } else { ack })?;
        }
        Ok(())
    }

    /// The log of a peer that has won `term`, perhaps with more entries than before.
    fn sequencer_of(&mut self, term: Term) -> Option<Txid> {
        if self.host.won.contains(&term) || term == Term::ZERO {
            return None;
        }
        let mut log = self.host.tree.tip(term).unwrap_or_else(|| self.log_before(term));
        for _ in 0..self.dice.few() + u64::from(log.term < term) {
            let kind = if log.term < term || self.dice.one_in(3) {
                Kind::Roster(self.next_roster(log, sequencer(term)).into())
            } else {
                Kind::Command("x".into())
            };
            log = self.host.tree.add(log, &Entry { term, time: Time::ZERO, kind });
        }
        Some(log)
    }

    fn next_roster(&mut self, log: Txid, sequencer: NodeId) -> Roster {
        let mut roster = Roster::clone(&self.host.tree.checkpoint(log).roster);
        roster.members.iter_mut().for_each(|member| member.incarnation = Some(FOLDER));
        let changed = self.dice.pick(roster.everyone().iter()).unwrap();
        if self.dice.one_in(4) && roster.voters.len() > 1 {
            roster.voters = roster.voters.without(changed);
        } else {
            roster.voters = roster.voters.with(changed);
        }
        let fewer = roster.voters.without(self.one());
        let is_enough = roster.shortfall(fewer, roster.min_sites) == 0;
        roster.in_sync = if is_enough { fewer } else { roster.voters }.with(sequencer);
        roster.processor = self.dice.pick(roster.in_sync.iter().chain([ME])).unwrap();
        roster
    }

    fn lead(&mut self) -> Verdict {
        let term = self.term() + self.dice.one_in(8).into();
        let Some(log) = self.sequencer_of(term) else { return Ok(()) };
        let end = self.index_in(log);
        let (from, sent) = (sequencer(term), self.host.tree.up_to(log, end));
        let after = end.saturating_sub(self.dice.few() * 2);
        let commit = log.index.saturating_sub(self.dice.below(8));
        let message = match self.dice.below(8) {
            0 => Message::Commit { term, index: commit },
            1 => Message::Offer { term, base: sent },
            2 => Message::Handover { term, to: self.one() },
            _ => Message::Sync { term, slice: self.host.tree.slice(sent, after, commit) },
        };
        self.send(from, message)
    }

    fn offer_snapshot(&mut self) -> Verdict {
        let last = self.log_before(Term::MAX);
        self.host.give(Input::Fetched(self.host.tree.checkpoint(last)))
    }

    /// Two windows in which a quorum answers, and a peer that is ahead is not backed.
    fn let_copy(&mut self) -> Verdict {
        let txid = self.log_before(Term::MAX);
        self.host.give(Input::Timer(Timer::NoSequencer))?;
        for _ in 0..self.dice.below(3) {
            self.pause()?;
            let round =
                self.host.node.round().unwrap_or(self.host.node.term() + 1) + self.dice.few();
            let (backed, standby, preferred) = (false, false, false);
            let credential = Credential { round, txid, backed, standby, faults: 0, preferred };
            for from in self.some() {
                self.send(from, Message::Credential { credential, reply: true })?;
            }
            self.host.give(Input::Timer(Timer::Window))?;
        }
        for _ in 0..=self.dice.few() {
            let last = if self.dice.one_in(2) { txid } else { self.log_before(Term::MAX) };
            let end = self.index_in(last);
            let (after, commit) = (end.saturating_sub(self.dice.below(8)), self.index_in(last));
            let slice = self.host.tree.slice(self.host.tree.up_to(last, end), after, commit);
            let round = if self.dice.one_in(4) { Term::ZERO } else { self.term() };
            let from = self.one();
            self.send(from, Message::Copy { round, last, slice })?;
            self.send(from, Message::Fetch { round, after })?;
        }
        Ok(())
    }

    fn fire_timers(&mut self) -> Verdict {
        let peer = self.one();
        let timers = match self.dice.below(12) {
            0 | 1 => vec![Timer::Silence(peer), Timer::Heartbeat],
            2 | 3 => vec![Timer::Silence(peer), Timer::Absence(peer), Timer::Heartbeat],
            4 => vec![Timer::Lag(peer)],
            5 | 6 => vec![Timer::Penalty(peer), Timer::Heartbeat],
            7 => vec![Timer::Steady(peer), Timer::Handover, Timer::SlowFlush],
            8 => vec![Timer::NoSequencer, Timer::Window, Timer::Retry],
            _ => vec![Timer::Heartbeat],
        };
        timers.into_iter().try_for_each(|timer| self.host.give(Input::Timer(timer)))
    }

    fn operate(&mut self) -> Verdict {
        let (peer, name) = (self.one(), format!("m{}", self.dice.below(3)));
        let newcomer = Newcomer { address: name.clone(), name, site: "s1".into(), standby: false };
        let input = match self.dice.below(12) {
            0 | 1 => Input::Order(Order::Remove(peer)),
            2 => Input::Order(Order::Add(newcomer)),
            3 => Input::Order(Order::Replace(peer, newcomer)),
            4 | 5 => Input::Order(Order::Waive),
            6 => Input::Order(Order::Switchover(peer)),
            7 => Input::StandAside(self.dice.one_in(3)),
            8 => Input::Compacted(self.host.node.log().applied()),
            _ => Input::Propose("x".into()),
        };
        self.host.give(input)
    }
}
