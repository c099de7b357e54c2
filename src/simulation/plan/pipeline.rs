//! Clusters that feed one another: how to plan them, and what they must show.

use std::sync::Arc;
use std::time::Duration;

use crate::client::{Conversation, Routes, Source};
use crate::protocol::{Index, Member, Roster};
use crate::service::{Outputs, Position};
use crate::simulation::actors::reader::reader;
use crate::simulation::actors::writer::writer;
use crate::simulation::checks::recovery::Recovery;
use crate::simulation::engine::world::World;
use crate::simulation::{
    Actor, Cast, ClusterPlan, Dice, Failure, Harm, Plan, Scene, Weather, Workload,
};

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

/// Nothing is kept for a stage that has never run, so `retain` could drop its first outputs.
struct OnceSubscribed {
    actor: Box<dyn Actor>,
    /// When to look again.
    waits_until: Option<Duration>,
    pause: Duration,
}

fn once_subscribed(cast: Cast) -> Cast {
    let inner = cast.make.clone();
    let make = move |birth: crate::simulation::Birth| -> Box<dyn Actor> {
        let (pause, waits_until) = (birth.timeout / 4, Some(Duration::ZERO));
        Box::new(OnceSubscribed { actor: inner(birth), waits_until, pause })
    };
    Cast { make: Arc::new(make), ..cast }
}

impl Actor for OnceSubscribed {
    fn conversation(&mut self) -> &mut dyn Conversation {
        self.actor.conversation()
    }

    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        let is_alone = scene.oracle.reference.processing().consumers.stages().is_empty();
        self.waits_until = is_alone.then_some(scene.now + self.pause);
        if is_alone { Ok(()) } else { self.actor.turn(scene) }
    }

    fn deadline(&self) -> Option<Duration> {
        self.waits_until.or(self.actor.deadline())
    }

    fn is_content(&self, scene: &Scene) -> bool {
        self.actor.is_content(scene)
    }
}

impl World<'_> {
    /// What a stage still lacks of its upstream's outputs. Once it has them all, its own must be
    /// those of one copy of its application that was given each of them once, in order.
    pub fn drain_upstream(&self, cluster: usize) -> Result<Option<String>, Failure> {
        let plan = self.clusters[cluster].plan;
        let Some(upstream) = plan.upstream else { return Ok(None) };
        let (given, own) = (self.oracle(upstream), self.oracle(cluster));
        let last = given.outputs.last().map_or(Position::START, |output| output.position);
        if own.reference.processing().intake.consumed() != Some(last) {
            return Ok(Some(format!("the upstream's output {last} has not been taken")));
        }
        if self.clusters[upstream].recovery != Recovery::Done {
            return Ok(Some("the upstream has not recovered".into()));
        }
        let (mut application, mut due) = ((plan.application)(), Outputs::default());
        let failed = |why: crate::service::Failure| Failure::new("keeps-running", why.to_string());
        application.configure(&plan.setup.app_settings).map_err(failed)?;
        for output in &given.outputs {
            due.begin(Index(1));
            application.apply(&output.bytes, &mut due).map_err(failed)?;
        }
        if !due
            .take(Index(1))
            .outputs()
            .map(|it| it.bytes)
            .eq(own.outputs.iter().map(|it| &it.bytes))
        {
            let sentence = "a stage's outputs are not those that its upstream's would give";
            return Err(Failure::new("exactly-once", sentence));
        }
        Ok(None)
    }
}
