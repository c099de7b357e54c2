//! Samples the node at a fixed rate, so that no flood of probes or scrapes reaches its loop.

use std::time::{Duration, Instant};

use super::Outlet;
use crate::config::{Cluster, Node};
use crate::gateway::{Gateway, Sample};
use crate::net::http::Tls;
use crate::net::resolver::resolve;
use crate::protocol::{Index, Role};
use crate::server::runtime::host::Host;
use crate::server::{Driver, Error};

const SAMPLE_EVERY: Duration = Duration::from_millis(100);

struct Sampler {
    gateway: Gateway,
    due: Duration,
    /// The last change of access that the gateway has been told of.
    told: Index,
}

pub(super) fn open(
    cluster: &Cluster,
    node: &Node,
    address: &str,
    driver: &Driver<Host>,
) -> Result<Box<dyn Outlet>, Error> {
    let tokens = cluster.http_tokens()?;
    let cannot_listen = |cause| Error::Listen { address: format!("{address} for HTTP"), cause };
    let bound = resolve(address).map_err(cannot_listen)?;
    let tls = cluster.certificate(node, bound)?.map(|it| Tls::from_pem(&it.chain, &it.key));
    let tls = tls.transpose().map_err(|error| cluster.bad_certificate(error))?;
    let (takes_clients, has_tls, table) = (tokens.is_some(), tls.is_some(), driver.access());
    let gateway = Gateway::start((bound, tls), cluster, (tokens, table.clone()), sample(driver))
        .map_err(cannot_listen)?;
    tracing::info!(address, takes_clients, tls = has_tls, "serving HTTP");
    Ok(Box::new(Sampler { gateway, due: Duration::ZERO, told: table.changed() }))
}

impl Outlet for Sampler {
    fn publish(&mut self, driver: &Driver<Host>) {
        let table = driver.access();
        if std::mem::replace(&mut self.told, table.changed()) != table.changed() {
            self.gateway.set_access(table.clone());
        }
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
        pending_timers: driver.pending_timers(),
        is_stopping: driver.is_stopping(),
        has_failed: driver.application_failure().is_some(),
    }
}
