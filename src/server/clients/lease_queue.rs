//! The sequencer's queue of lease commands. Each subject has at most one, here or unapplied,
//! so repeats cannot pile up in a slow log, and a full log takes the subjects in turn.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use crate::protocol::Index;
use crate::service::ClientId;
use crate::service::access::GrantId;
use crate::service::leases::{Intent, LeaseCommand, MAX_CONTENDERS, MAX_LEASES};

/// A living sender has repeated its request by then. A dead one's would prolong its lease.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// A request and a lapse for every contender.
const MOST_WAITING: usize = 2 * MAX_LEASES * MAX_CONTENDERS;

/// Whom to answer, and the grant under which it was let in.
pub(super) type Author = (ClientId, Option<GrantId>);

/// What a command and its repeats have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Request { grant: Option<GrantId>, lease: String, instance: u64, leaves: bool },
    Lapse { renewed: Index },
}

#[derive(Debug, Default)]
pub(super) struct LeaseQueue {
    latest: BTreeMap<Subject, (Duration, Author, LeaseCommand)>,
    /// The subjects of `latest`, longest waiting first.
    ready: VecDeque<Subject>,
    in_log: BTreeSet<Subject>,
    /// Where the entry of each of `in_log` is.
    places: VecDeque<(Index, Subject)>,
}

impl LeaseQueue {
    /// A repeat takes the place of the command that waits. It is dropped if the queue is full, or
    /// the earlier one is in the log.
    pub(super) fn offer(&mut self, now: Duration, author: Author, command: LeaseCommand) {
        let subject = match &command {
            LeaseCommand::Request { request, .. } => Subject::Request {
                grant: author.1,
                lease: request.terms.lease.clone(),
                instance: request.instance,
                leaves: matches!(request.intent, Intent::Leave { .. }),
            },
            LeaseCommand::Lapse(lapse) => Subject::Lapse { renewed: lapse.renewed },
        };
        if self.latest.len() < MOST_WAITING
            && !self.in_log.contains(&subject)
            && self.latest.insert(subject.clone(), (now, author, command)).is_none()
        {
            self.ready.push_back(subject);
        }
    }

    /// The command to log at `index`.
    pub(super) fn take(&mut self, now: Duration, index: Index) -> Option<(Author, LeaseCommand)> {
        loop {
            let subject = self.ready.pop_front()?;
            let (came, author, command) = self.latest.remove(&subject)?;
            if now <= came + LONGEST_WAIT {
                self.in_log.insert(subject.clone());
                self.places.push_back((index, subject));
                return Some((author, command));
            }
        }
    }

    pub(super) fn applied(&mut self, through: Index) {
        while let Some((_, subject)) = self.places.pop_front_if(|it| it.0 <= through) {
            self.in_log.remove(&subject);
        }
    }
}
