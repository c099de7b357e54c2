//! Once the faults stop, a cluster must commit, mend itself, and agree on every output.

use std::time::Duration;

use super::machine::Machine;
use super::world::{Event, World};
use crate::protocol::{Index, Node};
use crate::service::{Position, Request, Response, Selection, TailEnd};
use crate::simulation::checks::outputs::{OutputCheck, check_stage};
use crate::simulation::checks::quorum::can_elect;
use crate::simulation::{Failure, Reach};
use crate::wire::codec;

/// The T within which an entry must commit: one to restart, one to miss the sequencer, and ten
/// rounds of 3/4. Messages that were on their way, and free space, take extra: see `grace`.
const TO_COMMIT: u32 = 10;

/// The T within which all else must be done. A client may be waiting 16 T to try again.
const TO_SETTLE: u32 = 100;

/// What a cluster has yet to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    Commit,
    /// Every lost node is replaced, and every actor is content.
    Mend,
    /// Every member is a voter, and has every output up to this index.
    Agree(Index),
    Done,
    /// Lost data has left no quorum, so that nothing is owed.
    Excused,
}

impl World<'_> {
    pub fn calm(&mut self) -> Result<(), Failure> {
        self.network.calm();
        self.ambushes.clear();
        for machine in &mut self.machines {
            machine.disk.set_capacity(None);
            machine.disk.heal();
        }
        self.agenda.after(Duration::ZERO, Event::Inspect);
        (0..self.actors.len()).try_for_each(|at| self.act(at))
    }

    /// Whether the run is over.
    pub fn inspect(&mut self) -> Result<bool, Failure> {
        if self.plan.expects_stability && self.plan.faults.is_empty() {
            self.check_stability()?;
        }
        for cluster in 0..self.clusters.len() {
            self.inspect_cluster(cluster).map_err(|failure| failure.of(cluster))?;
        }
        let timeouts = self.clusters.iter().map(|cluster| cluster.plan.timeout());
        self.agenda.after(timeouts.min().unwrap_or_default() / 4, Event::Inspect);
        Ok(self.clusters.iter().all(|it| matches!(it.recovery, Recovery::Done | Recovery::Excused)))
    }

    fn check_stability(&self) -> Result<(), Failure> {
        let count = |reach| self.oracle(0).count(reach);
        let (elections, drops) =
            (count(Reach::Election), count(Reach::DropForSilence) + count(Reach::DropForLag));
        if elections <= 1 && drops == 0 {
            return Ok(());
        }
        let sentence = format!("with no fault, there were {elections} elections and {drops} drops");
        Err(Failure::new("stays-stable", sentence))
    }

    fn inspect_cluster(&mut self, cluster: usize) -> Result<(), Failure> {
        let stage = self.clusters[cluster].recovery;
        let (lack, next, patience) = match stage {
            Recovery::Commit => (self.probe(cluster)?, Recovery::Mend, TO_COMMIT),
            Recovery::Mend => {
                (self.mend(cluster)?, Recovery::Agree(self.oracle(cluster).applied()), TO_SETTLE)
            }
            Recovery::Agree(goal) => match self.mend(cluster)? {
                None => (self.agree(cluster, goal)?, Recovery::Done, TO_SETTLE),
                lack => (lack, stage, TO_SETTLE),
            },
            Recovery::Done | Recovery::Excused => return Ok(()),
        };
        let Some(lack) = lack else {
            self.oracle(cluster).tally(Reach::Recovery, (next == Recovery::Done).into());
            self.clusters[cluster].recovery = next;
            return self.inspect_cluster(cluster);
        };
        let waited = self.now() - self.plan.calm;
        if waited <= self.clusters[cluster].plan.timeout() * patience + self.grace() {
            return Ok(());
        }
        if self.has_lost_its_quorum(cluster) {
            self.oracle(cluster).note(Reach::NoQuorumLeft);
            self.clusters[cluster].recovery = Recovery::Excused;
            return Ok(());
        }
        Err(Failure::new("recovers", format!("{waited:?} after the last fault, {lack}")))
    }

    /// A node measures its free space only every second, and its peers hear of it later still.
    /// One stage's full disk holds up the others too.
    fn grace(&self) -> Duration {
        let was_full = self.machines.iter().any(|machine| machine.ills.was_full);
        self.plan.weather.lateness + Duration::from_secs(if was_full { 5 } else { 0 })
    }

    fn machines_of(&self, cluster: usize) -> impl Iterator<Item = &Machine> + Clone {
        self.clusters[cluster].machines.values().map(|&at| &self.machines[at])
    }

    /// This and the next two say what is still lacking.
    fn probe(&mut self, cluster: usize) -> Result<Option<String>, Failure> {
        if self.oracle(cluster).has_committed_probe() {
            return Ok(None);
        }
        self.propose_probe(cluster)?;
        Ok(Some("no new entry has committed".into()))
    }

    fn mend(&mut self, cluster: usize) -> Result<Option<String>, Failure> {
        let roster = self.oracle(cluster).roster();
        let is_lost = |it: &&Machine| {
            roster.member(it.id).is_some()
                && (it.is_retired || roster.is_impostor(it.id, it.incarnation))
        };
        let lost = self.machines_of(cluster).find(is_lost).map(|it| (it.id, it.name.clone()));
        if let Some((id, name)) = lost {
            self.replace(cluster, id)?;
            return Ok(Some(format!("{name} cannot be replaced")));
        }
        if let Some(lack) = self.overdue_timer(cluster) {
            return Ok(Some(lack));
        }
        if let Some(lack) = self.drain_upstream(cluster)? {
            return Ok(Some(lack));
        }
        let waiting = (0..self.actors.len())
            .find(|&at| self.actors[at].cluster() == cluster && !self.is_content(at));
        if let Some(at) = waiting {
            self.restart_if_stranded(at, roster.everyone());
        }
        Ok(waiting.map(|at| format!("{} is still waiting", self.actors[at].name())))
    }

    fn agree(&mut self, cluster: usize, goal: Index) -> Result<Option<String>, Failure> {
        let roster = self.oracle(cluster).roster();
        let mut lack = None;
        for member in &roster.members {
            let at = self.clusters[cluster].machines[&member.id];
            let is_whole =
                |node: &Node| node.log().applied() >= goal && node.takes_part_in_elections();
            let what = if !self.machines[at].node().is_some_and(is_whole) {
                "has not caught up"
            } else if !self.audit(at, goal)? {
                "lacks outputs"
            } else if !roster.voters.contains(member.id) {
                "is no voter"
            } else {
                continue;
            };
            lack = Some(format!("{} {what}", member.name));
        }
        Ok(lack)
    }

    /// Each timer must fire that is due, by every host's clock, up to 2 T after the calm.
    fn overdue_timer(&self, cluster: usize) -> Option<String> {
        let (oracle, timeout) = (self.oracle(cluster), self.clusters[cluster].plan.timeout());
        let (due, id) = oracle.calls().next_timer()?;
        let wall = self.machines_of(cluster).filter_map(Machine::wall_clock).min()?;
        let at_calm = wall.saturating_sub((self.now() - self.plan.calm).as_micros() as u64);
        let is_owed = *due <= at_calm + 2 * timeout.as_micros() as u64;
        is_owed.then(|| format!("the timer {id:?} has not fired"))
    }

    /// Reads all of a node's outputs as a client would, and says whether that has reached `goal`.
    fn audit(&mut self, at: usize, goal: Index) -> Result<bool, Failure> {
        let Machine { cluster, ref name, ref mut process, .. } = self.machines[at];
        let Some(process) = process else { return Ok(false) };
        let keeps_all = self.clusters[cluster].plan.setup.retain.is_none();
        let Some(output_check) = &mut process.output_check else {
            process.output_check = Some(OutputCheck::new(keeps_all));
            self.tell(
                at,
                &Request::Tail { stream: Selection::LABELLED, after: None, credit: u32::MAX },
            )?;
            return Ok(false);
        };
        let mut oracle = self.clusters[cluster].oracle.borrow_mut();
        for said in std::mem::take(&mut process.said) {
            match codec::decode(&said) {
                Ok(Response::Outputs { page, .. }) => {
                    output_check.check(name, &page, oracle.outputs())?;
                    if page.reached >= Position::end_of(goal) && !process.is_audited {
                        process.is_audited = true;
                        oracle.note(Reach::Audit);
                    }
                }
                Ok(Response::TailEnded { why: TailEnd::Gone { .. }, .. }) if !keeps_all => {
                    process.output_check = None;
                    break;
                }
                Ok(Response::TailEnded { why, .. })
                    if why.to_string().ends_with(&TailEnd::Behind.to_string()) =>
                {
                    process.output_check = None;
                    break;
                }
                Ok(Response::TailEnded { why, .. }) => {
                    return Err(Failure::new("outputs", format!("{name} cannot be read: {why}")));
                }
                _ => {}
            }
        }
        Ok(process.is_audited)
    }

    /// Only lost data can take a quorum away for good.
    fn has_lost_its_quorum(&self, cluster: usize) -> bool {
        let machines = self.machines_of(cluster);
        machines.clone().any(|it| it.ills.has_lost_data())
            && !can_elect(machines.filter_map(Machine::node))
    }

    /// What a stage still lacks of its upstream's outputs.
    fn drain_upstream(&self, cluster: usize) -> Result<Option<String>, Failure> {
        let Some(upstream) = self.clusters[cluster].plan.upstream else { return Ok(None) };
        let (given, own) = (self.oracle(upstream), self.oracle(cluster));
        let last = given.outputs().last().map_or(Position::START, |output| output.position);
        if !own.has_consumed(last) {
            return Ok(Some(format!("the upstream's output {last} has not been taken")));
        }
        if self.clusters[upstream].recovery != Recovery::Done {
            return Ok(Some("the upstream has not recovered".into()));
        }
        check_stage(&given, &own).map(|()| None)
    }
}
