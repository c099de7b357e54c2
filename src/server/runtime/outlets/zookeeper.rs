//! Tells the ZooKeeper thread of each change, and takes in what it has learned.

use std::sync::Arc;
use std::time::Duration;

use mio::Waker;

use super::Outlet;
use crate::config::{Cluster, Ensemble};
use crate::protocol::{Credential, Index, NodeId, Role, Term};
use crate::server::runtime::host::Host;
use crate::server::{Driver, Error};
use crate::zookeeper::{Bridge, Bulletin, Login, News, Office};

/// Listing the leases takes time in proportion to their number, so it is done no more often.
const LIST_EVERY: Duration = Duration::from_millis(100);

/// How soon to try again if the thread's queue is full.
const RETRY: Duration = Duration::from_millis(50);

struct Reporter {
    bridge: Bridge,
    told: Option<Outline>,
    /// The latest change of leases that was told, and when.
    listed: (Index, Duration),
    due: Duration,
}

/// What a bulletin depends on besides leases, which is cheap enough to work out in every turn.
#[derive(Clone, Copy, PartialEq)]
struct Outline {
    term: Term,
    roster: Index,
    sequencer: Option<NodeId>,
    is_in_office: bool,
    faults: u32,
    credential: Option<Credential>,
}

pub(super) fn open(
    cluster: &Cluster,
    ensemble: &Ensemble,
    waker: Arc<Waker>,
) -> Result<Box<dyn Outlet>, Error> {
    // A node that cannot be woken reads the news in its next turn.
    let bridge = Bridge::start(Login::new(cluster, ensemble)?, move || drop(waker.wake()))?;
    Ok(Box::new(Reporter {
        bridge,
        told: None,
        listed: (Index::ZERO, Duration::ZERO),
        due: Duration::MAX,
    }))
}

impl Outlet for Reporter {
    fn bring_news(&mut self, driver: &mut Driver<Host>) -> Result<(), Error> {
        while let Some(news) = self.bridge.poll() {
            match news {
                News::Relayed(from, credential) => driver.on_relayed(from, credential)?,
                News::SessionLost => driver.on_zookeeper_session_lost(),
            }
        }
        Ok(())
    }

    fn publish(&mut self, driver: &Driver<Host>) {
        let (node, log, now) = (driver.node(), driver.node().log(), driver.clock().now);
        let outline = Outline {
            term: node.term(),
            roster: log.roster_start(),
            sequencer: node.sequencer(),
            // Until it has applied its own roster, its leases may be out of date.
            is_in_office: node.role() == Role::Sequencer && log.applied() >= log.roster_start(),
            faults: driver.faults(),
            credential: driver.credential(),
        };
        let leases = driver.leases().changed();
        let has_new_leases = outline.is_in_office && leases != self.listed.0;
        self.due = if has_new_leases { self.listed.1 + LIST_EVERY } else { Duration::MAX };
        if self.told == Some(outline) && now < self.due {
            return;
        }
        if self.bridge.offer(|| bulletin(driver, outline)) {
            (self.told, self.listed, self.due) = (Some(outline), (leases, now), Duration::MAX);
        } else {
            self.due = now + RETRY;
        }
    }

    fn deadline(&self) -> Duration {
        self.due
    }
}

fn bulletin(driver: &Driver<Host>, outline: Outline) -> Bulletin {
    let Outline { term, sequencer, faults, credential, is_in_office, .. } = outline;
    let office = is_in_office.then(|| {
        let leases = driver.leases().list(None).leases.into_iter();
        Office { holders: leases.filter_map(|it| Some((it.name, it.holder?.1.id))).collect() }
    });
    let (id, roster) = (driver.node().id(), driver.node().roster().clone());
    Bulletin { id, roster, term, has_sequencer: sequencer.is_some(), faults, credential, office }
}
