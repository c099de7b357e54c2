//! The faults that take or move what a node has flushed.

use std::time::Duration;

use super::machine::Machine;
use super::world::{Event, World};
use crate::protocol::{Incarnation, NodeId};
use crate::simulation::{ClusterPlan, Harm, Reach, SimDisk};
use crate::storage::{self, Disk, DiskFile};

impl World<'_> {
    pub fn destroy_data(&mut self, at: usize, harm: &Harm, until: Duration) {
        // After a power cut, nothing may show that the last block had been flushed.
        let is_down = self.machines[at].process.is_none();
        if !self.may_lose_data(at) || (is_down && *harm == Harm::DamageEnd) {
            return;
        }
        self.crash(at, *harm != Harm::DamageEnd, until);
        let machine = &mut self.machines[at];
        let (cluster, plan) = (machine.cluster, self.clusters[machine.cluster].plan);
        match harm {
            Harm::Wipe => {
                machine.disk = SimDisk::new(machine.dice.any());
                machine.incarnation = Incarnation(machine.dice.any());
                (machine.ills.is_wiped, machine.ills.backup) = (true, None);
            }
            Harm::DamageEnd => {
                let is_damaged = damage_last_block(&machine.disk, plan).is_some();
                machine.ills.is_damaged |= is_damaged;
                self.oracle(cluster).tally(Reach::EndDamaged, is_damaged.into());
            }
            _ => machine.ills.is_damaged |= damage_a_byte(machine, plan).is_some(),
        }
    }

    /// The copy is made of a folder that may be in use.
    pub fn back_up(&mut self, at: usize, until: Duration) {
        let machine = &mut self.machines[at];
        machine.ills.backup.get_or_insert_with(|| machine.disk.copy());
        self.agenda.at(until, Event::RollBack(at));
    }

    pub fn roll_back(&mut self, at: usize) {
        let backup = self.machines[at].ills.backup.take();
        // A copy from before the first start is an empty folder, and no start leaves it so.
        let Some(backup) = backup.filter(|it| !stamps(it).is_empty() && self.may_lose_data(at))
        else {
            return;
        };
        self.crash(at, false, self.now());
        let machine = &mut self.machines[at];
        // Copied over the folder, it shows only if the stamp has been renewed since.
        if stamps(&backup) != stamps(&machine.disk) && machine.dice.percent(50) {
            machine.disk.overwrite_with(&backup);
        } else {
            machine.disk = backup.copy();
        }
        machine.ills.is_rolled_back = true;
        let cluster = machine.cluster;
        self.oracle(cluster).note(Reach::RollBack);
    }

    pub fn move_folder(&mut self, at: usize, until: Duration) {
        self.crash(at, false, until);
        let machine = &mut self.machines[at];
        machine.disk = machine.disk.copy();
        let cluster = machine.cluster;
        self.oracle(cluster).note(Reach::FolderMoved);
    }

    /// Only a minority ever does, and none before the first commit, until which nobody has recorded
    /// whose disk is whose.
    fn may_lose_data(&self, at: usize) -> bool {
        let cluster = self.machines[at].cluster;
        let roster = self.oracle(cluster).roster();
        let is_harmed = |&(id, &other): &(&NodeId, &usize)| {
            roster.member(*id).is_some()
                && (other == at || self.machines[other].ills.has_lost_data())
        };
        let harmed = self.clusters[cluster].machines.iter().filter(is_harmed).count();
        !roster.is_founding() && harmed * 2 < roster.voters.len() && !self.machines[at].is_retired
    }
}

fn stamps(disk: &SimDisk) -> Vec<(String, u64)> {
    disk.files().into_iter().filter(|(name, _)| name.ends_with(".stamp")).collect()
}

/// The offset of the last byte that is not zero.
fn end_of(disk: &SimDisk, (name, size): &(String, u64)) -> Option<u64> {
    let mut bytes = vec![0; *size as usize];
    disk.open(name).and_then(|file| file.read_at(0, &mut bytes)).ok()?;
    bytes.iter().rposition(|&byte| byte != 0).map(|offset| offset as u64)
}

/// The kernel has long since written out what the dead process left with it.
fn damage_last_block(disk: &SimDisk, plan: &ClusterPlan) -> Option<()> {
    disk.write_back();
    let newest = disk.files().into_iter().rfind(|(name, _)| name.ends_with(".log"))?;
    let block = plan.setup.storage.block;
    let start = end_of(disk, &newest)? / block * block;
    (start..newest.1.min(start + block)).for_each(|offset| disk.damage(&newest.0, offset));
    Some(())
}

/// Spares a last frame that the power cut has left no watermark for, which looks like a torn one.
fn damage_a_byte(machine: &mut Machine, plan: &ClusterPlan) -> Option<()> {
    let mut files = machine.disk.files();
    files.retain(|(name, _)| name.ends_with(".log") || name.ends_with(".snap"));
    let file = files.get(machine.dice.below(files.len() as u64) as usize)?;
    let offset = machine.dice.below(end_of(&machine.disk, file)?);

    let recover = |disk| storage::recover(disk, plan.setup.storage, plan.setup.founding.clone());
    let torn = |it: &storage::Recovered<SimDisk>| {
        it.notices.iter().find(|it| matches!(it, storage::Notice::TornTail { .. })).cloned()
    };
    let trial = machine.disk.fork();
    trial.damage(&file.0, offset);
    let is_hidden = match (recover(machine.disk.fork()), recover(trial)) {
        (Ok(before), Ok(after)) => torn(&before) != torn(&after),
        (Ok(_), Err(_)) => false,
        // Earlier damage keeps recovery from saying.
        (Err(_), _) => files.iter().rfind(|(name, _)| name.ends_with(".log")) == Some(file),
    };
    if is_hidden {
        return None;
    }
    machine.disk.damage(&file.0, offset);
    Some(())
}
