//! Grants and revokes the access of named clients.

use std::path::Path;
use std::thread;
use std::time::Instant;

use super::operator::{ASK_EVERY, standstill};
use super::{Error, Operator};
use crate::client;
use crate::config::ClientFolder;
use crate::service::access::{AccessChange, AccessTable, BadGrant, NamedClient, Rights};

impl Operator {
    /// Admits a client, and writes the folder `into` for it. Given that folder again, it keeps the
    /// key and changes the rights.
    pub fn grant(&self, name: &str, rights: Rights, into: &Path) -> Result<(), Error> {
        let folder = ClientFolder::write(self.cluster(), into)?;
        let key = folder.key.public().0;
        let change = AccessChange::Grant(NamedClient { name: name.into(), key, rights });
        let mut may_have_committed = false;
        let outcome = self.change_access(&change, &mut may_have_committed);
        if outcome.is_err() && !may_have_committed {
            folder.discard();
        }
        outcome
    }

    /// Once it returns, nothing more that the client sends takes effect.
    pub fn revoke(&self, name: &str) -> Result<(), Error> {
        self.settled(|_| true)?;
        if !self.access()?.knows(name) {
            let cause = format_args!("the cluster has no client named {name:?}");
            return Err(Error::refused(cause, "see `diarchy access list`"));
        }
        self.change_access(&AccessChange::Revoke(name.into()), &mut false)
    }

    /// The clients, as the node that has applied most knows them.
    pub fn access(&self) -> Result<AccessTable, Error> {
        match standstill(&self.survey()?) {
            Some(error) => self.client.access_table().or(Err(error)),
            None => Ok(self.client.access_table()?),
        }
    }

    /// A change can be made twice to no harm, so one that is in doubt is made again.
    fn change_access(&self, change: &AccessChange, was_sent: &mut bool) -> Result<(), Error> {
        let since = Instant::now();
        // A sequencer may not yet have heard a healthy node, if either of them is new.
        let patience = self.timeout.min(self.cluster().timeout * 2);
        let mut first_denied = None;
        loop {
            self.settled(|_| true)?;
            let table = self.client.access_table()?;
            if table.shows(change) {
                return self.await_replicas(&table);
            }
            table.check(change).map_err(refusal)?;
            match self.client.change_access(change.clone()) {
                Err(client::Error::Denied(_))
                    if first_denied.get_or_insert_with(Instant::now).elapsed() < patience =>
                {
                    thread::sleep(ASK_EVERY);
                }
                Ok(_) => *was_sent = true,
                Err(client::Error::OrderInDoubt) if since.elapsed() < self.timeout => {
                    *was_sent = true;
                }
                Err(error) => {
                    *was_sent |= matches!(error, client::Error::OrderInDoubt);
                    return Err(error.into());
                }
            }
        }
    }

    /// So that the change holds at once on each node that keeps up. One that lags follows later.
    fn await_replicas(&self, table: &AccessTable) -> Result<(), Error> {
        let until = Instant::now() + self.cluster().timeout * 2;
        while self.survey()?.nodes.values().any(|it| it.applied < table.changed())
            && Instant::now() < until
        {
            thread::sleep(ASK_EVERY);
        }
        Ok(())
    }
}

fn refusal(why: BadGrant) -> Error {
    let remedy = match why {
        BadGrant::NameTaken => {
            "to change its rights, grant into the folder that it has; to change its key, revoke it first"
        }
        BadGrant::KeyTaken => "grant into a new folder",
        BadGrant::Full => "revoke one",
        _ => "see `diarchy access grant --help`",
    };
    Error::refused(why, remedy)
}
