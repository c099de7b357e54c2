//! Samples the node at a fixed rate, so that no flood of probes or scrapes reaches its loop.

use std::time::{Duration, Instant};

use super::Outlet;
use crate::config::Cluster;
use crate::gateway::{Gateway, Sample};
use crate::net::resolver::resolve;
use crate::protocol::Role;
use crate::server::runtime::host::Host;
use crate::server::{Driver, Error};

const SAMPLE_EVERY: Duration = Duration::from_millis(100);

struct Sampler {
    gateway: Gateway,
    due: Duration,
}

pub(super) fn open(
    cluster: &Cluster,
    address: &str,
    driver: &Driver<Host>,
) -> Result<Box<dyn Outlet>, Error> {
    let tokens = cluster.http_tokens()?;
    let takes_clients = tokens.is_some();
    let gateway = resolve(address)
        .and_then(|address| Gateway::start(address, cluster, tokens, sample(driver)))
        .map_err(|cause| Error::Listen { address: format!("{address} for HTTP"), cause })?;
    tracing::info!(address, takes_clients, "serving HTTP");
    Ok(Box::new(Sampler { gateway, due: Duration::ZERO }))
}

impl Outlet for Sampler {
    fn publish(&mut self, driver: &Driver<Host>) {
        if self.due <= driver.clock().now {
            self.due = driver.clock().now + SAMPLE_EVERY;
            self.gateway.offer(sample(driver));
        }
    }

    fn deadline(&self) -> Duration {
        self.due
    }
}

fn sample(driver: &Driver<Host>) -> Sample {
    let node = driver.node();
    let replicas = node.roster().everyone().without(node.id()).iter();
    let lag = |id| (id, node.log().last().index.since(node.acknowledged_by(id)));
    Sample {
        taken: Instant::now(),
        status: driver.status(),
        meters: driver.meters(),
        lags: replicas.filter(|_| node.role() == Role::Sequencer).map(lag).collect(),
        is_stopping: driver.is_stopping(),
        has_failed: driver.application_failure().is_some(),
    }
}
