//! All that a run holds.

pub(super) mod draw;
pub(super) mod episodes;
pub(super) mod faults;
pub(super) mod pipeline;
pub(super) mod shrink;
pub(super) mod traffic;
pub(super) mod triggers;
mod words;
pub(super) mod workload;

use std::sync::Arc;
use std::time::Duration;

use crate::models::Recording;
use crate::protocol::{Incarnation, Member, NodeId, Roster, Settings};
use crate::server::Setup;
use crate::service::NO_SETTINGS;
use crate::simulation::engine;
use crate::simulation::{Cast, Factory, Fault, Outcome, Weather, Workload};
use crate::storage;

/// [`Plan::draw`] makes one from a seed. Change any part of it, or write one from nothing.
#[derive(Clone)]
pub struct Plan {
    /// Decides all that the plan leaves open, such as each message's delay.
    pub seed: u64,
    /// Sites of one name are one site, whichever cluster names them.
    pub clusters: Vec<ClusterPlan>,
    pub actors: Vec<Cast>,
    pub faults: Vec<Fault>,
    pub weather: Weather,
    /// Each is this much further from every other site, each way.
    pub far_sites: Vec<(String, Duration)>,
    pub load: Option<SteadyLoad>,
    /// Unless it has a fault, the run fails at a second election, or when a replica is dropped.
    pub expects_stability: bool,
    /// Every fault ends here. The run goes on until all has recovered, or has taken too long.
    pub calm: Duration,
}

#[derive(Clone)]
pub struct ClusterPlan {
    /// Every node's, but for its own number and incarnation. The founders count from 0.
    pub setup: Setup,
    pub application: Factory,
    /// None for an application that runs on the event loop, and takes no time.
    pub pace: Option<Pace>,
    /// The longest that a healthy disk takes over a job.
    pub disk_time: Duration,
    /// The longest that a turn takes. What arrives meanwhile makes one batch.
    pub turn_time: Duration,
    /// How far a node's clock may be off, in thousandths.
    pub drift: u32,
    /// The bytes that may be on their way to one client.
    pub link_room: usize,
    /// The cluster that feeds it. [`Plan::add_stage`] sets it.
    pub upstream: Option<usize>,
}

/// How an application behaves on its own thread, until the calm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pace {
    /// The longest that it takes over a few entries, and over a snapshot or a restore.
    pub batch: Duration,
    pub snapshot: Duration,
    /// The percentage of its batches in which it crashes.
    pub crashes: u32,
}

/// One entry after another for the first cluster, through the calm and to the end of the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SteadyLoad {
    pub from: Duration,
    pub every: Duration,
    /// The bytes that each carries.
    pub length: usize,
}

impl Plan {
    /// One cluster in fair weather, with no actor and no fault, left alone for `length`.
    pub fn quiet(seed: u64, cluster: ClusterPlan, length: Duration) -> Self {
        Self {
            seed,
            clusters: vec![cluster],
            actors: Vec::new(),
            faults: Vec::new(),
            weather: Weather::fair(Duration::from_micros(100), Duration::from_millis(1)),
            far_sites: Vec::new(),
            load: None,
            expects_stability: false,
            calm: length,
        }
    }

    /// A panic in the code under test is a failure of the run.
    pub fn run(&self) -> Outcome {
        engine::run(self, false).0
    }

    /// The same run, with a recording of each cluster. They end at the failure, if there is one.
    pub fn record(&self) -> (Outcome, Vec<Recording>) {
        engine::run(self, true)
    }
}

impl ClusterPlan {
    /// `sites` has the number of nodes in site `a`, `b` and so on; they are named `a1`, `a2`, `b1`.
    /// The last `standbys` of them are standbys.
    ///
    /// # Panics
    /// If there is no node.
    pub fn new(sites: &[u8], standbys: usize, settings: Settings, workload: &Workload) -> Self {
        let count = sites.iter().sum::<u8>();
        let places =
            ('a'..).zip(sites).flat_map(|(site, &nodes)| (1..=nodes).map(move |n| (site, n)));
        let member = |(id, (site, number)): (u8, (char, u8))| Member {
            id: NodeId::new(id),
            name: format!("{site}{number}"),
            site: site.into(),
            address: format!("{site}{number}:1"),
            standby: usize::from(count - id) <= standbys,
            incarnation: None,
        };
        let members: Vec<_> = (0..).zip(places).map(member).collect();
        let setup = Setup {
            id: NodeId::new(0),
            incarnation: Incarnation(0),
            has_peers: members.len() > 1,
            founding: Arc::new(Roster::founding(members, settings.min_sites, "a".into())),
            settings,
            fault_growth: 1.0,
            storage: storage::Options {
                block: 64,
                first_segment: 2048,
                largest_segment: 8192,
                output_segment: 4096,
                journal_stride: 1024,
                output_stride: 512,
            },
            snapshot_every: 1 << 20,
            chunk: 1 << 20,
            retain: None,
            disk_reserve: 32 << 10,
            app_settings: NO_SETTINGS.into(),
            message_backlog: usize::MAX,
            stage_backlog: 1 << 20,
            upstream: None,
        };
        Self {
            setup,
            application: workload.application.clone(),
            pace: None,
            disk_time: Duration::from_millis(1),
            turn_time: Duration::ZERO,
            drift: 0,
            link_room: 4 << 20,
            upstream: None,
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.setup.settings.timeout
    }
}
