//! Has every live node store a snapshot, so that no earlier entry is replayed.

use super::operator::names;
use super::{Error, Operator};
use crate::client;
use crate::protocol::Index;
use crate::service::{Request, Response};

/// What [`Operator::snapshot`] has done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshotted {
    /// Each snapshot covers this entry.
    pub through: Index,
    /// The names of the nodes that have stored one, and of those that are down.
    pub stored: String,
    pub down: String,
}

impl Operator {
    /// The snapshots cover every message that was answered before the call.
    pub fn snapshot(&self) -> Result<Snapshotted, Error> {
        // Without a sequencer, a node may have applied entries that none now knows to be committed.
        let report = self.settled(|_| true)?;
        let (through, roster) = (report.commit().unwrap_or_default(), &report.roster);
        let live = report.up().intersection(roster.everyone()).minus(report.replaced());
        let mut links = self.client.direct_links()?;
        live.iter().try_for_each(|node| links.send(node, Request::Snapshot { through }))?;
        for member in roster.members.iter().filter(|member| live.contains(member.id)) {
            // They take their snapshots in turn, and each may need the whole timeout.
            let mut answer = links.receive(member.id);
            for _ in 1..live.len() {
                if matches!(answer, Err(client::Error::TimedOut(_))) {
                    answer = links.receive(member.id);
                }
            }
            let cause = match answer {
                Ok(Response::SnapshotStored(_)) => continue,
                Ok(_) => "it gave another answer".into(),
                Err(error) => error.to_string(),
            };
            return Err(Error::refused(
                format_args!("{} has not stored a snapshot: {cause}", member.name),
                "see `diarchy status`, and run this again before you change the application",
            ));
        }
        let down = roster.everyone().minus(live);
        Ok(Snapshotted { through, stored: names(roster, live), down: names(roster, down) })
    }
}
