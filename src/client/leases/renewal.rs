//! Leases by single calls, for contenders that keep no connection, such as those who come over HTTP.

use std::io;
use std::time::Duration;

use futures_lite::future::block_on;

use super::DRIFT_PERCENT;
use crate::client::calls::Subject;
use crate::client::{Caller, Error};
use crate::protocol::Index;
use crate::service::leases::{Intent, LeaseRequest, Standing, Terms};
use crate::service::{Answer, Request};

/// How a contender stands after [`Caller::renew`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Renewed {
    /// Names the contender in its next call. It is a new one if the last had left or lapsed.
    pub instance: u128,
    pub standing: Standing,
    /// If it holds the lease, it may act for this long from *before* it made the call.
    pub valid_for: Duration,
}

impl Caller {
    /// Registers a contender or renews it, and claims the lease if that is vacant.
    ///
    /// The request's number is the index of an entry made during this call. Whichever renewal the
    /// answer rests on has that number or a later one, and so was applied after the call began,
    /// however the caller's requests were repeated or reordered. Protects `one-holder`.
    pub fn renew(
        &self,
        terms: &Terms,
        instance: Option<u128>,
        progress: u64,
    ) -> Result<Renewed, Error> {
        terms.check()?;
        let Index(number) = self.fresh_index()?;
        // An instance is the index at which it began, then a random number. It never shows a later
        // index, so once it has left or lapsed, no late request can register it again.
        let renew_as = |instance: u128| {
            let intent =
                Intent::Renew { progress, seen: Index((instance >> 64) as u64), resigned: 0 };
            let standing = self.lease(terms, instance, number, intent)?;
            let valid_for = terms.ttl * (100 - DRIFT_PERCENT) / 100;
            Ok::<_, Error>(Renewed { instance, standing, valid_for })
        };
        let known = instance.map(renew_as).transpose()?;
        if let Some(renewed) = known.filter(|it| it.standing != Standing::Absent) {
            return Ok(renewed);
        }
        // Retries of one call must all register the same successor.
        let random = instance.map_or_else(getrandom::u64, |old| Ok((old as u64).wrapping_add(1)));
        let random = random.map_err(|error| io::Error::other(error.to_string()))?;
        renew_as(u128::from(number) << 64 | u128::from(random))
    }

    /// Frees the lease at once. Stop acting first, and never use the instance again.
    pub fn release(&self, lease: &str, instance: u128, failed: bool) -> Result<(), Error> {
        let terms = Terms::new(lease, "anyone");
        terms.check()?;
        match self.lease(&terms, instance, u64::MAX, Intent::Leave { failed })? {
            Standing::OtherTerms => Err(Error::Denied("the instance is another client's".into())),
            _ => Ok(()),
        }
    }

    fn fresh_index(&self) -> Result<Index, Error> {
        let tag = self.new_tag();
        match block_on(self.log(Subject::Tag(tag), Request::Mark(tag)))? {
            Answer::Marked { index, .. } => Ok(index),
            _ => unreachable!("an answer has its call's subject"),
        }
    }

    fn lease(
        &self,
        terms: &Terms,
        instance: u128,
        number: u64,
        intent: Intent,
    ) -> Result<Standing, Error> {
        let instance = instance as u64;
        let request =
            Request::Lease(LeaseRequest { terms: terms.clone(), instance, number, intent });
        match block_on(self.log(Subject::Lease { instance, number }, request))? {
            Answer::Lease(answer) => Ok(answer.standing),
            _ => unreachable!("an answer has its call's subject"),
        }
    }
}
