//! The term's leader: how it takes over, appends and leaves.

use alloc::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::health::Health;
use super::node::{Node, RoleState, Step};
use super::pre_election::Contact;
use super::progress::Progress;
use super::{
    Entry, Event, Incarnation, Index, Kind, NodeId, NodeSet, Refusal, Roster, RosterReason,
    Settings, StepDown, Timer, Txid,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Sequencer {
    /// Every member of the latest roster but itself.
    pub(super) replicas: BTreeMap<NodeId, Replica>,
    /// Where the log ended at the previous heartbeat, or when a replica was last taken on.
    /// Whoever has that much is level.
    pub(super) mark: Index,
    /// Whom it is handing over to. It appends nothing meanwhile.
    pub(super) successor: Option<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Replica {
    #[serde(rename = "feed")]
    pub(super) progress: Progress,
    pub(super) health: Health,
}

impl Sequencer {
    pub(super) fn those(&self, test: impl Fn(&Health) -> bool) -> NodeSet {
        let passing = self.replicas.iter().filter(|(_, replica)| test(&replica.health));
        passing.map(|(&id, _)| id).collect()
    }
}

impl Node {
    pub(super) fn as_sequencer(&self) -> Option<&Sequencer> {
        if let RoleState::Sequencer(sequencer) = &self.role_state { Some(sequencer) } else { None }
    }

    pub(super) fn replica_mut(&mut self, id: NodeId) -> Option<&mut Replica> {
        let RoleState::Sequencer(sequencer) = &mut self.role_state else {
            return None;
        };
        sequencer.replicas.get_mut(&id)
    }

    /// Those who voted are alive and a quorum, so the first roster waits for them alone.
    pub(super) fn become_sequencer(
        &mut self,
        step: &mut Step,
        votes: &BTreeMap<NodeId, (Incarnation, Txid)>,
    ) {
        let lost = self.last_sequencer.map(|(_, lost)| lost);
        step.report(Event::Elected { term: self.term(), lost, credentials: self.ranking() });
        step.set_timer(Timer::Heartbeat, step.settings.timeout / 4);
        self.contact = Contact::Heard;
        self.last_sequencer = Some((self.term(), self.id));
        self.role_state = RoleState::Sequencer(Sequencer::default());

        let mut roster = Roster::clone(self.roster());
        for (&voter, &(incarnation, _)) in votes {
            roster.record(voter, incarnation);
        }
        let voted: NodeSet = votes.keys().copied().collect();
        self.assign_roles(step.settings, &mut roster, voted.intersection(self.roster().voters));
        self.append_roster(step, roster, RosterReason::Elected);

        for (&voter, &(_, txid)) in votes {
            if self.log.holds(txid)
                && let Some(replica) = self.replica_mut(voter)
            {
                replica.progress = Progress::after(txid.index);
            }
        }
    }

    pub(super) fn step_down(&mut self, step: &mut Step, why: StepDown) {
        if self.as_sequencer().is_some() {
            self.role_state = RoleState::Follower;
            self.contact = Contact::Waiting;
            step.set_timer(Timer::NoSequencer, step.settings.timeout);
            step.report(Event::SteppedDown { term: self.term(), why });
        }
    }

    /// The sequencer's state, if it may append now.
    pub(super) fn appending(&self) -> Result<&Sequencer, Refusal> {
        let sequencer = self.as_sequencer().ok_or(Refusal::NotSequencer)?;
        sequencer.successor.map_or(Ok(sequencer), |_| Err(Refusal::HandingOver))
    }

    /// Whether [`super::Input::Propose`] would be taken now.
    pub fn may_propose(&self, settings: &Settings) -> Result<(), Refusal> {
        self.appending()?;
        if self.log.backlog() < settings.limits.backlog { Ok(()) } else { Err(Refusal::Overloaded) }
    }

    pub(super) fn on_propose(&mut self, step: &mut Step, command: Bytes) {
        match self.may_propose(step.settings) {
            Ok(()) => self.append_own(step, Kind::Command(command)),
            Err(refusal) => step.report(Event::Refused(refusal)),
        }
    }

    pub(super) fn append_own(&mut self, step: &mut Step, kind: Kind) {
        self.append(step, Entry { term: self.term(), time: self.time, kind });
        self.matched = self.log.last().index;
        self.owes_ack = true;
    }

    pub(super) fn on_heartbeat(&mut self, step: &mut Step) {
        if self.as_sequencer().is_none() {
            return;
        }
        step.set_timer(Timer::Heartbeat, step.settings.timeout / 4);
        self.send_heartbeats(step);
        // A processor that has restarted needs everyone's `Ack` again.
        self.owes_ack = true;
        self.review_roster(step);
        self.consider_handover(step);
        if let RoleState::Sequencer(sequencer) = &mut self.role_state {
            sequencer.mark = self.log.last().index;
        }
    }
}
