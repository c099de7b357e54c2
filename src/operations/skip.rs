//! Passes over a message on which the application fails.

use super::backup::confused;
use super::operator::{ASK_EVERY, names};
use super::{Error, Operator};
use crate::client::Report;
use crate::protocol::Index;
use crate::service::{AdminRequest, Request, Response};

impl Operator {
    /// The sender is answered with an error, and the application never gets the message. Gives how
    /// the application had failed on it.
    pub fn skip(&self, index: Index) -> Result<String, Error> {
        let report = self.settled(|_| true)?;
        if let Some(skip) = self.client.skips()?.into_iter().find(|skip| skip.skipped == index) {
            return Ok(skip.cause);
        }
        let everyone = report.roster.everyone();
        if !report.up().includes(everyone) {
            let down = names(&report.roster, everyone.minus(report.up()));
            return Err(Error::refused(
                format_args!("{down} may have applied entry {index}, and cannot be asked"),
                "start every member, or remove those that are lost, and run this again",
            ));
        }
        // Each member keeps the entry from its application for as long as these links are open.
        let (mut links, mut cause) = (self.client.direct_links()?, None);
        let hold = || Request::Admin(AdminRequest::Hold(index));
        everyone.iter().try_for_each(|node| links.send(node, hold()))?;
        for member in &report.roster.members {
            match links.receive(member.id) {
                Ok(Response::Held(failure)) => cause = cause.or(failure),
                Ok(_) => return Err(confused()),
                Err(error) => {
                    return Err(Error::refused(
                        format_args!("{} cannot skip entry {index}: {error}", member.name),
                        "an entry that any node has applied stands; see `diarchy status`",
                    ));
                }
            }
        }
        let cause = cause.ok_or_else(|| {
            let remedy = "give the index that `diarchy status` names";
            Error::refused(
                format_args!("no node's application has failed at entry {index}"),
                remedy,
            )
        })?;

        let sequencer = report.sequencer().expect("the cluster has settled").id;
        links
            .send(sequencer, Request::Admin(AdminRequest::Skip { index, cause: cause.clone() }))?;
        let Response::Ordered(Ok(at)) = links.receive(sequencer)? else {
            return Err(Error::refused("the sequencer has changed or is busy", "run this again"));
        };
        let has_applied = |report: &Report| report.those(|it| it.applied >= at).includes(everyone);
        self.settled_with(|| links.idle(ASK_EVERY), has_applied)?;
        match self.client.skips()?.iter().any(|skip| skip.skipped == index) {
            true => Ok(cause),
            false => Err(Error::refused("the sequencer has changed", "run this again")),
        }
    }
}
