//! The node's part in leases: it logs requests and lapses, and tells those who watch.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::Answers;
use super::lease_queue::{Author, LeaseQueue};
use crate::protocol::{Index, Txid};
use crate::server::Context;
use crate::server::admission::EntryClass;
use crate::server::state::State;
use crate::service::leases::{
    BadTerms, Expiries, LeaseCommand, LeaseRequest, Leases, MAX_LEASE_NAME,
};
use crate::service::{Answer, ClientId, Command, FaultWindow, Operation, Response};
use crate::wire::LinkId;

/// The sender of a lapse, which has no answer.
const NOBODY: Author = (ClientId([0; 8]), None);

/// Entries that come while this many arrivals are unapplied are timed from when they are applied.
const MOST_ARRIVALS: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Leasing {
    expiries: Expiries,
    queue: LeaseQueue,
    /// Each link's unanswered request for a list: the lease, and the change that it knows.
    watchers: BTreeMap<LinkId, (Option<String>, Option<Index>)>,
    /// Where the log has ended, and by when, until that is applied.
    arrivals: VecDeque<(Txid, Duration)>,
    /// The latest change that watchers and contenders were told of.
    announced: Index,
}

impl Leasing {
    pub(super) fn end(&mut self, link: LinkId) {
        self.watchers.remove(&link);
    }

    pub(super) fn on_request(
        &mut self,
        cx: &mut Context,
        state: &State,
        link: LinkId,
        author: Author,
        request: LeaseRequest,
    ) {
        if let Err(why) = request.terms.check() {
            return cx.deny(link, why.to_string());
        }
        let contenders = state.coordination().leases().contenders(&request.terms.lease);
        let (recovery_time, growth) = (cx.setup().settings.recovery_time, cx.setup().fault_growth);
        let fault_window = FaultWindow::new(recovery_time, growth, contenders.saturating_sub(1));
        self.propose(cx, author, LeaseCommand::Request { request, fault_window });
    }

    pub(super) fn on_list(
        &mut self,
        cx: &mut Context,
        state: &State,
        link: LinkId,
        name: Option<String>,
        after: Option<Index>,
    ) {
        let table = state.coordination().leases();
        if name.as_ref().is_some_and(|name| name.len() > MAX_LEASE_NAME) {
            cx.deny(link, BadTerms::Name.to_string());
        } else if Some(table.changed()) > after {
            self.watchers.remove(&link);
            cx.respond(link, &Response::Leases(table.list(name.as_deref())));
        } else {
            self.watchers.insert(link, (name, after));
        }
    }

    /// Called at the start of a turn, when all of the log came before the clock was read.
    pub(super) fn time_arrivals(&mut self, cx: &Context) {
        let log = cx.log();
        let is_new = self.arrivals.back().is_none_or(|&(txid, _)| txid != log.last());
        if is_new && log.last().index > log.applied() && self.arrivals.len() < MOST_ARRIVALS {
            self.arrivals.push_back((log.last(), cx.now()));
        }
    }

    pub(super) fn propose_lapses(&mut self, cx: &mut Context, table: &Leases) {
        for lapse in self.expiries.lapses(cx.now(), table, cx.is_sequencer()) {
            self.propose(cx, NOBODY, LeaseCommand::Lapse(lapse));
        }
    }

    pub(super) fn follow(&mut self, cx: &mut Context, state: &State, answers: &mut Answers) {
        let (log, table) = (cx.log(), state.coordination().leases());
        if cx.is_sequencer() {
            self.queue.applied(log.applied());
        } else {
            self.queue = LeaseQueue::default();
        }
        while let Some((txid, time)) = self.arrivals.pop_front_if(|it| it.0.index <= log.applied())
        {
            // Otherwise those entries were cut, and others have taken their places.
            if log.holds(txid) {
                self.expiries.backdate(txid.index, time, table);
            }
        }
        self.expiries.notice(cx.now(), table);
        let before = std::mem::replace(&mut self.announced, table.changed());
        if before == table.changed() {
            return;
        }
        if cx.node().is_processor() || cx.is_sequencer() {
            for (client, answer) in table.vacancies(before) {
                answers.queue(client, Answer::Lease(answer));
            }
        }
        for (link, (name, after)) in std::mem::take(&mut self.watchers) {
            self.on_list(cx, state, link, name, after);
        }
    }

    /// The queue moves only when a command comes. If it took each place in a full log as that fell
    /// free, no message would ever get one.
    fn propose(&mut self, cx: &mut Context, author: Author, command: LeaseCommand) {
        self.queue.offer(cx.now(), author, command);
        while cx.may_propose(EntryClass::Lease).is_ok()
            && let Some(((client, grant), command)) =
                self.queue.take(cx.now(), cx.log().last().index + 1)
        {
            let operation = Operation::Lease(Box::new(command));
            let command = Command { client, operation, payload: &[] }.encode();
            cx.propose_own(EntryClass::Lease, Command::sent_by(command, grant));
        }
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.expiries.deadline()
    }
}
