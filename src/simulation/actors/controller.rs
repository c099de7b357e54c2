//! An actor that contends for a lease.

use std::sync::Arc;
use std::time::Duration;

use crate::client::{Contender, Conversation, DRIFT_PERCENT, Holder};
use crate::service::leases::{Standing, Terms, Token};
use crate::simulation::{
    Actor, Birth, Cast, Dice, Failure, Fault, Harm, Plan, Scene, Target, Tenure,
};

/// In thousandths. A controller this slow and a node this fast are just within the drift bound.
const DRIFT: u32 = DRIFT_PERCENT * 10 / 2;

struct Controller {
    contender: Contender,
    id: String,
    whims: u32,
}

impl Cast {
    /// All of a cluster's controllers must name one lease, and differ in their ids. `whims` is the
    /// chance at each turn, in thousandths, that it resigns, leaves or reports other progress.
    pub fn controller(terms: Terms, site: String, whims: u32) -> Self {
        let name = format!("controller {}", terms.id);
        let make = move |Birth { client, routes, .. }| -> Box<dyn Actor> {
            let holder = Holder::new(terms.clone(), u64::from_le_bytes(client.0));
            let (contender, id) = (Contender::new(routes, holder), terms.id.clone());
            Box::new(Controller { contender, id, whims })
        };
        Self { name, cluster: 0, site, drift: DRIFT, make: Arc::new(make) }
    }
}

impl Plan {
    /// Adds controllers to the first cluster, with faults of their own, and keeps its clocks within
    /// the drift bound.
    pub fn add_controllers(&mut self, dice: &mut Dice) {
        let cluster = &mut self.clusters[0];
        cluster.drift = DRIFT;
        let (timeout, first) = (cluster.timeout(), self.actors.len());
        let count = dice.pick(&[2, 3]);
        for id in &["x", "y", "z"][..count] {
            let (ttl, priority) = (timeout * dice.pick(&[2, 3, 6]), dice.pick(&[0, 1]));
            let site = dice.pick(&cluster.setup.founding.members).site;
            let terms = Terms { ttl, priority, ..Terms::new("grid", *id) };
            self.actors.push(Cast::controller(terms, site, dice.pick(&[0, 0, 20])));
        }
        for _ in 0..2 + dice.below(5) {
            let harms = [
                Harm::Kill,
                Harm::Freeze,
                Harm::Cut(Target::Everyone),
                Harm::Mute(Target::Everyone),
                Harm::Deafen(Target::Everyone),
                Harm::Delay(timeout * 2),
            ];
            let target = Target::Actor(first + dice.below(count as u64) as usize);
            let (at, lasts) = (dice.up_to(self.calm), dice.up_to(timeout * 8));
            self.faults.push(Fault { at, lasts, cluster: 0, target, harm: dice.pick(&harms) });
        }
    }
}

impl Controller {
    fn act(&self, scene: &mut Scene, token: Token, until: Duration) -> Result<(), Failure> {
        let tenure = Tenure { id: self.id.clone(), token, from: scene.true_time, until };
        scene.oracle.acted(tenure)
    }
}

impl Actor for Controller {
    fn conversation(&mut self) -> &mut dyn Conversation {
        &mut self.contender
    }

    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        scene.restart = self.contender.holder().has_left();
        let grant = self.contender.holder().grant(scene.now);
        if let Some(grant) = grant {
            self.act(scene, grant.token, scene.clock.when(grant.until))?;
        }
        if scene.is_calm || scene.dice.below(1000) >= self.whims.into() {
            return Ok(());
        }
        let holder = self.contender.holder_mut();
        match scene.dice.below(3) {
            0 => holder.resign(),
            1 => holder.leave(scene.dice.percent(50)),
            _ => holder.set_progress(scene.dice.below(3)),
        }
        match grant.filter(|_| holder.grant(scene.now).is_none()) {
            Some(given_up) => self.act(scene, given_up.token, scene.true_time),
            None => Ok(()),
        }
    }

    fn is_content(&self, scene: &Scene) -> bool {
        let standing = self.contender.holder().standing(scene.now);
        let is_held = scene.oracle.tenures().last().is_some_and(|it| scene.true_time < it.until);
        is_held && matches!(standing, Some(Standing::Holding(_) | Standing::Waiting))
    }
}
