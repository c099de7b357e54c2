//! Draws a plan from a seed.
//!
//! Most are small and short, and dense with faults. Each uses only some kinds of fault, so that
//! rare kinds meet each other and are not drowned by the rest.

use std::time::Duration;

use super::reader::reader;
use super::writer::writer;
use super::{ClusterPlan, Cue, Dice, Fault, Harm, Plan, Target, Weather, Workload};
use crate::protocol::{Limits, NodeId, Roster, Settings};
use crate::storage;

const KINDS_OF_HARM: u64 = 26;

impl Plan {
    /// One cluster of 3 to 15 nodes, with writers, readers and faults.
    pub fn draw(seed: u64, workload: &Workload) -> Self {
        let dice = &mut Dice::new(seed, 0);
        let cluster = ClusterPlan::draw(dice, workload);
        Self::draw_around(cluster, seed, dice, workload)
    }

    /// As [`Self::draw`], for the members of `layout`, which count from 0. `settings` gives the
    /// rules of quorums and roles; times and limits are drawn.
    pub fn draw_for(seed: u64, layout: &Roster, settings: &Settings, workload: &Workload) -> Self {
        let dice = &mut Dice::new(seed, 0);
        let mut cluster = ClusterPlan::draw(dice, workload);
        let Settings { min_sites, classic_layout, resizing, .. } = *settings;
        let setup = &mut cluster.setup;
        setup.settings = Settings { min_sites, classic_layout, resizing, ..setup.settings };
        setup.has_peers = layout.members.len() > 1;
        setup.founding = layout.clone().into();
        Self::draw_around(cluster, seed, dice, workload)
    }

    fn draw_around(cluster: ClusterPlan, seed: u64, dice: &mut Dice, workload: &Workload) -> Self {
        let timeout = cluster.timeout();
        let length = if dice.percent(2) { 40 + dice.below(80) } else { 8 + dice.below(12) };
        let mut plan = Self::quiet(seed, cluster, timeout * length as u32);
        plan.weather = Weather::draw(dice, timeout);
        for number in 0..dice.pick(&[1, 1, 2, 2, 3]) {
            let site = plan.any_site(dice, 0);
            plan.actors.push(writer(number, site, workload, timeout, dice));
        }
        for _ in 0..dice.pick(&[0, 1, 1, 2]) {
            let site = plan.any_site(dice, 0);
            plan.actors.push(reader(site));
        }
        plan.add_faults(dice, 0);
        if dice.percent(15) {
            plan.add_controllers(dice);
        }
        plan
    }

    /// Adds a mix of faults for one cluster, from now to the calm.
    pub fn add_faults(&mut self, dice: &mut Dice, cluster: usize) {
        let timeout = self.clusters[cluster].timeout();
        let kinds: Vec<u64> = (0..2 + dice.below(8)).map(|_| dice.below(KINDS_OF_HARM)).collect();
        let gap = timeout * dice.pick(&[2, 3, 4, 6]);
        // A cluster that never commits shows little, so most are left to start in peace.
        let mut at = if dice.percent(85) { timeout * 3 / 2 } else { Duration::ZERO };
        loop {
            let most = if dice.percent(25) { timeout / 8 } else { gap };
            at += dice.up_to(most);
            if at >= self.calm {
                return;
            }
            let longest = timeout * dice.pick(&[1, 2, 4, 4, 12]);
            let lasts = dice.up_to(longest);
            let kind = dice.pick(&kinds);
            let harm = self.any_harm(dice, cluster, kind);
            let target = match harm {
                Harm::Waive if dice.percent(70) => Target::Nodes,
                Harm::Switchover | Harm::Remove | Harm::Replace => self.any_node(dice, cluster),
                _ => self.any_target(dice, cluster),
            };
            self.faults.push(Fault { at, lasts, cluster, target, harm });
        }
    }

    /// Makes every disk lie from a third of the way, and cuts the power at two thirds.
    #[must_use]
    pub fn with_lying_disks(mut self) -> Self {
        let third = Duration::from_micros(self.calm.as_micros() as u64 / 3);
        for (at, harm) in [(third, Harm::LyingDisk), (2 * third, Harm::PowerCut)] {
            let (lasts, target) = (Duration::ZERO, Target::Nodes);
            self.faults.push(Fault { at, lasts, cluster: 0, target, harm });
        }
        self
    }

    fn any_harm(&self, dice: &mut Dice, cluster: usize, kind: u64) -> Harm {
        let plan = &self.clusters[cluster];
        let mut others =
            || if dice.percent(50) { Target::Everyone } else { self.any_target(dice, cluster) };
        match kind {
            0..=2 => Harm::Cut(others()),
            3 => Harm::Mute(others()),
            4 => Harm::Deafen(others()),
            5 => Harm::Lose(dice.pick(&[10, 30, 60])),
            6 => Harm::Delay(dice.up_to(plan.timeout() * 2)),
            7..=9 => Harm::PowerCut,
            10 | 11 => Harm::Kill,
            12 => Harm::Stop,
            13 => Harm::Freeze,
            14 => Harm::SlowDisk(dice.up_to(plan.timeout() * 2)),
            15 => Harm::HungDisk,
            16 => {
                Harm::FullDisk(dice.below(plan.setup.disk_reserve * 5 / 4) >> dice.pick(&[0, 0, 4]))
            }
            17 => Harm::FailingDisk,
            18 => Harm::Damage,
            19 => Harm::Wipe,
            20 => Harm::Switchover,
            21 => Harm::Prefer,
            22 => Harm::Waive,
            23 => Harm::Add,
            24 => Harm::Remove,
            _ => Harm::Replace,
        }
    }

    fn any_target(&self, dice: &mut Dice, cluster: usize) -> Target {
        match dice.below(20) {
            0..=3 => Target::Sequencer,
            4 | 5 => Target::Processor,
            6..=9 => Target::Next(dice.pick(&Cue::ALL)),
            10 | 11 => Target::Several(dice.any() as u16),
            12 => Target::Nodes,
            13 | 14 => Target::Site(self.any_site(dice, cluster)),
            15 => Target::Actor(dice.below(self.actors.len() as u64) as usize),
            _ => self.any_node(dice, cluster),
        }
    }

    fn any_node(&self, dice: &mut Dice, cluster: usize) -> Target {
        let founders = self.clusters[cluster].setup.founding.members.len();
        Target::Node(NodeId::new(dice.below(founders as u64) as u8))
    }

    fn any_site(&self, dice: &mut Dice, cluster: usize) -> String {
        dice.pick(&self.clusters[cluster].setup.founding.members).site
    }
}

impl ClusterPlan {
    /// Any layout and settings. Its limits are mostly tiny, so that a short run meets them.
    pub fn draw(dice: &mut Dice, workload: &Workload) -> Self {
        let nodes = match dice.below(100) {
            0..45 => 3,
            45..58 => 4,
            58..90 => 5,
            90..97 => 6 + dice.below(2),
            _ => 8 + dice.below(8),
        };
        let mut sites = vec![1; nodes.min(dice.pick(&[1, 2, 2, 3, 3, 4])) as usize];
        for _ in sites.len() as u64..nodes {
            let site = dice.below(sites.len() as u64);
            sites[site as usize] += 1;
        }
        let timeout = Duration::from_millis(dice.pick(&[100, 250, 500, 500]));
        let mut size = || dice.pick(&[1, 256, 1024, 4096, 1 << 20]);
        let limits = Limits { batch: size(), window: size(), backlog: size(), cache: size() };
        let settings = Settings {
            timeout,
            recovery_time: timeout * dice.pick(&[2, 3, 6, 120]),
            min_sites: dice.pick(&[1, 2, 2, 2, 3]).min(sites.len() as u8),
            classic_layout: dice.percent(15),
            resizing: dice.percent(85),
            limits,
        };
        let mut plan = Self::new(&sites, dice.pick(&[0, 0, 1, 1, 2]), settings, workload);
        if dice.percent(40) {
            plan.setup.storage = storage::Options::TINY;
        }
        plan.setup.message_backlog = limits.backlog;
        plan.setup.snapshot_every = dice.pick(&[400, 1000, 3000, 1 << 20]);
        plan.setup.retain = dice.pick(&[None, None, None, Some(500), Some(4000)]);
        plan.disk_time = timeout / dice.pick(&[50, 200, 1000]);
        plan.turn_time = timeout / 1000 * dice.pick(&[0, 0, 1, 5]);
        plan.drift = dice.pick(&[0, 1, 20, 150]);
        plan.link_room = dice.pick(&[16 << 10, 4 << 20, 4 << 20]);
        plan
    }
}

impl Weather {
    pub fn draw(dice: &mut Dice, timeout: Duration) -> Self {
        Self {
            near: timeout / 2000,
            far: timeout / dice.pick(&[40, 100, 500]),
            jitter: dice.pick(&[0, 10, 100]),
            loss: dice.pick(&[0, 0, 1, 5, 15]),
            duplicates: dice.pick(&[0, 0, 2, 10]),
            stragglers: dice.pick(&[0, 0, 1, 5]),
            lateness: timeout / 4 * dice.pick(&[1, 4, 16]),
        }
    }
}
