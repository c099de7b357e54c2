//! One lease: who contends for it, and who gets it.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{ContenderStatus, LeaseRequest, LeaseStatus, Standing, Terms, Token};
use crate::protocol::Index;
use crate::service::access::Sender;
use crate::service::{ClientId, FaultWindow};

/// For each lease, the holder included.
pub const MAX_CONTENDERS: usize = 32;

/// How long a vacant lease is kept for a better contender that has not claimed it.
pub const CLAIM_WINDOW: Duration = Duration::from_millis(300);

/// For each lease. Beyond this the oldest are forgotten.
const MAX_FAULTS: usize = 128;

/// An entry's index, and the log's clock there. That clock decides rank only, never safety.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub(super) index: Index,
    pub(super) now: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Lease {
    /// In the order in which they registered.
    pub(super) contenders: Vec<Contender>,
    pub(super) grant: Option<Grant>,
    vacant_since: Duration,
    /// Whose, and when. Oldest first.
    faults: VecDeque<(String, Duration)>,
    pub(super) fault_window: FaultWindow,
    /// Where a contender last left or was dropped. A request made before that registers nobody.
    pub(super) departed: Index,
    /// Where the holder or the set of contenders last changed.
    pub(super) changed: Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Grant {
    pub(super) instance: u64,
    pub(super) token: Token,
    /// The number of the request that claimed it.
    number: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Contender {
    pub(super) instance: u64,
    pub(super) client: ClientId,
    /// An image has it in a section.
    #[serde(skip)]
    pub(super) sender: Sender,
    id: String,
    pub(super) ttl: Duration,
    priority: i64,
    progress: u64,
    /// The number and the index of its latest renewal.
    pub(super) number: u64,
    pub(super) renewed: Index,
    /// It has asked for the lease since the lease fell vacant.
    claims: bool,
}

/// A request to renew, taken apart.
pub(super) struct Renewal<'a> {
    pub(super) client: ClientId,
    pub(super) request: &'a LeaseRequest,
    pub(super) progress: u64,
    pub(super) seen: Index,
    pub(super) resigned: u64,
}

impl Lease {
    pub(super) fn new(now: Duration, fault_window: FaultWindow, departed: Index) -> Self {
        let (contenders, faults) = (Vec::new(), VecDeque::new());
        Self {
            contenders,
            grant: None,
            vacant_since: now,
            faults,
            fault_window,
            departed,
            changed: Index::ZERO,
        }
    }

    pub(super) fn renew(&mut self, at: Moment, renewal: &Renewal) -> Standing {
        let LeaseRequest { ref terms, instance, number, .. } = *renewal.request;
        let place = match self.place_of(instance) {
            Some(place) => place,
            None if renewal.seen < self.departed => return Standing::Absent,
            None if self.contenders.len() >= MAX_CONTENDERS => return Standing::NoRoom,
            None => self.register(at, renewal.client, instance, terms),
        };
        let contender = &mut self.contenders[place];
        if (&contender.id, contender.ttl) != (&terms.id, terms.ttl) {
            return Standing::OtherTerms;
        }
        // A late copy changes nothing. It is answered, as a later renewal covers all that it asks.
        if number > contender.number {
            (contender.client, contender.number) = (renewal.client, number);
            (contender.progress, contender.priority) = (renewal.progress, terms.priority);
            contender.renewed = at.index;
            if self.grant.is_some_and(|it| it.instance == instance && it.number <= renewal.resigned)
            {
                self.add_fault(at, terms.id.clone());
                self.vacate(at);
            }
            self.contenders[place].claims = number > renewal.resigned;
            if self.grant.is_none() && self.wins(at.now, place) {
                self.grant = Some(Grant { instance, token: at.index, number });
                self.changed = at.index;
            }
        }
        match self.grant {
            Some(grant) if grant.instance == instance => Standing::Holding(grant.token),
            Some(_) => Standing::Waiting,
            None => Standing::Vacant,
        }
    }

    pub(super) fn leave(&mut self, at: Moment, instance: u64, failed: bool) {
        // Even for a stranger, whose first renewal may still be on its way.
        self.departed = at.index;
        let Some(place) = self.place_of(instance) else { return };
        let contender = self.contenders.remove(place);
        self.changed = at.index;
        if failed {
            self.add_fault(at, contender.id);
        }
        if self.is_held_by(instance) {
            self.vacate(at);
        }
    }

    pub(super) fn lapse(&mut self, at: Moment, renewed: Index) {
        if let Some(contender) = self.contenders.iter().find(|it| it.renewed == renewed) {
            self.leave(at, contender.instance, true);
        }
    }

    pub(super) fn is_held_by(&self, instance: u64) -> bool {
        self.grant.is_some_and(|grant| grant.instance == instance)
    }

    pub(super) fn status(&self, name: &str, now: Duration) -> LeaseStatus {
        let describe = |place: usize| {
            let Contender { ref id, ttl, progress, priority, .. } = self.contenders[place];
            ContenderStatus {
                id: id.clone(),
                ttl,
                progress,
                faults: self.faults(id, now),
                priority,
            }
        };
        let holder = self.grant.and_then(|it| Some((it.token, self.place_of(it.instance)?)));
        let waiting =
            (0..self.contenders.len()).filter(|&it| holder.is_none_or(|(_, at)| at != it));
        LeaseStatus {
            name: name.to_owned(),
            holder: holder.map(|(token, place)| (token, describe(place))),
            waiting: waiting.sorted_by_cached_key(|&it| self.rank(it, now)).map(describe).collect(),
        }
    }

    /// A lease goes only to a contender that asks for it while it is vacant, so never to one that
    /// was already dead. The claim yields to every better contender for one window, then to the
    /// better ones that have claimed too, and after a second window to nobody.
    fn wins(&self, now: Duration, place: usize) -> bool {
        let age = now.saturating_sub(self.vacant_since);
        let is_rival = |it: &Contender| age < CLAIM_WINDOW * if it.claims { 2 } else { 1 };
        let mut rivals = self.contenders.iter().positions(is_rival);
        let rank = self.rank(place, now);
        self.contenders[place].claims && rivals.all(|rival| rank <= self.rank(rival, now))
    }

    /// The lowest rank wins.
    fn rank(&self, place: usize, now: Duration) -> impl Ord + use<> {
        let Contender { id, progress, priority, .. } = &self.contenders[place];
        (Reverse(*progress), self.faults(id, now), Reverse(*priority), place)
    }

    fn faults(&self, id: &str, now: Duration) -> u32 {
        let theirs = self.faults.iter().filter(|(whose, _)| whose == id);
        theirs.filter(|(_, when)| self.fault_window.counts(now.saturating_sub(*when))).count()
            as u32
    }

    fn add_fault(&mut self, at: Moment, id: String) {
        if self.faults.len() >= MAX_FAULTS {
            self.faults.pop_front();
        }
        self.faults.push_back((id, at.now));
    }

    fn register(&mut self, at: Moment, client: ClientId, instance: u64, terms: &Terms) -> usize {
        self.changed = at.index;
        self.contenders.push(Contender {
            instance,
            client,
            sender: None,
            id: terms.id.clone(),
            ttl: terms.ttl,
            priority: terms.priority,
            progress: 0,
            number: 0,
            renewed: at.index,
            claims: false,
        });
        self.contenders.len() - 1
    }

    fn vacate(&mut self, at: Moment) {
        (self.grant, self.vacant_since, self.changed) = (None, at.now, at.index);
        self.contenders.iter_mut().for_each(|contender| contender.claims = false);
    }

    fn place_of(&self, instance: u64) -> Option<usize> {
        self.contenders.iter().position(|contender| contender.instance == instance)
    }
}
