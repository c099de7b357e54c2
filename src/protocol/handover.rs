//! Passing the sequencer's role on without waiting for a timeout.

use alloc::string::String;

use super::node::{Node, RoleState, Step};
use super::sequencer::Sequencer;
use super::{Message, NodeId, NodeSet, Refusal, Roster, RosterReason, Term, Timer};

impl Node {
    /// The voters that are in touch and willing.
    fn fit_successors(&self, sequencer: &Sequencer) -> NodeSet {
        sequencer
            .those(|health| health.is_heard() && !health.aside)
            .intersection(self.roster().voters)
    }

    pub(super) fn switch_over(&mut self, step: &mut Step, to: NodeId) -> Result<(), Refusal> {
        let sequencer = self.appending()?;
        let site = self.roster().member(to).ok_or(Refusal::NoSuchMember)?.site.clone();
        if !self.fit_successors(sequencer).with(self.id).contains(to) {
            return Err(Refusal::UnfitSuccessor);
        }
        self.prefer(step, site)?;
        if to != self.id {
            self.begin_handover(step, to);
        }
        Ok(())
    }

    pub(super) fn prefer(&mut self, step: &mut Step, site: String) -> Result<(), Refusal> {
        self.appending()?;
        if self.roster().those(|member| member.site == site).is_empty() {
            return Err(Refusal::NoSuchMember);
        }
        if self.roster().preferred_site != site {
            let roster = Roster { preferred_site: site, ..Roster::clone(self.roster()) };
            self.append_roster(step, roster, RosterReason::Ordered);
        }
        Ok(())
    }

    pub(super) fn on_stand_aside(&mut self, step: &mut Step, aside: bool) {
        self.aside = aside;
        self.owes_ack |= self.sequencer().is_some();
        self.consider_handover(step);
    }

    /// A sequencer that stands aside hands over at once, to anyone in sync.
    pub(super) fn consider_handover(&mut self, step: &mut Step) {
        let Ok(sequencer) = self.appending() else { return };
        if !self.aside {
            return self.canvass_for(step, self.preferred_successors());
        }
        let roster = self.roster();
        let (preferred, standbys) = (roster.preferred(), roster.standbys());
        let fit = self.fit_successors(sequencer).intersection(roster.in_sync);
        let best = fit.iter().min_by_key(|&id| (standbys.contains(id), !preferred.contains(id)));
        if let Some(successor) = best {
            self.begin_handover(step, successor);
        }
    }

    /// A sequencer outside the preferred site hands over only to a node there that has been steady
    /// for t0, so that the role cannot flap.
    pub(super) fn preferred_successors(&self) -> NodeSet {
        let Ok(sequencer) = self.appending() else { return NodeSet::EMPTY };
        let roster = self.roster();
        if roster.preferred().contains(self.id) {
            return NodeSet::EMPTY;
        }
        let steady = sequencer.those(|health| health.steady).intersection(roster.in_sync);
        let fit =
            self.fit_successors(sequencer).intersection(steady).intersection(roster.preferred());
        if roster.standbys().includes(fit) { fit } else { fit.minus(roster.standbys()) }
    }

    pub(super) fn begin_handover(&mut self, step: &mut Step, successor: NodeId) {
        if let RoleState::Sequencer(sequencer) = &mut self.role_state {
            sequencer.successor = Some(successor);
            step.set_timer(Timer::Handover, step.settings.timeout);
        }
    }

    /// Once the successor has every entry, nobody is ahead of it, so every endorsement counts.
    pub(super) fn finish_handover(&mut self, step: &mut Step) {
        if let Some(to) = self.as_sequencer().and_then(|sequencer| sequencer.successor)
            && self.has_every_entry(to)
        {
            let term = self.term();
            step.send(self.roster().everyone().without(self.id), Message::Handover { term, to });
            self.on_handover(step, term, to);
        }
    }

    /// A commit speaks for all of `in_sync`, whose own `Ack`s may linger.
    fn has_every_entry(&self, replica: NodeId) -> bool {
        let last = self.log.last().index;
        self.acknowledged_by(replica) == last
            || (self.commit == last && self.roster().in_sync.contains(replica))
    }

    pub(super) fn give_up_handover(&mut self, step: &mut Step) {
        if let RoleState::Sequencer(sequencer) = &mut self.role_state
            && let Some(successor) = sequencer.successor.take()
            && let Some(health) = self.health_mut(successor)
        {
            health.start_probation(step, successor);
        }
    }

    pub(super) fn on_handover(&mut self, step: &mut Step, term: Term, to: NodeId) {
        if term == self.term() {
            if to == self.id {
                self.resume_after_inquiry(step, term);
            }
            self.endorse(step, term + 1, to);
        }
    }
}
