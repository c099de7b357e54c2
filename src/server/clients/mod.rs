//! The node's side of its links to clients.

mod admin;
mod answers;
mod lease_queue;
mod leases;
mod links;
mod orders;
mod receipts;
mod tails;

use std::time::Duration;

use bytes::Bytes;

pub use self::admin::Admin;
pub use self::answers::Answers;
pub use self::orders::answer_order;
pub use self::tails::Tails;

use self::leases::Leasing;
use self::links::Links;
use self::orders::Orders;
use self::receipts::Receipts;
use super::admission::EntryClass;
use super::disk::Disk;
use super::state::State;
use super::{Context, Error};
use crate::protocol::{Index, Term};
use crate::service::{
    Command, Condition, Operation, Request, Response, Selection, UNREADABLE, View,
};
use crate::wire::{Key, LinkId, codec};

#[derive(Default)]
pub struct Clients {
    links: Links,
    answers: Answers,
    tails: Tails,
    leasing: Leasing,
    receipts: Receipts,
    orders: Orders,
    admin: Admin,
    unreadable: u64,
}

impl Clients {
    pub fn on_opened(&mut self, cx: &mut Context, state: &State, link: LinkId, hello: &[u8]) {
        self.links.on_opened(cx, state, link, hello);
    }

    pub fn on_closed(&mut self, cx: &mut Context, state: &mut State, link: LinkId) {
        self.links.end(link);
        self.tails.end(link);
        self.leasing.end(link);
        self.receipts.end(link);
        self.orders.end(link);
        self.admin.end(cx, link);
        state.snapshots_mut().order(link, None);
    }

    pub fn decode<'a>(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        message: &'a [u8],
    ) -> Option<Request<&'a [u8]>> {
        let request = codec::decode(message).ok();
        if request.is_none() {
            self.unreadable += 1;
            cx.deny(link, UNREADABLE);
        }
        request
    }

    /// `request` was decoded from `message`, whose bytes its commands share.
    pub fn on_request(
        &mut self,
        cx: &mut Context,
        state: &mut State,
        link: LinkId,
        request: Request<&[u8]>,
        message: &Bytes,
    ) -> Result<(), Error> {
        let Some(client) = self.links.client_on(link) else { return Ok(()) };
        match request {
            Request::Propose { attempt, commands } => {
                // The settings go ahead of the first message.
                state.propose_upkeep(cx);
                let commands = commands.into_iter().map(|command| message.slice_ref(command));
                self.links.on_propose(cx, &mut self.answers, (link, attempt), commands);
            }
            Request::Tail { stream, after, credit } => {
                let selection = Selection::of_stream(stream, None);
                self.tails.start(cx, (link, stream), after, credit, selection);
            }
            Request::TailTopics { stream, after, credit, topics } => {
                let selection = Selection::of_stream(stream, Some(topics));
                self.tails.start(cx, (link, stream), after, credit, selection);
            }
            Request::Credit(bytes) => self.tails.add_credit(link, bytes),
            Request::EndTail => self.tails.end(link),
            Request::Lease(request) => self.leasing.on_request(cx, state, (link, client), request),
            Request::Leases { name, after } => self.leasing.on_list(cx, state, link, name, after),
            // One that cannot be logged is dropped, since its sender repeats it.
            Request::Mark(tag) => {
                let mark = Command { client, operation: Operation::Mark { tag }, payload: &[] };
                cx.propose_own(EntryClass::Mark, mark.encode());
            }
            Request::History { after } => {
                cx.respond(link, &Response::History(state.coordination().history().page(after)));
            }
            Request::Skips => {
                let skips = state.coordination().skips().iter().cloned().collect();
                cx.respond(link, &Response::Skips(skips));
            }
            Request::Outcome(entry) => self.orders.await_outcome(link, entry),
            Request::Order(order) if link.operator => orders::give(cx, link, order),
            Request::Admin(request) if link.operator => self.admin.on_request(cx, link, request)?,
            Request::Snapshot { through } if link.operator => {
                state.snapshots_mut().order(link, Some(through));
            }
            _ => cx.deny(link, "changing the cluster needs the node key"),
        }
        Ok(())
    }

    /// Gives what the receipt remembers this node to have promised.
    pub fn on_receipt(
        &mut self,
        cx: &Context,
        link: LinkId,
        sealed: &[u8],
    ) -> Option<(Term, Index)> {
        self.receipts.on_receipt(cx, link, sealed)
    }

    pub fn seal_receipts_with(&mut self, node_key: &Key, cluster: &[u8]) {
        self.receipts = Receipts::sealed_with(node_key, cluster);
    }

    pub fn begin_turn(&mut self, cx: &Context) {
        self.leasing.time_arrivals(cx);
    }

    pub fn propose_lapses(&mut self, cx: &mut Context, state: &State) {
        self.leasing.propose_lapses(cx, state.coordination().leases());
    }

    /// Gives the first entry that an operator keeps from the application.
    pub fn serve_operators(
        &mut self,
        cx: &mut Context,
        state: &mut State,
        disk: &Disk,
    ) -> Option<Index> {
        self.admin.serve(cx, state, disk)
    }

    /// Tells each client what the turn has brought it.
    pub fn publish(&mut self, cx: &mut Context, state: &mut State) {
        if self.links.announce_view(cx, state) {
            self.tails.announce_end_again(cx);
        }
        self.leasing.follow(cx, state, &mut self.answers);
        self.receipts.end_turn(cx);
        self.answers.send(cx, &self.links);
        self.orders.tell_outcomes(cx);
        self.tails.feed(cx, state);
    }

    pub fn answers(&mut self) -> &mut Answers {
        &mut self.answers
    }

    pub fn tails(&mut self) -> &mut Tails {
        &mut self.tails
    }

    pub fn admin(&mut self) -> &mut Admin {
        &mut self.admin
    }

    /// A takeover has judged what this node holds, so the old cluster must not go on with it.
    pub fn is_taking_over(&self) -> bool {
        self.admin.is_suspended()
    }

    pub fn view(&self, cx: &Context, state: &State) -> View {
        links::view(cx, state)
    }

    pub fn unreadable(&self) -> u64 {
        self.unreadable
    }

    pub fn condition(&self, cx: &Context) -> Option<Condition> {
        self.receipts.condition().filter(|_| !cx.node().is_frozen())
    }

    pub fn deadline(&self, cx: &Context) -> Option<Duration> {
        let deadlines =
            [self.leasing.deadline(), self.receipts.deadline(cx), self.tails.deadline(cx)];
        deadlines.into_iter().flatten().min()
    }
}
