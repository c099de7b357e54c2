//! All the leases of a cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::lease::{Contender, Lease, Moment, Renewal};
use super::{Intent, LeaseAnswer, LeaseCommand, LeaseList, LeaseRequest, Standing, Token};
use crate::protocol::Index;
use crate::service::access::Sender;
use crate::service::{ClientId, FaultWindow};

/// How many leases may have contenders at once.
pub const MAX_LEASES: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Leases {
    /// One with no contender stays, for its faults, until its room is needed.
    pub(super) by_name: BTreeMap<String, Lease>,
    /// Stands for [`Lease::departed`] of every lease that is not in the table.
    departed: Index,
    changed: Index,
    /// The index of the latest command, and the log's clock there.
    pub(super) applied: Index,
    now: Duration,
}

impl Leases {
    /// Applies the entry at `index`, where the log's clock reads `now`. Any answer is for `client`.
    pub fn apply(
        &mut self,
        index: Index,
        now: Duration,
        client: ClientId,
        command: &LeaseCommand,
    ) -> Option<LeaseAnswer> {
        (self.applied, self.now) = (index, now);
        let at = Moment { index, now };
        let (name, answer) = (
            command.name(),
            match command {
                LeaseCommand::Request { request, fault_window } => {
                    let standing = self.answer(at, client, request, *fault_window);
                    let LeaseRequest { instance, number, .. } = *request;
                    Some(LeaseAnswer { instance, number, index, standing })
                }
                LeaseCommand::Lapse(lapse) => {
                    self.by_name.get_mut(&lapse.lease)?.lapse(at, lapse.renewed);
                    None
                }
            },
        );
        self.changed =
            self.changed.max(self.by_name.get(name).map_or(Index::ZERO, |lease| lease.changed));
        answer
    }

    /// Like [`Self::apply`]. An instance belongs to the sender that registered it.
    pub(crate) fn apply_for(
        &mut self,
        sender: Sender,
        index: Index,
        now: Duration,
        client: ClientId,
        command: &LeaseCommand,
    ) -> Option<LeaseAnswer> {
        let LeaseCommand::Request { request, .. } = command else {
            return self.apply(index, now, client, command);
        };
        let LeaseRequest { ref terms, instance, number, .. } = *request;
        if self.contender(&terms.lease, instance).is_some_and(|it| it.sender != sender) {
            return Some(LeaseAnswer { instance, number, index, standing: Standing::OtherTerms });
        }
        let answer = self.apply(index, now, client, command);
        if let Some(contender) = self.contender(&terms.lease, instance) {
            contender.sender = sender;
        }
        answer
    }

    fn contender(&mut self, lease: &str, instance: u64) -> Option<&mut Contender> {
        self.by_name.get_mut(lease)?.contenders.iter_mut().find(|it| it.instance == instance)
    }

    /// The lease, the instance and the sender of each contender that is a named client's.
    pub(crate) fn senders(&self) -> Vec<(String, u64, Sender)> {
        let of_lease = self.by_name.iter().flat_map(|(name, lease)| {
            let named = lease.contenders.iter().filter(|it| it.sender.is_some());
            named.map(|it| (name.clone(), it.instance, it.sender.clone()))
        });
        of_lease.collect()
    }

    pub(crate) fn restore_senders(&mut self, senders: Vec<(String, u64, Sender)>) {
        for (lease, instance, sender) in senders {
            if let Some(contender) = self.contender(&lease, instance) {
                contender.sender = sender;
            }
        }
    }

    /// The index at which any lease last changed its holder or its set of contenders. To watch the
    /// table, list it whenever this has risen.
    pub fn changed(&self) -> Index {
        self.changed
    }

    /// The lease of this name, or all.
    pub fn list(&self, name: Option<&str>) -> LeaseList {
        let named = self.by_name.iter().filter(|(it, _)| name.is_none_or(|name| name == *it));
        let in_use = named.filter(|(_, lease)| !lease.contenders.is_empty());
        let leases = in_use.map(|(name, lease)| lease.status(name, self.now)).collect();
        LeaseList { changed: self.changed, leases }
    }

    /// For a new history, whose log starts after `index`. The old one may have granted later
    /// tokens, so each registration is left to run out under a name that no caller can renew.
    pub(crate) fn disown(&mut self, index: Index) {
        for lease in self.by_name.values_mut() {
            let contenders = lease.contenders.iter_mut().map(|it| &mut it.instance);
            for instance in contenders.chain(lease.grant.as_mut().map(|it| &mut it.instance)) {
                *instance = instance.wrapping_add(index.0);
            }
        }
    }

    /// Whether a contender of this sender's holds the lease.
    pub(crate) fn is_held_for(&self, name: &str, sender: &Sender) -> bool {
        self.by_name.get(name).is_some_and(|lease| {
            lease.contenders.iter().any(|it| lease.is_held_by(it.instance) && it.sender == *sender)
        })
    }

    /// The token that holds the lease.
    pub fn token(&self, name: &str) -> Option<Token> {
        Some(self.by_name.get(name)?.grant?.token)
    }

    pub fn contenders(&self, name: &str) -> usize {
        self.by_name.get(name).map_or(0, |lease| lease.contenders.len())
    }

    /// Unasked answers for those who wait for a lease that has fallen vacant after index `after`.
    /// They only save time: the next renewal would tell the same.
    pub fn vacancies(&self, after: Index) -> impl Iterator<Item = (ClientId, LeaseAnswer)> {
        let vacant =
            self.by_name.values().filter(move |it| it.changed > after && it.grant.is_none());
        vacant.flat_map(|lease| &lease.contenders).map(|it| {
            let (instance, number, index) = (it.instance, it.number, self.applied);
            (it.client, LeaseAnswer { instance, number, index, standing: Standing::Vacant })
        })
    }

    fn answer(
        &mut self,
        at: Moment,
        client: ClientId,
        request: &LeaseRequest,
        fault_window: FaultWindow,
    ) -> Standing {
        let name = &request.terms.lease;
        match (request.intent, self.by_name.get_mut(name)) {
            (Intent::Renew { progress, seen, resigned }, Some(lease)) => {
                lease.fault_window = fault_window;
                lease.renew(at, &Renewal { client, request, progress, seen, resigned })
            }
            (Intent::Renew { seen, .. }, None) => {
                // Read first, since making room raises it.
                let departed = self.departed;
                if seen < departed {
                    return Standing::Absent;
                }
                if !self.make_room() {
                    return Standing::NoRoom;
                }
                self.by_name.insert(name.clone(), Lease::new(at.now, fault_window, departed));
                self.answer(at, client, request, fault_window)
            }
            (Intent::Leave { failed }, Some(lease)) => {
                lease.leave(at, request.instance, failed);
                Standing::Absent
            }
            (Intent::Leave { .. }, None) => {
                self.departed = at.index;
                Standing::Absent
            }
        }
    }

    /// Forgets the lease that has been unused for longest, if the table is full.
    fn make_room(&mut self) -> bool {
        if self.by_name.len() < MAX_LEASES {
            return true;
        }
        let unused = self.by_name.iter().filter(|(_, lease)| lease.contenders.is_empty());
        let Some((departed, name)) = unused.map(|(name, lease)| (lease.departed, name)).min()
        else {
            return false;
        };
        self.departed = self.departed.max(departed);
        self.by_name.remove(&name.clone());
        true
    }
}
