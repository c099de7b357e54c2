//! A cluster as its operator reaches it.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::Error;
use crate::client::{self, Client, Hindrance, Report, Stall};
use crate::config::Cluster;
use crate::protocol::{Member, NodeSet, Order, Refusal, Roster};

pub(super) const ASK_EVERY: Duration = Duration::from_millis(20);

pub struct Operator {
    pub(super) client: Client,
    pub(super) timeout: Duration,
}

impl Operator {
    /// Reads `cluster.toml` and `node.key` in `dir`. `timeout` bounds each wait for the cluster.
    pub fn new(dir: impl AsRef<Path>, timeout: Duration) -> Result<Self, Error> {
        Ok(Self { client: Client::connect_as_operator(dir)?.with_timeout(timeout), timeout })
    }

    pub fn cluster(&self) -> &Cluster {
        self.client.cluster()
    }

    /// Fails if this cluster file is of a cluster that is no more.
    pub(super) fn survey(&self) -> Result<Report, Error> {
        let report = self.client.status()?;
        if report.superseded {
            return Err(Error::refused(Stall::Superseded, "run this with the new cluster folder"));
        }
        Ok(report)
    }

    /// Waits until the sequencer's latest roster has committed, and `test` passes.
    pub(super) fn settled(&self, test: impl Fn(&Report) -> bool) -> Result<Report, Error> {
        let sleep = || {
            thread::sleep(ASK_EVERY);
            Ok(())
        };
        self.settled_with(sleep, test)
    }

    /// Like [`Self::settled`], for a caller who has links to keep open while it waits.
    pub(super) fn settled_with(
        &self,
        mut pause: impl FnMut() -> Result<(), client::Error>,
        test: impl Fn(&Report) -> bool,
    ) -> Result<Report, Error> {
        let (since, mut was_hopeless) = (Instant::now(), false);
        loop {
            let report = self.survey()?;
            if report.sequencer().is_some_and(|it| it.view.current) && test(&report) {
                return Ok(report);
            }
            // One survey may miss a node that is only slow.
            match standstill(&report) {
                Some(error) if was_hopeless => return Err(error),
                hopeless => was_hopeless = hopeless.is_some(),
            }
            if since.elapsed() >= self.timeout {
                return Err(Error::refused(
                    format_args!("the change has not taken effect within {:?}", self.timeout),
                    "see `diarchy status`; it is safe to run this command again",
                ));
            }
            pause()?;
        }
    }

    /// Gives the sequencer an order, and waits until the cluster shows that it is `done`.
    pub(super) fn carry_out(
        &self,
        order: Order,
        done: impl Fn(&Report) -> bool,
    ) -> Result<Report, Error> {
        // A sequencer may not yet have heard a healthy node, if either of them is new.
        let (mut first_refused, failure_timeout) = (None, self.cluster().timeout);
        let patience = self.timeout.min(failure_timeout * 2);
        loop {
            match self.client.order(order.clone(), None) {
                Ok(_) | Err(client::Error::OrderInDoubt) => return self.settled(done),
                Err(client::Error::Refused(Refusal::UnfitSuccessor | Refusal::WouldLoseQuorum))
                    if first_refused.get_or_insert_with(Instant::now).elapsed() < patience =>
                {
                    thread::sleep(failure_timeout / 4);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

/// Why waiting for a sequencer is of no use.
pub(super) fn standstill(report: &Report) -> Option<Error> {
    let (missing, cause, remedy) = match report.hindrance()? {
        Hindrance::NoAnswer => {
            let remedy = "start the nodes; if all their data is lost, run `diarchy restore`";
            return Some(Error::refused(Stall::NoNode, remedy));
        }
        Hindrance::Founding { missing } => {
            (missing, "a new cluster needs every node for its first election", "start them")
        }
        Hindrance::TooFewSites { missing } => (
            missing,
            "the nodes that are up span fewer sites than min_sites",
            "start them; if they are lost, first waive min_sites with `diarchy takeover`",
        ),
        Hindrance::TooFewVoters { missing } => (
            missing,
            "the nodes that are up are no majority",
            "start them; if they are lost for good, run `diarchy takeover`",
        ),
        _ => return None,
    };
    let missing = names(&report.roster, missing);
    Some(Error::refused(format_args!("{cause}: the cluster is waiting for {missing}"), remedy))
}

pub(super) fn names(roster: &Roster, nodes: NodeSet) -> String {
    nodes.iter().filter_map(|node| roster.member(node)).map(|member| &member.name).join(", ")
}

pub(super) fn member<'a>(roster: &'a Roster, name: &str) -> Result<&'a Member, Error> {
    roster.named(name).ok_or_else(|| {
        Error::refused(
            format_args!("the cluster has no member named {name:?}"),
            format_args!("choose one of {}", names(roster, roster.everyone())),
        )
    })
}
