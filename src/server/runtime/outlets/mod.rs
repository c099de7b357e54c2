//! What the event loop tells the HTTP and ZooKeeper threads. It never waits for either.

#[cfg(feature = "gateway")]
mod http;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use std::sync::Arc;
use std::time::Duration;

use mio::Waker;

use super::host::Host;
use crate::config::{Cluster, Node};
use crate::server::{Driver, Error};

trait Outlet: Send {
    /// Before the turn's timers.
    fn bring_news(&mut self, _driver: &mut Driver<Host>) -> Result<(), Error> {
        Ok(())
    }

    /// After the turn's datagrams have left.
    fn publish(&mut self, driver: &Driver<Host>);

    fn deadline(&self) -> Duration;
}

/// Dropping it ends the threads.
pub(super) struct Outlets(Vec<Box<dyn Outlet>>);

impl Outlets {
    #[cfg_attr(not(all(feature = "gateway", feature = "zookeeper")), allow(unused_variables))]
    pub(super) fn open(
        cluster: &Cluster,
        node: &Node,
        driver: &Driver<Host>,
        waker: &Arc<Waker>,
    ) -> Result<Self, Error> {
        let http = node.http.as_ref().map(|address| {
            #[cfg(feature = "gateway")]
            return http::open(cluster, node, address, driver);
            #[cfg(not(feature = "gateway"))]
            Err(Error::NotBuilt { setting: "http", feature: "gateway" })
        });
        let zookeeper = cluster.zookeeper.as_ref().map(|ensemble| {
            #[cfg(feature = "zookeeper")]
            return zookeeper::open(cluster, ensemble, waker.clone());
            #[cfg(not(feature = "zookeeper"))]
            Err(Error::NotBuilt { setting: "zookeeper", feature: "zookeeper" })
        });
        http.into_iter().chain(zookeeper).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn bring_news(&mut self, driver: &mut Driver<Host>) -> Result<(), Error> {
        self.0.iter_mut().try_for_each(|outlet| outlet.bring_news(driver))
    }

    pub(super) fn publish(&mut self, driver: &Driver<Host>) {
        self.0.iter_mut().for_each(|outlet| outlet.publish(driver));
    }

    pub(super) fn deadline(&self) -> Duration {
        self.0.iter().map(|outlet| outlet.deadline()).min().unwrap_or(Duration::MAX)
    }
}
