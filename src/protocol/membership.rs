//! Changes of voters and members: by resizing, or on an operator's order.

use super::health::Presence;
use super::node::{Node, Step};
use super::sequencer::Sequencer;
use super::{
    Event, MAX_MEMBERS, Member, Newcomer, NodeId, NodeSet, Order, Refusal, Roster, RosterReason,
    Settings,
};

impl Roster {
    /// Whether the other voters are retired once only `live` are left. An even number survives no
    /// more failures than the odd number below it, and needs more.
    pub fn may_shrink_to(&self, live: NodeSet, settings: &Settings) -> bool {
        settings.resizing
            && live.len() >= 3
            && live.len() % 2 == 1
            && self.sites(live) >= usize::from(settings.min_sites)
    }

    fn expel(&mut self, id: NodeId) -> Result<(), Refusal> {
        self.member(id).ok_or(Refusal::NoSuchMember)?;
        self.members.retain(|member| member.id != id);
        self.voters = self.voters.without(id);
        Ok(())
    }

    /// The newcomer is no voter yet, so that it cannot stall a quorum while it catches up.
    fn admit(&mut self, newcomer: Newcomer) -> Result<(), Refusal> {
        let Newcomer { name, site, address, standby } = newcomer;
        if !self.those(|member| member.name == name || member.address == address).is_empty() {
            return Err(Refusal::AlreadyMember);
        }
        let numbers = (1..NodeId::COUNT).map(|on| (self.newest.number() + on) % NodeId::COUNT);
        let free = numbers.map(NodeId::new).find(|&id| self.member(id).is_none());
        let id =
            free.filter(|_| self.members.len() < MAX_MEMBERS).ok_or(Refusal::TooManyMembers)?;
        self.members.push(Member { id, name, site, address, standby, incarnation: None });
        self.newest = id;
        Ok(())
    }
}

impl Node {
    /// Voters change by one node at a time, so that any two majorities that can be in use overlap.
    /// That holds only once the last change, and an entry of this term, have committed. Protects
    /// `single-leader` and `agreement`.
    fn may_change_voters(&self) -> bool {
        let rosters = self.log.rosters();
        let committed = rosters.iter().rfind(|(start, _)| *start <= self.commit);
        self.log.is_of_term(self.commit, self.term())
            && committed.is_some_and(|(_, roster)| roster.voters == self.roster().voters)
    }

    /// A draft with one voter more or one fewer, if that is due.
    pub(super) fn resize(
        &self,
        settings: &Settings,
        sequencer: &Sequencer,
    ) -> Option<(Roster, RosterReason)> {
        if !self.may_change_voters() {
            return None;
        }
        let roster = self.roster();
        let with_voters = |voters| Roster { voters, ..Roster::clone(roster) };
        let ready = self.up_to_date(sequencer).with(self.id).minus(roster.voters);
        if let Some(id) = ready.first() {
            return Some((with_voters(roster.voters.with(id)), RosterReason::Promoted(id)));
        }
        let may_shrink =
            roster.may_shrink_to(self.in_touch().intersection(roster.voters), settings);
        let absent = sequencer.those(|health| health.presence == Presence::Absent);
        let id = absent.intersection(roster.voters).first().filter(|_| may_shrink)?;
        Some((with_voters(roster.voters.without(id)), RosterReason::Retired(id)))
    }

    pub(super) fn on_order(&mut self, step: &mut Step, order: Order) {
        let outcome = match order {
            Order::Waive => {
                self.waived = true;
                Ok(())
            }
            Order::Switchover(to) => self.switch_over(step, to),
            Order::Prefer(site) => self.prefer(step, site),
            Order::Add(newcomer) => self.change_members(step, None, Some(newcomer)),
            Order::Remove(id) => self.change_members(step, Some(id), None),
            Order::Replace(id, newcomer) => self.change_members(step, Some(id), Some(newcomer)),
        };
        if let Err(refusal) = outcome {
            step.report(Event::Refused(refusal));
        }
    }

    fn change_members(
        &mut self,
        step: &mut Step,
        leaver: Option<NodeId>,
        newcomer: Option<Newcomer>,
    ) -> Result<(), Refusal> {
        let sequencer = self.appending()?;
        if leaver == Some(self.id) {
            return Err(Refusal::IsSequencer);
        }
        if !self.may_change_voters() {
            return Err(Refusal::ChangePending);
        }
        let mut draft = Roster::clone(self.roster());
        leaver.map_or(Ok(()), |id| draft.expel(id))?;
        newcomer.map_or(Ok(()), |newcomer| draft.admit(newcomer))?;
        if draft.sites(draft.everyone()) < usize::from(step.settings.min_sites) {
            return Err(Refusal::WouldLoseSite);
        }
        let roster =
            self.complete(step.settings, sequencer, draft).ok_or(Refusal::WouldLoseQuorum)?;
        self.append_roster(step, roster, RosterReason::Ordered);
        Ok(())
    }
}
