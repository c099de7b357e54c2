//! What the sequencer knows of each replica's health. Only `Ack`s of its own term count.

use core::time::Duration;

use serde::{Deserialize, Serialize};

use super::node::{Node, Step};
use super::{Incarnation, Index, Message, NodeId, NodeSet, StepDown, Timer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Presence {
    /// Not heard yet, but watched for less than T.
    Unknown,
    Heard,
    /// Not heard for T.
    Silent,
    /// Not heard for t0.
    Absent,
    /// Heard, and it took less than T to acknowledge the last entry that it owed.
    KeepingUp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Health {
    pub(super) presence: Presence,
    /// The entry that it has T to acknowledge.
    owed: Index,
    pub(super) lagging: bool,
    /// It was dropped, and must wait before it rejoins.
    pub(super) penalised: bool,
    /// How long it waits at its next drop, if that is longer than T.
    penalty: Duration,
    /// It has been in sync for t0.
    pub(super) steady: bool,
    pub(super) aside: bool,
    /// What its first `Ack` said, if no roster had recorded its incarnation.
    pub(super) unrecorded: Option<Incarnation>,
}

impl Health {
    pub(super) fn watch(step: &mut Step, replica: NodeId, owed: Index) -> Self {
        step.set_timer(Timer::Silence(replica), step.settings.timeout);
        step.set_timer(Timer::Lag(replica), step.settings.timeout);
        Self {
            presence: Presence::Unknown,
            owed,
            lagging: false,
            penalised: false,
            penalty: Duration::ZERO,
            steady: false,
            aside: false,
            unrecorded: None,
        }
    }

    pub(super) fn is_heard(&self) -> bool {
        matches!(self.presence, Presence::Heard | Presence::KeepingUp)
    }

    /// However long the link, this is the pace that keeps a replica in `in_sync`.
    pub(super) fn is_keeping_up(&self) -> bool {
        self.presence == Presence::KeepingUp && !self.lagging
    }

    pub(super) fn is_silent(&self) -> bool {
        matches!(self.presence, Presence::Silent | Presence::Absent)
    }

    pub(super) fn is_failing(&self) -> bool {
        self.is_silent() || self.lagging
    }

    /// The wait doubles, so that a sick node costs one pause and not one every few seconds.
    pub(super) fn penalise(&mut self, step: &mut Step, replica: NodeId) {
        let wait = self.penalty.min(step.settings.recovery_time).max(step.settings.timeout);
        step.set_timer(Timer::Penalty(replica), wait);
        self.penalised = true;
        self.penalty = wait.saturating_mul(2);
    }

    pub(super) fn start_probation(&mut self, step: &mut Step, replica: NodeId) {
        self.steady = false;
        step.set_timer(Timer::Steady(replica), step.settings.recovery_time);
    }
}

impl Node {
    /// Sequencer: itself, and the replicas that it has heard within T.
    pub fn in_touch(&self) -> NodeSet {
        self.as_sequencer()
            .map_or(NodeSet::EMPTY, |sequencer| sequencer.those(Health::is_heard).with(self.id))
    }

    pub(super) fn on_replica_heard(
        &mut self,
        step: &mut Step,
        from: NodeId,
        incarnation: Incarnation,
        index: Index,
        aside: bool,
    ) {
        let last = self.log.last().index;
        // Not `index`: a replica whose log was damaged goes back, and must still come to owe more.
        let acknowledged = self.acknowledged_by(from);
        let is_recorded = self.roster().member(from).is_some_and(|it| it.incarnation.is_some());
        let Some(replica) = self.replica_mut(from) else {
            return;
        };
        replica.progress.acknowledged(index);
        let health = &mut replica.health;
        // A replica that owed nothing when it fell silent has not lagged, but may be far behind.
        let is_in_time = index >= health.owed && !health.is_failing();
        let is_keeping_up = is_in_time || health.is_keeping_up();
        health.presence = if is_keeping_up { Presence::KeepingUp } else { Presence::Heard };
        step.set_timer(Timer::Silence(from), step.settings.timeout);
        if acknowledged >= health.owed {
            health.owed = last;
            health.lagging = false;
            step.set_timer(Timer::Lag(from), step.settings.timeout);
        }
        if !is_recorded {
            health.unrecorded.get_or_insert(incarnation);
        }
        let was_aside = core::mem::replace(&mut health.aside, aside);
        if aside && !was_aside {
            self.review_roster(step);
        }
    }

    /// A sequencer that hears no quorum can commit nothing, yet its heartbeats may still arrive
    /// and keep others from being elected.
    pub(super) fn on_silence(&mut self, step: &mut Step, replica: NodeId) {
        let Some(health) = self.health_mut(replica).filter(|it| !it.is_silent()) else {
            return;
        };
        health.presence = Presence::Silent;
        let rest = step.settings.recovery_time.saturating_sub(step.settings.timeout);
        step.set_timer(Timer::Absence(replica), rest);
        let silent = self.as_sequencer().map_or(NodeSet::EMPTY, |it| it.those(Health::is_silent));
        if !self.is_quorum(self.roster().everyone().minus(silent)) {
            self.step_down(step, StepDown::NoQuorum);
        }
    }

    pub(super) fn on_absence(&mut self, replica: NodeId) {
        if let Some(health) = self.health_mut(replica).filter(|health| health.is_silent()) {
            health.presence = Presence::Absent;
        }
    }

    /// A replica does not lag for what its link is still carrying, unless that comes at under a
    /// sixteenth of a batch in a heartbeat. One that is out gets no such grace, or it would seem to
    /// keep up however far behind it was. The grace is not renewed once a quorum has the entry, so
    /// one slow link cannot hold everyone to its rate.
    pub(super) fn on_congested(&mut self, step: &mut Step, replica: NodeId, taken: usize) {
        let Some(owed) = self.health_mut(replica).map(|health| health.owed) else { return };
        step.send(NodeSet::of(replica), Message::KeepAlive { term: self.term() });
        let in_sync = self.roster().in_sync;
        let done = in_sync.iter().filter(|&node| self.acknowledged_by(node) >= owed).collect();
        let is_steady = taken > step.settings.limits.batch / 16;
        if is_steady && in_sync.contains(replica) && !self.is_quorum(done) {
            step.set_timer(Timer::Lag(replica), step.settings.timeout * 4);
        }
    }

    pub(super) fn on_lag(&mut self, replica: NodeId) {
        let acknowledged = self.acknowledged_by(replica);
        if let Some(health) = self.health_mut(replica) {
            health.lagging = acknowledged < health.owed;
        }
    }

    pub(super) fn on_penalty_served(&mut self, replica: NodeId) {
        if let Some(health) = self.health_mut(replica) {
            health.penalised = false;
        }
    }

    pub(super) fn on_steady(&mut self, replica: NodeId) {
        let is_in_sync = self.roster().in_sync.contains(replica);
        if let Some(health) = self.health_mut(replica).filter(|_| is_in_sync) {
            health.steady = true;
            health.penalty = Duration::ZERO;
        }
    }

    pub(super) fn health_mut(&mut self, replica: NodeId) -> Option<&mut Health> {
        self.replica_mut(replica).map(|replica| &mut replica.health)
    }
}
