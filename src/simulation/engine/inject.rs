//! Carries out faults.

use std::time::Duration;

use super::machine::{Arrival, Machine};
use super::network::{Obstacle, Places, Stall};
use super::port::CONSOLE;
use super::world::{Event, World};
use crate::protocol::{Newcomer, NodeId, Order, Role};
use crate::service::Request;
use crate::simulation::{Failure, Fault, Harm, Target};
use crate::wire::codec;

/// An operator leaves a cluster at least this large.
const FEWEST_MEMBERS: usize = 3;

impl<'a> World<'a> {
    pub fn inject(&mut self, fault: &'a Fault) -> Result<(), Failure> {
        match &fault.target {
            Target::Next(_) => self.ambushes.push(fault),
            Target::AtNewState(target) => self.await_new_state(fault, target),
            target => return self.harm_target(fault, target),
        }
        Ok(())
    }

    pub fn harm_target(&mut self, fault: &Fault, target: &Target) -> Result<(), Failure> {
        if !matches!(target, Target::AnyMember | Target::Elector) {
            return self.harm(fault, self.places(fault.cluster, target));
        }
        let (roster, roles) = {
            let oracle = self.oracle(fault.cluster);
            (oracle.roster(), oracle.roles())
        };
        let machines = &self.clusters[fault.cluster].machines;
        let members: Vec<usize> = roster.members.iter().map(|it| machines[&it.id]).collect();
        let is_elector = |at: &usize| {
            let vote = self.machines[*at].node().and_then(|node| node.ballot().vote);
            *target == Target::Elector
                && vote.is_some_and(|vote| vote != self.machines[*at].id)
                && vote == roles.map(|roles| roles.0)
        };
        let electors: Vec<usize> = members.iter().copied().filter(is_elector).collect();
        let at = self.dice.pick(if electors.is_empty() { &members } else { &electors });
        self.harm(fault, self.machines[at].place.bit)
    }

    pub fn spring_ambushes(&mut self, at: usize) -> Result<(), Failure> {
        let Machine { cluster, place, .. } = self.machines[at];
        let is_due = |fault: &&Fault| {
            fault.cluster == cluster
                && matches!(fault.target, Target::Next(trigger) if self.oracle(cluster).has_fired(trigger))
        };
        let Some(due) = self.ambushes.iter().position(is_due) else { return Ok(()) };
        let fault = self.ambushes.remove(due);
        self.harm(fault, place.bit)
    }

    fn places(&self, cluster: usize, target: &Target) -> Places {
        let nodes = |is_hit: &dyn Fn(NodeId) -> bool| {
            let hit = self.clusters[cluster].machines.iter().filter(|&(&id, _)| is_hit(id));
            hit.map(|(_, &at)| self.machines[at].place.bit).sum()
        };
        let roles = self.oracle(cluster).roles();
        match target {
            Target::Node(node) => nodes(&|id| id == *node),
            Target::Sequencer => nodes(&|id| roles.is_some_and(|roles| roles.0 == id)),
            Target::Processor => nodes(&|id| roles.is_some_and(|roles| roles.1 == id)),
            Target::Several(bits) => nodes(&|id| bits >> (id.number() % 16) & 1 == 1),
            Target::Nodes | Target::AnyMember | Target::Elector | Target::Next(_) => {
                nodes(&|_| true)
            }
            Target::AtNewState(target) => self.places(cluster, target),
            Target::Site(site) => {
                let machines = self.machines.iter().map(|it| it.place);
                let all = machines.chain(self.actors.iter().map(|it| it.place()));
                all.filter(|it| Some(it.site) == self.network.site(site)).map(|it| it.bit).sum()
            }
            Target::Actor(at) => self.actors.get(*at).map_or(0, |it| it.place().bit),
            Target::Everyone => Places::MAX,
        }
    }

    fn harm(&mut self, fault: &Fault, hit: Places) -> Result<(), Failure> {
        let until = self.now().saturating_add(fault.lasts).min(self.plan.calm);
        let rest = |target| self.places(fault.cluster, target) & !hit;
        let (outward, inward, loss, delay) = match &fault.harm {
            Harm::Cut(others) => (rest(others), rest(others), 100, Duration::ZERO),
            Harm::Mute(others) => (rest(others), 0, 100, Duration::ZERO),
            Harm::Deafen(others) => (0, rest(others), 100, Duration::ZERO),
            &Harm::Lose(loss) => (Places::MAX, !hit, loss, Duration::ZERO),
            &Harm::Delay(delay) => (Places::MAX, !hit, 0, delay),
            &Harm::Stall(kinds) => {
                self.network.stalls.push(Stall { to: hit, kinds, until });
                return Ok(());
            }
            harm => return self.harm_processes(harm, hit, until),
        };
        let now = self.now();
        self.network.obstacles.retain(|obstacle| now < obstacle.until);
        for (from, to) in [(hit, outward), (inward, hit)] {
            self.network.obstacles.push(Obstacle { from, to, loss, delay, until });
        }
        for cluster in 0..self.clusters.len() {
            let noticed = self.dice.up_to(self.clusters[cluster].plan.timeout() * 4);
            self.agenda.after(noticed, Event::Relink(cluster));
            self.agenda.at(until, Event::Relink(cluster));
        }
        Ok(())
    }

    fn harm_processes(&mut self, harm: &Harm, hit: Places, until: Duration) -> Result<(), Failure> {
        for at in 0..self.actors.len() {
            let runner = &mut self.actors[at];
            match harm {
                _ if runner.place().bit & hit == 0 => {}
                Harm::Freeze => runner.freeze(until),
                Harm::PowerCut | Harm::Kill | Harm::Stop => self.kill_actor(at, until),
                _ => {}
            }
        }
        for at in 0..self.machines.len() {
            if self.machines[at].place.bit & hit != 0 && !self.machines[at].is_retired {
                self.harm_machine(at, harm, until)?;
            }
        }
        Ok(())
    }

    fn harm_machine(&mut self, at: usize, harm: &Harm, until: Duration) -> Result<(), Failure> {
        let Machine { cluster, id, ref mut ills, ref disk, ref mut dice, .. } = self.machines[at];
        match *harm {
            Harm::PowerCut => self.crash(at, true, until),
            Harm::Kill => self.crash(at, false, until),
            Harm::Stop => {
                ills.down_until = ills.down_until.max(until);
                return self.arrive(at, Arrival::Stop);
            }
            Harm::Freeze => ills.frozen_until = ills.frozen_until.max(until),
            Harm::SlowDisk(slowness) => (ills.slowness, ills.slow_until) = (slowness, until),
            Harm::HungDisk => ills.hung_until = ills.hung_until.max(until),
            Harm::FullDisk(left) => {
                disk.set_capacity(Some(left + disk.files().iter().map(|it| it.1).sum::<u64>()));
                ills.was_full = true;
                self.agenda.at(until, Event::MakeRoom(at));
            }
            Harm::FailingDisk => {
                ills.may_fail = true;
                match dice.below(3) {
                    0 => disk.fail_next_write(),
                    1 => disk.fail_next_flush(),
                    _ => disk.fail_after(dice.below(12)),
                }
            }
            Harm::Damage | Harm::DamageEnd | Harm::Wipe => self.destroy_data(at, harm, until),
            Harm::RollBack => self.back_up(at, until),
            Harm::Move => self.move_folder(at, until),
            Harm::LyingDisk => ills.truth = Some(disk.fork()),
            Harm::Flood(count) => return self.flood(at, count),
            Harm::Waive => return self.tell(at, &Request::Order(Order::Waive)),
            _ => return self.order_about(cluster, id, harm),
        }
        Ok(())
    }

    /// The jobs under way get some part of their writes done.
    pub fn crash(&mut self, at: usize, loses_power: bool, until: Duration) {
        let (now, machine) = (self.now(), &mut self.machines[at]);
        if let Some(process) = machine.process.as_mut().filter(|_| machine.ills.hung_until <= now) {
            for thread in 0..process.threads.len() {
                if let Some(job) = process.threads[thread].jobs.pop_front() {
                    machine.disk.fail_after(machine.dice.below(5));
                    drop(process.perform(job, u64::MAX));
                }
            }
        }
        machine.ills.down_until = machine.ills.down_until.max(until);
        self.halt(at, Duration::ZERO);
        let machine = &mut self.machines[at];
        machine.ills.may_fail = false;
        if loses_power {
            machine.disk = machine.ills.truth.take().unwrap_or(machine.disk.clone());
            machine.disk.crash(machine.dice.any());
        } else {
            machine.disk.heal();
        }
    }

    fn order_about(&mut self, cluster: usize, id: NodeId, harm: &Harm) -> Result<(), Failure> {
        let roster = self.oracle(cluster).roster();
        let Some(member) = roster.member(id) else { return Ok(()) };
        let name = format!("n{}", self.dice.below(100_000));
        let (site, standby) = (member.site.clone(), member.standby);
        let newcomer = Newcomer { address: format!("{name}:1"), name, site, standby };
        let order = match harm {
            Harm::Switchover => Order::Switchover(id),
            Harm::Prefer => Order::Prefer(newcomer.site),
            Harm::Add => Order::Add(newcomer),
            Harm::Remove if roster.members.len() > FEWEST_MEMBERS => Order::Remove(id),
            _ => Order::Replace(id, newcomer),
        };
        self.tell_sequencers(cluster, &Request::Order(order))
    }

    pub fn replace(&mut self, cluster: usize, id: NodeId) -> Result<(), Failure> {
        self.order_about(cluster, id, &Harm::Replace)
    }

    /// Every node that takes itself for the sequencer, the deposed too.
    pub fn tell_sequencers(&mut self, cluster: usize, request: &Request) -> Result<(), Failure> {
        for at in 0..self.machines.len() {
            let machine = &self.machines[at];
            if machine.cluster == cluster
                && machine.node().is_some_and(|it| it.role() == Role::Sequencer)
            {
                self.tell(at, request)?;
            }
        }
        Ok(())
    }

    pub fn tell(&mut self, at: usize, request: &Request) -> Result<(), Failure> {
        self.arrive(at, Arrival::Message(CONSOLE, codec::encode(request)))
    }
}
