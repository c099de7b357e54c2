//! Lists the leases, and again at each change.

use futures_lite::future::block_on;

use crate::client::calls::{Call, Role, Subject};
use crate::client::{Caller, Error};
use crate::protocol::Index;
use crate::service::leases::{LeaseList, LeaseStatus, Terms, Token};
use crate::service::{Request, Response};

/// The leases as they are, then whenever a holder or a set of contenders changes. It never ends, and
/// can be read on after [`Error::TimedOut`]. A slow reader skips to the newest list.
pub struct LeaseWatch {
    /// Its own, since a node holds only one such request for each link.
    caller: Caller,
    name: Option<String>,
    known: Option<Index>,
    given: Option<Vec<LeaseStatus>>,
}

impl LeaseWatch {
    pub(in crate::client) fn new(caller: Caller, name: Option<&str>) -> Result<Self, Error> {
        name.map(|name| Terms::new(name, "anyone").check()).transpose()?;
        Ok(Self { caller, name: name.map(str::to_owned), known: None, given: None })
    }

    /// Waits for as long as nothing changes, but only for the timeout while it is out of touch.
    pub fn next_list(&mut self) -> Result<Vec<LeaseStatus>, Error> {
        block_on(self.next_list_async())
    }

    /// Like [`Self::next_list`]. Dropping the future loses nothing.
    pub async fn next_list_async(&mut self) -> Result<Vec<LeaseStatus>, Error> {
        loop {
            let request = Request::Leases { name: self.name.clone(), after: self.known };
            let call = Call { to: Role::Processor, subject: Subject::LeaseList, request };
            let response = self.caller.long_poll(call, self.given.is_none()).await?;
            if let Response::Leases(LeaseList { changed, leases }) = response
                && Some(changed) > self.known
            {
                self.known = Some(changed);
                if self.given.as_deref().is_none_or(|given| outline(given) != outline(&leases)) {
                    return Ok(self.given.insert(leases).clone());
                }
            }
        }
    }
}

/// A node answers at a change of any lease, so this tells whether it was one of those watched.
fn outline(leases: &[LeaseStatus]) -> Vec<(&str, Option<Token>, Vec<&str>)> {
    let lines = leases.iter().map(|lease| {
        let token = lease.holder.as_ref().map(|&(token, _)| token);
        (lease.name.as_str(), token, lease.waiting.iter().map(|it| it.id.as_str()).collect())
    });
    lines.collect()
}
