//! A node's jobs, run later than the node meant them to.

use diarchy::protocol::{Index, Settings};
use diarchy::server::{self, AppJob, Done, Job, StateDone};
use diarchy::simulation::{ClusterPlan, SimDisk, Workload};
use diarchy::storage::Disk;

#[test]
fn a_snapshot_that_later_ones_have_replaced_is_not_missed() {
    let setup = ClusterPlan::new(&[1], 0, Settings::default(), &Workload::default()).setup;
    let disk = SimDisk::new(0);
    let (_, mut workers) =
        server::start(setup, disk.clone(), Box::new(diarchy::apps::Log)).unwrap();
    disk.create("00000000000000000009.snap").unwrap();
    let mut restore = |index| workers.perform(Job::App(AppJob::Restore(Index(index))), || false);
    assert!(matches!(restore(3), Ok(Done::State(StateDone::Superseded))));
    assert!(restore(12).is_err(), "the newest is lost");
}
