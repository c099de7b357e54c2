//! Strikes with the faults that wait for a state which the run has not met.

use std::collections::VecDeque;
use std::time::Duration;

use super::machine::Machine;
use super::novelty::{NodeState, digest};
use super::world::{Event, World};
use crate::simulation::{Failure, Fault, Harm, Reach, Target};

/// The chance, in percent, that a new state sets off the next fault. So a fault may strike at any
/// depth of what the one before has set going.
const CHANCE: u32 = 15;

/// A cluster's faults of [`Target::AtNewState`], in the order in which they strike.
#[derive(Default)]
pub struct Waiting<'a> {
    faults: VecDeque<(&'a Fault, &'a Target)>,
    /// When the first was last ordered, and how many orders had been taken before that.
    ordered: Option<(Duration, u64)>,
    will_look_again: bool,
}

impl<'a> World<'a> {
    pub fn await_new_state(&mut self, fault: &'a Fault, target: &'a Target) {
        self.clusters[fault.cluster].waiting.faults.push_back((fault, target));
    }

    /// After a node's turn, or its end.
    pub fn observe_state(&mut self, at: usize) {
        let machine = &mut self.machines[at];
        let (state, cluster) = (machine.node().map(NodeState::of), machine.cluster);
        let before = std::mem::replace(&mut machine.state, state);
        if before == state {
            return;
        }
        if let Some((before, after)) = before.zip(state) {
            self.note_change(at, before, after);
        }
        let states = self.clusters[cluster].machines.values().map(|&at| self.machines[at].state);
        let newest = states.clone().flatten().map(|it| it.term).max();
        // A later term with all else the same is nothing new.
        let relative = |it: NodeState| (Some(it.term) == newest, it.phase, it.voters, it.in_sync);
        let whole = states.fold(cluster as u64, |sum, state| digest((sum, state.map(relative))));
        if self.seen.is_new(whole) {
            self.oracle(cluster).note(Reach::NewState);
            if !self.clusters[cluster].waiting.faults.is_empty() {
                self.agenda.at(self.now(), Event::Steer(cluster));
            }
        }
    }

    fn note_change(&self, at: usize, before: NodeState, after: NodeState) {
        let Machine { cluster, id, place, .. } = self.machines[at];
        let oracle = &mut self.oracle(cluster);
        let is_repaired = before.phase.has_lost_entries && !after.phase.has_lost_entries;
        oracle.tally(Reach::PeerRepair, (is_repaired && !after.phase.hears_a_sequencer).into());
        let is_promoted = after.voters.minus(before.voters).contains(id);
        let is_loaded = self.plan.load.is_some_and(|load| load.from < self.now());
        oracle.tally(Reach::FarPromotion, (is_promoted && is_loaded && place.is_far()).into());
    }

    /// A change of members is ordered in every new state until a sequencer takes it, and so comes
    /// at the first moment that the core allows.
    pub fn steer(&mut self, cluster: usize) -> Result<(), Failure> {
        let (now, taken) = (self.now(), self.oracle(cluster).count(Reach::OrderedRoster));
        let turn_time = self.clusters[cluster].plan.turn_time;
        let waiting = &mut self.clusters[cluster].waiting;
        if let Some((at, before)) = waiting.ordered {
            // The order may still be in a busy sequencer's inbox.
            if taken == before && now < at + turn_time {
                if !std::mem::replace(&mut waiting.will_look_again, true) {
                    self.agenda.at(at + turn_time, Event::Steer(cluster));
                }
                return Ok(());
            }
            (waiting.ordered, waiting.will_look_again) = (None, false);
            waiting
                .faults
                .pop_front_if(|(fault, _)| taken > before || now > fault.at + fault.lasts);
        }
        let Some(&(fault, target)) = waiting.faults.front().filter(|_| now < self.plan.calm) else {
            return Ok(());
        };
        if matches!(fault.harm, Harm::Add | Harm::Remove | Harm::Replace) {
            waiting.ordered = Some((now, taken));
        } else if self.dice.percent(CHANCE) {
            waiting.faults.pop_front();
        } else {
            return Ok(());
        }
        self.oracle(cluster).note(Reach::SteeredFault);
        self.harm_target(fault, target)
    }
}
