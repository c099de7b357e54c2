//! Draws a plan from a seed.
//!
//! Most are small and short, and dense with faults. Each uses only some kinds of fault, so that
//! rare kinds meet each other and are not drowned by the rest.

use std::time::Duration;

use crate::protocol::{Limits, NodeId, Roster, Settings};
use crate::server::Setup;
use crate::simulation::actors::{asker, reader, writer};
use crate::simulation::{
    ClusterPlan, Dice, Fault, Harm, Pace, Plan, SteadyLoad, Target, TrafficSet, Trigger, Weather,
    Withholding, Workload,
};
use crate::storage;

pub const KINDS_OF_HARM: u64 = 31;

/// What sets a run apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Plain,
    /// Faults come in episodes, and messages and disk outcomes are withheld.
    Steered,
    /// Nodes talk through the real link layer.
    Datagrams,
    FarSite,
    /// Long entries cross links that take longer than T over each, and nothing fails.
    ThinLinks,
}

impl Style {
    fn for_any_layout(dice: &mut Dice) -> Self {
        match dice.below(100) {
            0..40 => Self::Steered,
            40..57 => Self::Datagrams,
            _ => Self::Plain,
        }
    }
}

impl Plan {
    /// One cluster of 3 to 15 nodes, with writers, readers and faults.
    pub fn draw(seed: u64, workload: &Workload) -> Self {
        let dice = &mut Dice::new(seed, 0);
        let style = match dice.below(100) {
            0..3 => Style::FarSite,
            3 => Style::ThinLinks,
            _ => Style::for_any_layout(dice),
        };
        let cluster = match style {
            // A smaller cluster has no voters to spare.
            Style::Steered if dice.percent(60) => ClusterPlan::draw_nodes(dice, 5, workload),
            // Each pair of nodes costs a key exchange at each start.
            Style::Datagrams if dice.percent(90) => {
                let nodes = dice.pick(&[3, 3, 3, 4, 5]);
                ClusterPlan::draw_nodes(dice, nodes, workload)
            }
            Style::FarSite | Style::ThinLinks => ClusterPlan::draw_for_far_site(dice, workload),
            _ => ClusterPlan::draw(dice, workload),
        };
        Self::draw_around(cluster, style, seed, dice, workload)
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
        Self::draw_around(cluster, Style::for_any_layout(dice), seed, dice, workload)
    }

    fn draw_around(
        cluster: ClusterPlan,
        style: Style,
        seed: u64,
        dice: &mut Dice,
        workload: &Workload,
    ) -> Self {
        let timeout = cluster.timeout();
        let is_long = style != Style::Steered && dice.percent(2);
        let length = if is_long { 40 + dice.below(80) } else { 8 + dice.below(12) };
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
        if style != Style::Steered || dice.percent(20) {
            plan.add_faults(dice, 0);
        }
        match style {
            Style::Plain => {}
            Style::Steered => plan.add_episodes(dice),
            Style::Datagrams => {
                // From half a second's worth at 10 Mbit/s, in each T.
                let in_timeout = dice.pick(&[625_000, 6_250_000, 62_500_000]);
                plan.weather.bandwidth = Some(in_timeout * 1000 / timeout.as_millis() as u64);
            }
            Style::FarSite => plan.add_far_site(dice),
            Style::ThinLinks => plan.thin_links(dice),
        }
        if dice.percent(15) {
            plan.add_controllers(dice);
        }
        if dice.percent(12) {
            plan.add_named_clients(dice, workload);
        }
        if workload.has_askers && dice.percent(25) {
            for number in 0..dice.pick(&[1, 2, 3]) {
                let site = plan.any_site(dice, 0);
                plan.actors.push(asker(number, site));
            }
        }
        plan
    }

    /// Puts the last node 125 to 280 ms of round trip away. It has to catch up under a steady load.
    fn add_far_site(&mut self, dice: &mut Dice) {
        let members = &self.clusters[0].setup.founding.members;
        let far = members.last().expect("a cluster has nodes");
        let one_way = Duration::from_micros(62_500 + dice.below(77_500));
        self.weather = Weather { far: Duration::from_millis(1), ..self.weather };
        self.far_sites.push((far.site.clone(), one_way - self.weather.far));
        let at = self.calm - dice.up_to(self.clusters[0].timeout());
        let every = Duration::from_millis(dice.pick(&[10, 20, 40]));
        self.load = Some(SteadyLoad { from: at, every, length: 0 });
        let (target, harm) =
            (Target::Node(far.id), dice.pick(&[Harm::Replace, Harm::Add, Harm::Kill]));
        self.faults.push(Fault { at, lasts: self.calm, cluster: 0, target, harm });
    }

    /// Each link carries 2 to 4 Mbit/s, and is full for half of the time.
    fn thin_links(&mut self, dice: &mut Dice) {
        let (timeout, rate) = (self.clusters[0].timeout(), 250_000 + dice.below(250_000));
        let Weather { near, far, .. } = self.weather;
        self.weather = Weather { bandwidth: Some(rate), ..Weather::fair(near, far) };
        let crossing = timeout * dice.pick(&[3, 5, 8]) / 2;
        let length = (rate * crossing.as_millis() as u64 / 1000) as usize;
        self.load = Some(SteadyLoad { from: 3 * timeout, every: 2 * crossing, length });
        self.faults.clear();
        self.expects_stability = true;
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
                Harm::Move if dice.percent(25) => Target::Nodes,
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

    pub(crate) fn any_harm(&self, dice: &mut Dice, cluster: usize, kind: u64) -> Harm {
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
            25 => Harm::Replace,
            26 => Harm::Stall(TrafficSet::draw(dice, 50)),
            27 => Harm::Flood(1 + dice.below(24) as usize),
            28 => Harm::DamageEnd,
            29 => Harm::RollBack,
            _ => Harm::Move,
        }
    }

    fn any_target(&self, dice: &mut Dice, cluster: usize) -> Target {
        match dice.below(20) {
            0..=3 => Target::Sequencer,
            4 | 5 => Target::Processor,
            6..=9 => Target::Next(dice.pick(&Trigger::ALL)),
            10 | 11 => Target::Several(dice.any() as u16),
            12 => Target::Nodes,
            13 | 14 => Target::Site(self.any_site(dice, cluster)),
            15 => Target::Actor(dice.below(self.actors.len() as u64) as usize),
            16 | 17 => Target::AnyMember,
            _ => self.any_node(dice, cluster),
        }
    }

    fn any_node(&self, dice: &mut Dice, cluster: usize) -> Target {
        let founders = self.clusters[cluster].setup.founding.members.len();
        Target::Node(NodeId::new(dice.below(founders as u64) as u8))
    }

    pub(crate) fn any_site(&self, dice: &mut Dice, cluster: usize) -> String {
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
        Self::draw_nodes(dice, nodes, workload)
    }

    fn draw_nodes(dice: &mut Dice, nodes: u64, workload: &Workload) -> Self {
        let mut sites = vec![1; nodes.min(dice.pick(&[1, 2, 2, 3, 3, 4])) as usize];
        for _ in sites.len() as u64..nodes {
            let site = dice.below(sites.len() as u64);
            sites[site as usize] += 1;
        }
        let timeout = Duration::from_millis(dice.pick(&[100, 250, 500, 500]));
        // A node refuses to start with a smaller window or backlog.
        let [window, backlog] =
            [(); 2].map(|()| dice.pick(&[Setup::LEAST_LIMIT, Setup::LEAST_LIMIT, 4096, 1 << 20]));
        let batch = dice.pick(&[Setup::LEAST_BATCH, Setup::LEAST_BATCH, 1024, 4096, 1 << 20]);
        let cache = dice.pick(&[1, 256, 1024, 4096, 1 << 20]);
        let limits = Limits { batch, window, backlog, cache };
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
        plan.setup.message_backlog = dice.pick(&[1, 256, usize::MAX, usize::MAX]).min(backlog);
        plan.setup.chunk = dice.pick(&[256, 1024, 1 << 20]);
        plan.setup.snapshot_every = dice.pick(&[400, 1000, 3000, 1 << 20]);
        plan.setup.retain = dice.pick(&[None, None, None, Some(500), Some(4000)]);
        plan.disk_time = timeout / dice.pick(&[50, 200, 1000]);
        plan.turn_time = timeout / 1000 * dice.pick(&[0, 0, 1, 5]);
        plan.drift = dice.pick(&[0, 1, 20, 150]);
        plan.link_room = dice.pick(&[16 << 10, 4 << 20, 4 << 20]);
        plan.pace = dice.percent(35).then(|| Pace {
            batch: timeout / dice.pick(&[1000, 100, 10, 2]),
            snapshot: timeout / 16 * dice.pick(&[0, 1, 16, 96]),
            crashes: dice.pick(&[0, 0, 2, 10]),
        });
        plan
    }

    /// The default T and limits, and a last site of one node.
    fn draw_for_far_site(dice: &mut Dice, workload: &Workload) -> Self {
        let sites = dice.pick(&[&[2, 2, 1][..], &[2, 2, 1], &[1, 1, 1], &[2, 1, 1]]);
        let settings = Settings { min_sites: dice.pick(&[1, 2, 2]), ..Settings::default() };
        Self::new(sites, dice.pick(&[0, 1]), settings, workload)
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
            withholding: Withholding::default(),
            bandwidth: None,
        }
    }
}
