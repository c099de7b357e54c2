//! What may happen to a host, within a scope.

use std::sync::Arc;

use super::disk::{Disk, checkpoint};
use super::witness::witnesses;
use super::{Budget, Cause, Choosing, Flaw, Host, Outcome, Packet, Parcel, Scope};
use crate::models::invariants::{Charter, Fact};
use crate::models::{Lane, Property};
use crate::protocol::{
    Effect, Envelope, Incarnation, Index, Input, Member, Message, NodeId, Role, Roster, Term,
    Timer, Txid,
};

/// A state holds this many hosts at most. The simulation covers larger clusters.
pub const MOST_NODES: usize = 7;

/// Each draws a new nonce, so `crashes=any` would never end without this.
const MOST_RESTARTS_IN_DOUBT: u8 = 1;

#[derive(Clone)]
pub struct World {
    pub scope: Scope,
    /// The first roster, as the nodes are told it.
    pub founding: Arc<Roster>,
    /// Founders and spares, in the sites that they are really in.
    pub everyone: Roster,
    pub charter: Charter,
    /// The most commands and later rosters in any log of the first state.
    pub(super) opening_counts: (usize, usize),
    /// The lowest term in the first state.
    pub(super) opening_term: Term,
    pub(super) opening_commit: Txid,
    pub(super) opening_disks: Vec<Arc<Disk>>,
}

impl World {
    pub fn new(scope: Scope) -> Self {
        let member = |(number, lane): (u8, &Lane)| Member {
            id: NodeId::new(number),
            name: lane.name.clone(),
            site: lane.site.clone(),
            address: lane.name.clone(),
            standby: lane.standby,
            incarnation: None,
        };
        let mut members: Vec<Member> = (0..).zip(scope.lanes()).map(member).collect();
        let preferred = scope.preferred_site.as_ref().unwrap_or(&scope.founders[0].site);
        let roster = |all| Roster::founding(all, scope.settings.min_sites, preferred.clone());
        let everyone = roster(members.clone());
        if let Some(Flaw::WrongSite(node, site)) = &scope.flaw {
            members[usize::from(node.number())].site.clone_from(site);
        }
        members.truncate(scope.founders.len());
        Self {
            founding: Arc::new(roster(members)),
            charter: Charter::new(&everyone, &scope.settings),
            everyone,
            scope,
            opening_counts: (0, 0),
            opening_term: Term::ZERO,
            opening_commit: Txid::default(),
            opening_disks: Vec::new(),
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + Clone + use<> {
        self.everyone.everyone().iter()
    }

    pub fn judges_recovery(&self) -> bool {
        self.scope.expects.union(self.scope.breaks).contains(Property::Recovers)
    }

    /// Whether a restart may take the host back to an earlier term.
    pub fn may_forget_term(&self, host: &Host) -> bool {
        let id = host.node.id();
        self.forgets_term(id)
            || self.scope.wiped.contains(&id) && !host.used.wipe
            || self.scope.rolled_back.contains(&id) && !host.used.rollback
    }

    pub(super) fn loses(&self, timer: Timer) -> bool {
        matches!(self.scope.flaw, Some(Flaw::LostTimer(lost)) if lost == timer)
    }

    pub fn has_lying_disk(&self, id: NodeId) -> bool {
        matches!(&self.scope.flaw, Some(Flaw::LyingDisk(nodes)) if nodes.contains(&id))
    }

    pub fn forgets_term(&self, id: NodeId) -> bool {
        matches!(&self.scope.flaw, Some(Flaw::ForgottenTerm(nodes)) if nodes.contains(&id))
    }

    /// All that might happen to the host, other than a delivery.
    pub fn causes(&self, host: &Host) -> Vec<Cause> {
        let (scope, node) = (&self.scope, &host.node);
        let mut causes = vec![Cause::Flush, Cause::BatchEnd, Cause::Crash];
        let mut timers = vec![Timer::NoSequencer, Timer::Window, Timer::Retry, Timer::SlowFlush];
        timers.extend(node.is_in_doubt().then_some(Timer::Inquiry));
        if node.role() == Role::Sequencer {
            causes.push(Cause::Propose);
            timers.extend([Timer::Heartbeat, Timer::Handover]);
            let kinds = [Timer::Silence, Timer::Absence, Timer::Lag, Timer::Penalty, Timer::Steady];
            for replica in node.roster().everyone().without(node.id()).iter() {
                timers.extend(kinds.map(|timer| timer(replica)));
            }
        }
        timers.retain(|timer| !self.judges_recovery() || host.armed.contains_key(timer));
        causes.extend(
            timers
                .into_iter()
                .filter(|&it| scope.bounds.lets_fire(it) && !self.loses(it))
                .map(Cause::Timer),
        );
        if scope.bounds.endorse == Choosing::Anyone {
            causes.extend(self.nodes().map(Cause::Endorse));
        }
        if scope.bounds.endorse == Choosing::Agreed {
            let next = node.term().0.checked_sub(self.opening_term.0);
            causes.extend(
                next.and_then(|at| host.nominees.get(at as usize)).map(|&it| Cause::Endorse(it)),
            );
            if self.nodes().find(|id| !scope.dead.contains(id)) == Some(node.id()) {
                causes.extend(self.nodes().map(Cause::Nominate));
            }
        }
        let orders = scope.orders.iter().filter(|(to, _)| *to == node.id());
        causes.extend(orders.map(|(_, input)| Cause::Give(input.clone())));
        causes.extend(host.loads.iter().map(|&(peer, first, last)| Cause::Load(peer, first, last)));
        if scope.readers.iter().filter(|&&id| id == node.id()).count() > host.used.reads.into() {
            causes.push(Cause::Read);
        }
        if scope.bounds.snapshots {
            causes.push(Cause::Compact);
        }
        if scope.wiped.contains(&node.id()) && !host.used.wipe {
            causes.push(Cause::Wipe);
        }
        if scope.rolled_back.contains(&node.id()) && !host.used.rollback {
            causes.push(Cause::RollBack);
        }
        if scope.damaged.contains(&node.id()) && !host.used.damage {
            causes.extend(
                (host.disk.base.0..host.disk.log.len() as u64).map(Index).map(Cause::Damage),
            );
        }
        causes
    }

    /// One step, unless it is impossible or would leave the scope.
    pub fn step(&self, host: &Host, cause: &Cause) -> Option<Outcome> {
        if self.scope.dead.contains(&host.node.id()) {
            return None;
        }
        let mut outcome = match cause {
            Cause::Crash | Cause::Wipe | Cause::Damage(_) | Cause::RollBack => {
                self.restart(host, cause)?
            }
            &Cause::Nominate(to) => return self.nominate(host, to),
            _ => self.run(host, cause)?,
        };
        if !self.is_within_bounds(host, cause, &outcome.host) {
            return None;
        }
        self.drop_idle_timers(&mut outcome.host);
        outcome.packets.retain(|packet| !self.is_lost_echo(packet));
        let reached = witnesses(self.scope.expects, host, cause, &outcome);
        outcome.facts.extend(reached.iter().map(Fact::Reached));
        outcome.facts.retain(|fact| match fact {
            Fact::Reached(witness) => self.scope.expects.contains(*witness),
            // Only a ranked choice is sure not to be behind its endorser.
            Fact::Refused(..) => {
                !matches!(self.scope.bounds.endorse, Choosing::Anyone | Choosing::Agreed)
            }
            // A flaw is there to show what harm it leads to, unless this is what it should break.
            Fact::Misstepped(_) => {
                self.scope.flaw.is_none() || self.scope.breaks.contains(Property::MeetsGuards)
            }
            _ => true,
        });
        Some(outcome)
    }

    /// The choice reaches the others as a `Handover`, which each may get at any moment or never.
    fn nominate(&self, host: &Host, to: NodeId) -> Option<Outcome> {
        let term = self.opening_term + host.nominees.len() as u64;
        let mut outcome =
            (term < self.scope.bounds.terms).then(|| Outcome::unchanged(host.clone()))?;
        outcome.host.nominees.push(to);
        let (from, incarnation) = (host.node.id(), host.node.incarnation());
        let parcel =
            Parcel::Mail(Envelope { from, incarnation, message: Message::Handover { term, to } });
        let others = self.nodes().filter(|&id| id != from);
        outcome.packets.extend(others.map(|to| Packet { to, parcel: parcel.clone() }));
        Some(outcome)
    }

    /// See [`super::Bounds::echoes`].
    pub(super) fn is_lost_echo(&self, packet: &Packet) -> bool {
        let Parcel::Mail(Envelope { message, .. }) = &packet.parcel else {
            return false;
        };
        let (Message::Ack { term, index, .. } | Message::Commit { term, index }) = *message else {
            return false;
        };
        !self.scope.bounds.echoes && Txid { term, index } <= self.opening_commit
    }

    /// A write that is outstanding is lost. One that had just reached the disk is a flush and then
    /// a crash, with the flush's messages lost.
    fn restart(&self, host: &Host, cause: &Cause) -> Option<Outcome> {
        let (id, mut incarnation) = (host.node.id(), host.node.incarnation());
        let (mut disk, mut used) = (host.disk.clone(), host.used);
        match *cause {
            Cause::Wipe => {
                (disk, used.wipe) = (Arc::default(), true);
                incarnation = Incarnation(incarnation.0 + 1);
            }
            Cause::Damage(kept) => {
                Arc::make_mut(&mut disk).damage(kept);
                used.damage = true;
            }
            Cause::RollBack => {
                (disk, used.rollback) =
                    (self.opening_disks[usize::from(id.number())].clone(), true);
                Arc::make_mut(&mut disk).ballot.lost = Some(Txid::UNKNOWN);
            }
            _ if used.doubts > MOST_RESTARTS_IN_DOUBT
                && disk.ballot.lost == Some(Txid::UNKNOWN) =>
            {
                return None;
            }
            _ => self.scope.bounds.crashes.spend(&mut used.crashes)?,
        }
        if self.forgets_term(id) {
            let ballot = &mut Arc::make_mut(&mut disk).ballot;
            (ballot.term, ballot.vote) = (Term::ZERO, None);
        }
        let cluster = (&self.founding, &self.scope.settings);
        let mut outcome = Outcome::start((id, incarnation), disk, (Some(host), used), cluster);
        outcome.host.nominees.clone_from(&host.nominees);
        Some(outcome)
    }

    fn run(&self, host: &Host, cause: &Cause) -> Option<Outcome> {
        let (bounds, settings) = (&self.scope.bounds, &self.scope.settings);
        let mut used = host.used;
        if *cause == Cause::BatchEnd {
            used.burst.take()?;
        } else if let Some(followers) = &mut used.burst {
            bounds.bursts.spend(followers)?;
        } else if bounds.bursts != Budget::Most(0) {
            used.burst = Some(0);
        }
        if host.write.is_some() && !matches!(cause, Cause::Flush | Cause::BatchEnd) {
            bounds.overlap.spend(&mut used.overlap)?;
        }
        if *cause == Cause::Timer(Timer::Heartbeat) {
            bounds.heartbeats.spend(&mut used.heartbeats)?;
        }
        if *cause == Cause::Timer(Timer::Inquiry) {
            bounds.inquiries.spend(&mut used.inquiries)?;
        }
        if asks_for_resend(host, cause) {
            bounds.resends.spend(&mut used.resends)?;
        }
        let mut outcome = Outcome::unchanged(Host { used, ..host.clone() });
        self.happen(&mut outcome, cause)?;
        if used.burst.is_none() {
            outcome.feed(settings, Input::BatchEnd);
        }
        // An input that is ignored uses up nothing.
        let used = std::mem::replace(&mut outcome.host.used, host.used);
        let is_ignored = outcome.effects.is_empty() && outcome.host == *host;
        if is_ignored && *cause != Cause::BatchEnd {
            let is_witness = !witnesses(self.scope.expects, host, cause, &outcome).is_empty();
            return is_witness.then_some(outcome);
        }
        outcome.host.used = used;
        Some(outcome)
    }

    /// Lets `cause` happen, whatever the bounds say, and leaves the burst open.
    pub(super) fn happen(&self, outcome: &mut Outcome, cause: &Cause) -> Option<()> {
        let (settings, host) = (&self.scope.settings, &mut outcome.host);
        let id = host.node.id();
        let input = match cause {
            Cause::Flush => return outcome.flush(settings, !self.has_lying_disk(id)),
            Cause::Deliver(Parcel::Mail(envelope)) => Input::Message(envelope.clone()),
            Cause::Deliver(Parcel::Snapshot(from, entries)) => {
                host.fetching
                    .contains(*from)
                    .then(|| host.fetching = host.fetching.without(*from))?;
                outcome.feed(settings, Input::Fetched(checkpoint(entries, &self.founding)));
                if outcome.effects.iter().any(|effect| matches!(effect, Effect::Restore(_))) {
                    outcome.host.restored.clone_from(entries);
                }
                return Some(());
            }
            &Cause::Timer(timer) => Input::Timer(timer),
            Cause::Propose => host.proposal(),
            Cause::Read => {
                outcome.begin_read();
                return Some(());
            }
            Cause::Give(input) => input.clone(),
            &Cause::Endorse(to) => call_to_endorse(host.node.term(), to),
            &Cause::Load(peer, first, last) => {
                host.loads.remove(&(peer, first, last));
                let is_kept = first > host.node.log().base().index;
                let wanted = host.log().take(last.0 as usize).skip(first.0 as usize - 1);
                let entries = wanted.filter(|_| is_kept).cloned().collect();
                Input::Loaded { peer, first, entries }
            }
            Cause::Compact => {
                let through = host.node.log().applied();
                let is_news = through > host.disk.base && host.restored.is_empty();
                let entries = host.disk.log.get(..through.0 as usize).filter(|_| is_news)?.to_vec();
                Arc::make_mut(&mut host.disk).base = through;
                let packet = |to| Packet { to, parcel: Parcel::Snapshot(id, entries.clone()) };
                outcome.packets.extend(self.nodes().filter(|&to| to != id).map(packet));
                Input::Compacted(through)
            }
            Cause::BatchEnd => return Some(()),
            Cause::Crash
            | Cause::Wipe
            | Cause::Damage(_)
            | Cause::RollBack
            | Cause::Nominate(_) => return None,
        };
        outcome.feed(settings, input);
        Some(())
    }

    fn is_within_bounds(&self, before: &Host, cause: &Cause, after: &Host) -> bool {
        let (bounds, node) = (&self.scope.bounds, &after.node);
        let reach = |host: &Host| host.node.term().max(host.node.round().unwrap_or(Term::ZERO));
        let has_appended =
            node.role() == Role::Sequencer && node.log().last() != before.node.log().last();
        let (commands, rosters) = self.opening_counts;
        let is_too_long = || {
            after.commands() > commands + usize::from(bounds.entries)
                || after.later_rosters() > rosters + usize::from(bounds.rosters)
        };
        let reopens = *cause == Cause::Timer(Timer::Window) && node.round() > Some(node.term());
        reach(after) <= bounds.terms.max(reach(before))
            && !(has_appended && is_too_long())
            && (bounds.endorse == Choosing::Retried || !reopens)
    }

    /// Any timer may fire at any moment, so one that would do nothing is taken to have fired. That
    /// leaves `recovers` only those that the node has a use for.
    pub(super) fn drop_idle_timers(&self, host: &mut Host) {
        let Host { armed, node, .. } = host;
        armed.retain(|&timer, _| {
            self.judges_recovery() && {
                let (mut fired, mut effects) = (node.clone(), Vec::new());
                fired.step(&self.scope.settings, Input::Timer(timer), &mut effects);
                fired != *node || !effects.is_empty()
            }
        });
    }
}

/// Makes a node in `term` endorse `to` for the next. It comes from no member.
pub fn call_to_endorse(term: Term, to: NodeId) -> Input {
    let (from, incarnation) = (NodeId::new(NodeId::COUNT - 1), Incarnation(0));
    Input::Message(Envelope { from, incarnation, message: Message::Handover { term, to } })
}

pub(super) fn delivered(cause: &Cause) -> Option<&Message> {
    match cause {
        Cause::Deliver(Parcel::Mail(envelope)) => Some(&envelope.message),
        _ => None,
    }
}

pub(super) fn asks_for_resend(host: &Host, cause: &Cause) -> bool {
    host.node.role() == Role::Sequencer
        && matches!(delivered(cause), Some(Message::Reject { term, .. }) if *term == host.node.term())
}
