//! Clusters that feed one another: how to plan them, and what they must show.

use std::time::Duration;

use crate::client::{Routes, Source};
use crate::protocol::{Member, Roster};
use crate::service::Position;
use crate::simulation::actors::{once_subscribed, reader, writer};
use crate::simulation::{Cast, ClusterPlan, Dice, Harm, Plan, Weather, Workload};

const MOST_NODES: usize = 5;

impl Plan {
    /// Adds a cluster that consumes the outputs of the last one.
    pub fn add_stage(&mut self, mut stage: ClusterPlan) {
        let upstream = self.clusters.len() - 1;
        stage.upstream = Some(upstream);
        stage.setup.upstream = Some(Source {
            routes: routes(&self.clusters[upstream].setup.founding),
            timeout: self.clusters[upstream].timeout(),
            after: Position::START,
            stage: format!("stage-{}", upstream + 1),
            tokens: vec![[upstream as u8; 16]],
        });
        self.clusters.push(stage);
    }

    /// A stage for each workload, with faults in all. Clients send the first one's messages.
    ///
    /// # Panics
    /// If there is no workload.
    pub fn draw_pipeline(seed: u64, workloads: &[Workload]) -> Self {
        let dice = &mut Dice::new(seed, 0);
        let first = small_cluster(dice, &workloads[0], None);
        let timeout = first.timeout();
        let mut plan = Self::quiet(seed, first, timeout * (10 + dice.below(12) as u32));
        plan.weather = Weather::draw(dice, timeout);
        for workload in &workloads[1..] {
            let mut stage = small_cluster(dice, workload, Some(timeout));
            // Only the first stage's writers can wait until the next has subscribed.
            stage.setup.retain = None;
            // As on a real node, a message of any size leaves room for upkeep.
            stage.setup.settings.limits.backlog += 16 << 10;
            plan.add_stage(stage);
        }
        for cluster in plan.clusters.iter_mut().filter(|_| dice.percent(40)) {
            // It then takes one batch in each T, so a batch must hold all that waits.
            cluster.setup.stage_backlog = 0;
            cluster.setup.message_backlog = 1 << 20;
            cluster.setup.settings.limits.backlog = 2 << 20;
        }
        for number in 0..dice.pick(&[1, 2]) {
            let cast = writer(number, "a".into(), &workloads[0], timeout, dice);
            plan.actors.push(if workloads.len() > 1 { once_subscribed(cast) } else { cast });
        }
        plan.actors.push(Cast { cluster: workloads.len() - 1, ..reader("a".into()) });
        (0..workloads.len()).for_each(|cluster| plan.add_faults(dice, cluster));
        // A stage that lost its quorum for good would rightly hold back all before it.
        plan.faults.retain(|fault| {
            !matches!(fault.harm, Harm::Damage | Harm::DamageEnd | Harm::RollBack | Harm::Wipe)
        });
        plan
    }
}

/// What an up-to-date cluster file says.
pub fn routes(roster: &Roster) -> Routes {
    let contact = |it: &Member| (it.id, it.name.clone(), it.address.clone());
    Routes::new(roster.members.iter().map(contact).collect())
}

fn small_cluster(dice: &mut Dice, workload: &Workload, timeout: Option<Duration>) -> ClusterPlan {
    loop {
        let plan = ClusterPlan::draw(dice, workload);
        if plan.setup.founding.members.len() <= MOST_NODES
            && timeout.is_none_or(|it| it == plan.timeout())
        {
            return plan;
        }
    }
}
