//! Carries out faults.

use std::time::Duration;

use super::machine::{Arrival, Machine};
use super::network::{Obstacle, Places};
use super::port::CONSOLE;
use super::world::{Event, World};
use super::{Failure, Fault, Harm, SimDisk, Target};
use crate::protocol::{Incarnation, Newcomer, NodeId, Order, Role};
use crate::service::Request;
use crate::storage::{self, Disk, DiskFile};
use crate::wire::codec;

/// An operator leaves a cluster at least this large.
const FEWEST_MEMBERS: usize = 3;

impl<'a> World<'a> {
    pub fn strike(&mut self, fault: &'a Fault) -> Result<(), Failure> {
        if let Target::Next(_) = fault.target {
            self.ambushes.push(fault);
            return Ok(());
        }
        self.harm(fault, self.places(fault.cluster, &fault.target))
    }

    pub fn spring_ambushes(&mut self, at: usize) -> Result<(), Failure> {
        let Machine { cluster, place, .. } = self.machines[at];
        let cues = self.referee(cluster).cues;
        let is_due = |fault: &&Fault| {
            fault.cluster == cluster
                && matches!(fault.target, Target::Next(cue) if cues & cue.bit() != 0)
        };
        let Some(due) = self.ambushes.iter().position(is_due) else { return Ok(()) };
        let fault = self.ambushes.remove(due);
        self.harm(fault, place.bit)
    }

    fn places(&self, cluster: usize, target: &Target) -> Places {
        let nodes = |is_struck: &dyn Fn(NodeId) -> bool| {
            let struck = self.clusters[cluster].machines.iter().filter(|&(&id, _)| is_struck(id));
            struck.map(|(_, &at)| self.machines[at].place.bit).sum()
        };
        let roles = self.referee(cluster).roles;
        match target {
            Target::Node(node) => nodes(&|id| id == *node),
            Target::Sequencer => nodes(&|id| roles.is_some_and(|roles| roles.0 == id)),
            Target::Processor => nodes(&|id| roles.is_some_and(|roles| roles.1 == id)),
            Target::Several(bits) => nodes(&|id| bits >> (id.number() % 16) & 1 == 1),
            Target::Nodes | Target::Next(_) => nodes(&|_| true),
            Target::Site(site) => {
                let machines = self.machines.iter().map(|it| it.place);
                let all = machines.chain(self.performers.iter().map(|it| it.place));
                all.filter(|it| Some(it.site) == self.network.site(site)).map(|it| it.bit).sum()
            }
            Target::Actor(at) => self.performers.get(*at).map_or(0, |it| it.place.bit),
            Target::Everyone => Places::MAX,
        }
    }

    fn harm(&mut self, fault: &Fault, struck: Places) -> Result<(), Failure> {
        let until = self.now().saturating_add(fault.lasts).min(self.plan.calm);
        let rest = |target| self.places(fault.cluster, target) & !struck;
        let (outward, inward, loss, delay) = match &fault.harm {
            Harm::Cut(others) => (rest(others), rest(others), 100, Duration::ZERO),
            Harm::Mute(others) => (rest(others), 0, 100, Duration::ZERO),
            Harm::Deafen(others) => (0, rest(others), 100, Duration::ZERO),
            &Harm::Lose(loss) => (Places::MAX, !struck, loss, Duration::ZERO),
            &Harm::Delay(delay) => (Places::MAX, !struck, 0, delay),
            harm => return self.harm_processes(harm, struck, until),
        };
        let now = self.now();
        self.network.obstacles.retain(|obstacle| now < obstacle.until);
        for (from, to) in [(struck, outward), (inward, struck)] {
            self.network.obstacles.push(Obstacle { from, to, loss, delay, until });
        }
        for cluster in 0..self.clusters.len() {
            let noticed = self.dice.up_to(self.clusters[cluster].plan.timeout() * 4);
            self.agenda.after(noticed, Event::Relink(cluster));
            self.agenda.at(until, Event::Relink(cluster));
        }
        Ok(())
    }

    fn harm_processes(
        &mut self,
        harm: &Harm,
        struck: Places,
        until: Duration,
    ) -> Result<(), Failure> {
        for at in 0..self.performers.len() {
            let performer = &mut self.performers[at];
            match harm {
                _ if performer.place.bit & struck == 0 => {}
                Harm::Freeze => performer.idle_until = performer.idle_until.max(until),
                Harm::PowerCut | Harm::Kill | Harm::Stop => self.kill_actor(at, until),
                _ => {}
            }
        }
        for at in 0..self.machines.len() {
            if self.machines[at].place.bit & struck != 0 && !self.machines[at].is_retired {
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
            Harm::Damage | Harm::Wipe => self.destroy_data(at, *harm == Harm::Wipe, until),
            Harm::LyingDisk => ills.truth = Some(disk.fork()),
            Harm::Waive => return self.tell(at, &Request::Order(Order::Waive)),
            _ => return self.order_about(cluster, id, harm),
        }
        Ok(())
    }

    /// The jobs under way get some part of their writes done.
    fn crash(&mut self, at: usize, loses_power: bool, until: Duration) {
        let (now, machine) = (self.now(), &mut self.machines[at]);
        if let Some(process) = machine.process.as_mut().filter(|_| machine.ills.hung_until <= now) {
            for lane in 0..process.lanes.len() {
                if let Some(job) = process.lanes[lane].pop_front() {
                    machine.disk.fail_after(machine.dice.below(5));
                    drop(process.perform(job));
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

    /// Not before the first commit, until which nobody has recorded whose disk is whose.
    fn destroy_data(&mut self, at: usize, is_wipe: bool, until: Duration) {
        let cluster = self.machines[at].cluster;
        let roster = self.referee(cluster).roster.clone();
        let is_harmed = |&(id, &other): &(&NodeId, &usize)| {
            let ills = &self.machines[other].ills;
            roster.member(*id).is_some() && (other == at || ills.is_damaged || ills.is_wiped)
        };
        let harmed = self.clusters[cluster].machines.iter().filter(is_harmed).count();
        if roster.is_founding() || harmed * 2 >= roster.voters.len() {
            return;
        }
        self.crash(at, true, until);
        let machine = &mut self.machines[at];
        if is_wipe {
            machine.disk = SimDisk::new(machine.dice.any());
            machine.incarnation = Incarnation(machine.dice.any());
            machine.ills.is_wiped = true;
        } else {
            machine.ills.is_damaged |= self.clusters[cluster].plan.damage(machine).is_some();
        }
    }

    fn order_about(&mut self, cluster: usize, id: NodeId, harm: &Harm) -> Result<(), Failure> {
        let roster = self.referee(cluster).roster.clone();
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

impl super::ClusterPlan {
    /// Spares the journal's last frame, whose damage nothing can tell from a torn write.
    fn damage(&self, machine: &mut Machine) -> Option<()> {
        let mut files = machine.disk.files();
        files.retain(|(name, _)| name.ends_with(".log") || name.ends_with(".snap"));
        let (name, size) = files.get(machine.dice.below(files.len() as u64) as usize)?;
        let mut bytes = vec![0; *size as usize];
        machine.disk.open(name).and_then(|file| file.read_at(0, &mut bytes)).ok()?;
        let offset = machine.dice.below(bytes.iter().rposition(|&byte| byte != 0)? as u64);

        let recover =
            |disk| storage::recover(disk, self.setup.storage, self.setup.founding.clone());
        let torn = |it: &storage::Recovered<SimDisk>| {
            it.notices.iter().find(|it| matches!(it, storage::Notice::TornTail { .. })).cloned()
        };
        let trial = machine.disk.fork();
        trial.damage(name, offset);
        if let (Ok(before), Ok(after)) = (recover(machine.disk.fork()), recover(trial))
            && torn(&before) != torn(&after)
        {
            return None;
        }
        machine.disk.damage(name, offset);
        Some(())
    }
}
