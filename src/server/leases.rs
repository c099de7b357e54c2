//! The node's part in leases: it logs requests and lapses, and tells those who watch.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::lease_queue::LeaseQueue;
use super::{Driver, Error, World};
use crate::protocol::{Index, Role, Txid};
use crate::service::leases::{Expiries, LeaseCommand, LeaseRequest, Leases};
use crate::service::{self, Answer, Command, FaultWindow, Operation, Response};
use crate::wire::LinkId;

/// The sender of a lapse, which has no answer.
const NOBODY: service::ClientId = service::ClientId([0; 8]);

/// Entries that come while this many arrivals are unapplied are timed from when they are applied.
const MOST_ARRIVALS: usize = 4096;

/// Lease commands take one part in this many of the core's backlog. The rest is for messages, which
/// enough contenders would otherwise keep out.
const BACKLOG_SHARE: usize = 6;

#[derive(Debug, Default)]
pub(super) struct Leasing {
    pub(super) expiries: Expiries,
    queue: LeaseQueue,
    /// Each link's unanswered request for a list: the lease, and the change that it knows.
    pub(super) watchers: BTreeMap<LinkId, (Option<String>, Option<Index>)>,
    /// Where the log has ended, and by when, until that is applied.
    arrivals: VecDeque<(Txid, Duration)>,
    /// The latest change that watchers and contenders were told of.
    announced: Index,
}

impl Leasing {
    pub(super) fn weight_in_log(&self) -> usize {
        self.queue.weight_in_log()
    }
}

impl<W: World> Driver<W> {
    /// The lease table, as far as this node has applied the log.
    pub fn leases(&self) -> &Leases {
        self.applier.service.leases()
    }

    pub(super) fn on_lease_request(
        &mut self,
        link: LinkId,
        request: LeaseRequest,
    ) -> Result<(), Error> {
        let Some(client) = self.clients.client_on(link) else { return Ok(()) };
        if let Err(why) = request.terms.check() {
            self.respond(link, &Response::Denied(why.to_string()));
            return Ok(());
        }
        let followers = self.leases().contenders(&request.terms.lease).saturating_sub(1);
        let recovery_time = self.setup.settings.recovery_time;
        let fault_window = FaultWindow::new(recovery_time, self.setup.fault_growth, followers);
        self.log_lease_command(client, LeaseCommand::Request { request, fault_window })
    }

    /// One that cannot be logged is dropped, since its sender repeats it.
    pub(super) fn on_mark(&mut self, link: LinkId, tag: u64) -> Result<(), Error> {
        let client = self.clients.client_on(link).filter(|_| self.may_log());
        client.map_or(Ok(()), |client| self.log(client, Operation::Mark { tag }))
    }

    pub(super) fn on_list_leases(
        &mut self,
        link: LinkId,
        name: Option<String>,
        after: Option<Index>,
    ) {
        if name.as_ref().is_some_and(|name| name.len() > service::leases::MAX_LEASE_NAME) {
            let why = service::leases::BadTerms::Name.to_string();
            self.respond(link, &Response::Denied(why));
        } else if Some(self.leases().changed()) > after {
            self.leasing.watchers.remove(&link);
            self.respond(link, &Response::Leases(self.leases().list(name.as_deref())));
        } else {
            self.leasing.watchers.insert(link, (name, after));
        }
    }

    /// Called at the start of a turn, when all of the log came before the clock was read.
    pub(super) fn time_arrivals(&mut self) {
        let (log, arrivals) = (self.node.log(), &mut self.leasing.arrivals);
        let is_new = arrivals.back().is_none_or(|&(txid, _)| txid != log.last());
        if is_new && log.last().index > log.applied() && arrivals.len() < MOST_ARRIVALS {
            arrivals.push_back((log.last(), self.clock.now));
        }
    }

    pub(super) fn end_silent_leases(&mut self) -> Result<(), Error> {
        let (table, is_sequencer) = (self.applier.service.leases(), self.is_sequencer());
        let lapses = self.leasing.expiries.lapses(self.clock.now, table, is_sequencer);
        lapses
            .into_iter()
            .try_for_each(|it| self.log_lease_command(NOBODY, LeaseCommand::Lapse(it)))
    }

    pub(super) fn follow_leases(&mut self) {
        if self.is_sequencer() {
            self.leasing.queue.applied(self.node.log().applied());
        } else {
            self.leasing.queue = LeaseQueue::default();
        }
        let table = self.applier.service.leases();
        let (log, arrivals) = (self.node.log(), &mut self.leasing.arrivals);
        while let Some((txid, time)) = arrivals.pop_front_if(|it| it.0.index <= log.applied()) {
            // Otherwise those entries were cut, and others have taken their places.
            if log.holds(txid) {
                self.leasing.expiries.backdate(txid.index, time, table);
            }
        }
        self.leasing.expiries.notice(self.clock.now, table);
        let before = std::mem::replace(&mut self.leasing.announced, table.changed());
        if before == table.changed() {
            return;
        }
        if self.node.is_processor() || self.is_sequencer() {
            for (client, answer) in table.vacancies(before) {
                self.answers.queue(client, Answer::Lease(answer));
            }
        }
        for (link, (name, after)) in std::mem::take(&mut self.leasing.watchers) {
            self.on_list_leases(link, name, after);
        }
    }

    pub(super) fn is_sequencer(&self) -> bool {
        self.node.role() == Role::Sequencer
    }

    /// The queue moves only when a command comes. If it took each place in a full log as that fell
    /// free, no message would ever get one.
    fn log_lease_command(
        &mut self,
        client: service::ClientId,
        command: LeaseCommand,
    ) -> Result<(), Error> {
        self.leasing.queue.offer(self.clock.now, client, command);
        while self.may_log()
            && self.leasing.weight_in_log() < self.setup.settings.limits.backlog / BACKLOG_SHARE
            && let index = self.node.log().last().index + 1
            && let Some((client, command)) = self.leasing.queue.take(self.clock.now, index)
        {
            let before = self.node.log().backlog();
            self.log(client, Operation::Lease(Box::new(command)))?;
            self.leasing.queue.logged(self.node.log().backlog() - before);
        }
        Ok(())
    }

    /// A disk that is merely short stops messages, but must not stop the controllers too.
    fn may_log(&self) -> bool {
        !self.is_choked() && self.node.may_propose(&self.setup.settings).is_ok()
    }

    fn log(&mut self, client: service::ClientId, operation: Operation) -> Result<(), Error> {
        self.propose_own(Command { client, operation, payload: &[] }.encode())
    }
}
