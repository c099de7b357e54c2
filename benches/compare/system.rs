//! What is asked of each system, so that all do the same work.

use anyhow::Result;

use crate::support::ours::Diarchy;
use crate::support::servers::{Layout, Servers};
use crate::support::work::{Figures, Work};
use crate::{etcd::Etcd, nats::Nats, zookeeper::ZooKeeper};

/// diarchy first.
pub type Systems = [Box<dyn System>; 4];

pub trait System {
    fn name(&self) -> String;

    fn servers(&self) -> &Servers;

    /// Whether a write is on disk before it is answered.
    fn flushes(&self) -> bool {
        true
    }

    /// The number of connections with which it does best when 1,024 writes are in flight.
    fn best_connections(&self) -> usize {
        1
    }

    /// Writes from the first node's site. Any failed write is an error.
    fn load(&self, work: Work) -> Result<Figures>;

    /// How many seconds it needs under load to reach its speed.
    fn warming(&self) -> f64 {
        1.0
    }

    fn warm_up(&self) -> Result<()> {
        let (connections, seconds) = (self.best_connections(), self.warming());
        self.load(Work { connections, seconds, ..Work::SATURATING }).map(drop)
    }
}

impl System for Diarchy {
    fn name(&self) -> String {
        "diarchy".into()
    }

    fn servers(&self) -> &Servers {
        &self.servers
    }

    fn load(&self, work: Work) -> Result<Figures> {
        Diarchy::load(self, work)
    }
}

pub fn start_all(layout: &Layout) -> Result<Systems> {
    Ok([
        Box::new(Diarchy::current(layout)?),
        Box::new(Etcd::start(layout)?),
        Box::new(ZooKeeper::start(layout)?),
        Box::new(Nats::start(layout)?),
    ])
}
