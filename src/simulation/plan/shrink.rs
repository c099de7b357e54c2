//! Makes a failing plan as small as it will go.

use crate::simulation::{Plan, Weather, Withholding};

/// How many smaller plans may be tried.
const TRIALS: u32 = 600;

impl Plan {
    /// A plan that breaks the same property with fewer faults and actors, in fairer weather and
    /// in less time. One that does not fail stays as it is.
    #[must_use]
    pub fn shrink(mut self) -> Self {
        let Some(failure) = self.run().failure else { return self };
        let mut trials = 0..TRIALS;
        let mut still_fails = |plan: &Self| {
            trials.next().is_some()
                && plan.run().failure.is_some_and(|it| it.property == failure.property)
        };
        while let Some(smaller) = self.smaller().into_iter().find(&mut still_fails) {
            self = smaller;
        }
        self
    }

    /// The boldest first.
    fn smaller(&self) -> Vec<Self> {
        let mut plans = Vec::new();
        let mut add = |change: &dyn Fn(&mut Self)| {
            let mut plan = self.clone();
            change(&mut plan);
            plans.push(plan);
        };
        let count = self.faults.len();
        for run in (0..usize::BITS).map(|halvings| count >> halvings).take_while(|&run| run > 0) {
            for first in (0..count).step_by(run).rev() {
                add(&|plan| drop(plan.faults.drain(first..count.min(first + run))));
            }
        }
        for actor in 0..self.actors.len() {
            add(&|plan| drop(plan.actors.remove(actor)));
        }
        let weather = self.weather;
        let fairer = [
            Weather { loss: 0, ..weather },
            Weather { duplicates: 0, ..weather },
            Weather { stragglers: 0, ..weather },
            Weather { withholding: Withholding::default(), ..weather },
            Weather { bandwidth: None, ..weather },
        ];
        for fairer in fairer.into_iter().filter(|fairer| *fairer != weather) {
            add(&|plan| plan.weather = fairer);
        }
        // Closes by half each long lull: before a fault, or before the calm.
        let timeout =
            self.clusters.iter().map(|cluster| cluster.timeout()).min().unwrap_or_default();
        for end in self.faults.iter().map(|fault| fault.at).chain([self.calm]) {
            let start = self.faults.iter().map(|fault| fault.at).filter(|&at| at < end).max();
            let lull = end - start.unwrap_or_default();
            if lull > timeout {
                let saved = std::time::Duration::from_micros(lull.as_micros() as u64 / 2);
                add(&|plan| {
                    plan.faults.iter_mut().filter(|it| it.at >= end).for_each(|it| it.at -= saved);
                    plan.calm = plan.calm.saturating_sub(saved);
                });
            }
        }
        plans
    }
}
