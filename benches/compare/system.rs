//! What is asked of each system, so that all do the same work.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use crate::servers::{Layout, Servers};
use crate::{etcd::Etcd, ours::Diarchy, zookeeper::ZooKeeper};

#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// Without a rate, each has one write in flight.
    pub clients: usize,
    pub connections: usize,
    pub size: usize,
    /// Writes a second, each timed from when it was due.
    pub rate: Option<f64>,
    pub length: Duration,
}

impl Work {
    pub const LONE: Self =
        Self { clients: 1, connections: 1, size: 128, rate: None, length: Duration::from_secs(2) };

    pub const SATURATING: Self =
        Self { clients: 1024, length: Duration::from_secs(3), ..Self::LONE };
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Figures {
    pub ops: u64,
    pub ops_per_second: f64,
    pub p50_us: f64,
    pub p99_us: f64,
}

pub trait System {
    fn name(&self) -> &'static str;

    fn servers(&self) -> &Servers;

    /// The number of connections with which it does best when 1,024 clients share them.
    fn best_connections(&self) -> usize;

    /// Writes from the first node's site. Any failed write is an error.
    fn load(&self, work: Work) -> Result<Figures>;

    /// How long it needs under load to reach its speed.
    fn warming(&self) -> Duration {
        Work::LONE.length
    }

    fn warm_up(&self) -> Result<()> {
        let (connections, length) = (self.best_connections(), self.warming());
        self.load(Work { connections, length, ..Work::SATURATING }).map(drop)
    }
}

/// diarchy first.
pub fn start_all(layout: &Layout) -> Result<[Box<dyn System>; 3]> {
    Ok([
        Box::new(Diarchy::start(layout, &[])?),
        Box::new(Etcd::start(layout)?),
        Box::new(ZooKeeper::start(layout)?),
    ])
}
