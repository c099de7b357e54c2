//! The real link layer, with a real node's limits and the longest messages.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use diarchy::protocol::{NodeId, Settings};
use diarchy::service::{Application, Failure, Image, MAX_MESSAGE, Outputs};
use diarchy::simulation::{ClusterPlan, Harm, Plan, Reach, SteadyLoad, Target, Workload};
use diarchy::storage;

use crate::fault;

/// Its state is its last three messages.
#[derive(Default)]
struct Latest(VecDeque<u8>);

impl Application for Latest {
    fn apply(&mut self, message: &[u8], _: &mut Outputs) -> Result<Bytes, Failure> {
        self.0.extend(message);
        self.0.drain(..self.0.len().saturating_sub(3 * MAX_MESSAGE));
        Ok(self.0.len().to_string().into())
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(Vec::from(self.0.clone()).into())
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        self.0 = image.to_vec().into();
        Ok(())
    }
}

#[test]
fn a_newcomer_copies_megabytes_over_a_lossy_path_of_100_mbit() {
    let workload = Workload::new(Latest::default).messages(|_| vec![b'x'; MAX_MESSAGE]);
    let mut restores = 0;
    for seed in 0..3 {
        let mut cluster = ClusterPlan::new(&[1, 1, 1], 0, Settings::default(), &workload);
        cluster.setup.storage = storage::Options { largest_segment: 1 << 20, ..Default::default() };
        let mut plan = Plan::quiet(seed, cluster, Duration::from_secs(5));
        (plan.weather.bandwidth, plan.weather.loss) = (Some(12_500_000), 1);
        plan.actors.push(Plan::draw(seed, &workload).actors.remove(0));
        plan.faults.push(fault(4900, 0, Harm::Add, Target::Node(NodeId::new(0))));
        let outcome = plan.run();
        assert_eq!(outcome.failure, None, "seed {seed}");
        assert!(outcome.reached.count(Reach::BufferOverflow) > 0);
        restores += outcome.reached.count(Reach::Restore).min(outcome.reached.count(Reach::Chunk));
    }
    assert!(restores > 0, "no snapshot of several chunks was copied");
}

#[test]
fn a_newcomer_copies_a_snapshot_whose_every_chunk_takes_40_timeouts_to_cross() {
    let workload = Workload::new(|| Latest(vec![0; 1_000_000].into()));
    let mut cluster = ClusterPlan::new(&[1, 1, 1], 0, Settings::default(), &workload);
    cluster.setup.snapshot_every = 1;
    let mut plan = Plan::quiet(0, cluster, Duration::from_secs(230));
    plan.weather.bandwidth = Some(50_000);
    let second = Duration::from_secs(1);
    plan.load = Some(SteadyLoad { from: 2 * second, every: 3 * second, length: 40_000 });
    plan.faults.push(fault(165_000, 0, Harm::Add, Target::Node(NodeId::new(0))));
    let outcome = plan.run();
    assert_eq!(outcome.failure, None);
    assert_eq!(outcome.reached.count(Reach::Restore), 1);
}

#[test]
fn entries_that_take_several_timeouts_to_cross_cause_no_election_and_no_drop() {
    let plans = (0..).map(|seed| Plan::draw(seed, &Workload::default()));
    for plan in plans.filter(|plan| plan.expects_stability).take(8) {
        let outcome = plan.run();
        assert_eq!(outcome.failure, None, "seed {}", plan.seed);
        assert!(outcome.reached.count(Reach::KeepAlive) > 4, "seed {}", plan.seed);
        assert_eq!(outcome.reached.count(Reach::Reject), 0, "seed {}", plan.seed);
    }
}
