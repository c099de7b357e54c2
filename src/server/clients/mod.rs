//! The node's side of its links to clients.

mod admin;
mod answers;
mod door;
mod lease_queue;
mod leases;
mod links;
mod orders;
mod reads;
mod receipts;
mod tails;
mod writes;

use std::time::Duration;

use bytes::Bytes;

pub use self::admin::Admin;
pub use self::answers::Answers;
pub use self::orders::answer_order;
pub use self::tails::Tails;

use self::door::Door;
use self::leases::Leasing;
use self::links::Links;
use self::orders::Orders;
use self::reads::Reading;
use self::receipts::Receipts;
use self::writes::Writing;
use super::admission::EntryClass;
use super::disk::Disk;
use super::state::State;
use super::{Context, Error};
use crate::protocol::{Index, Term};
use crate::service::access::{Forbidden, Need};
use crate::service::{
    Command, Condition, Found, Operation, Position, Request, Response, Selection, Topics,
    UNREADABLE, View,
};
use crate::wire::{Key, LinkId, PublicKey, codec};

#[derive(Default)]
pub struct Clients {
    door: Door,
    links: Links,
    answers: Answers,
    tails: Tails,
    leasing: Leasing,
    reading: Reading,
    writing: Writing,
    receipts: Receipts,
    orders: Orders,
    admin: Admin,
    unreadable: u64,
}

impl Clients {
    pub fn on_opened(
        &mut self,
        cx: &mut Context,
        state: &State,
        link: LinkId,
        hello: &[u8],
        key: Option<PublicKey>,
    ) {
        if let Some(grant) = self.door.on_opened(cx, state.coordination().access(), link, key) {
            self.links.on_opened(cx, state, (link, grant), hello);
        }
    }

    pub fn on_closed(&mut self, cx: &mut Context, state: &mut State, link: LinkId) {
        self.door.end(link);
        self.links.end(link);
        self.tails.end(link);
        self.leasing.end(link);
        self.reading.end(link);
        self.receipts.end(link);
        self.orders.end(link);
        self.admin.end(cx, link);
        state.snapshots_mut().order(link, None);
    }

    /// The request, if the client may make it. Every request comes this way.
    pub fn admit<'a>(
        &mut self,
        cx: &mut Context,
        state: &State,
        link: LinkId,
        message: &'a [u8],
    ) -> Option<Request<&'a [u8]>> {
        let request = codec::decode(message).ok();
        if request.is_none() {
            self.unreadable += 1;
            cx.deny(link, UNREADABLE);
        }
        request.filter(|it| self.door.lets_in(cx, state.coordination().access(), link, it))
    }

    pub fn meets(&self, state: &State, link: LinkId, need: Need) -> bool {
        self.door.meets(state.coordination().access(), link, need)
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
        let Some((client, grant)) = self.links.client_on(link) else { return Ok(()) };
        match request {
            Request::Propose { attempt, commands } => {
                // The settings go ahead of the first message.
                state.propose_upkeep(cx);
                let commands = commands.into_iter().map(|command| message.slice_ref(command));
                self.links.on_propose(cx, &mut self.answers, (link, attempt), commands);
            }
            Request::Tail { stream, after, credit } => {
                self.start_tail(cx, state, (link, stream), (after, credit), None);
            }
            Request::TailTopics { stream, after, credit, topics } => {
                self.start_tail(cx, state, (link, stream), (after, credit), Some(topics));
            }
            Request::Credit(bytes) => self.tails.add_credit(link, bytes),
            Request::EndTail => self.tails.end(link),
            Request::Lease(request) => {
                self.leasing.on_request(cx, state, link, (client, grant), request)
            }
            Request::Leases { name, after } => self.leasing.on_list(cx, state, link, name, after),
            Request::Read { tag, read } => {
                self.reading.on_request(cx, state, (link, client), tag, read);
            }
            Request::Write(write) => {
                self.writing.on_request(cx, state, link, (client, grant), write)
            }
            // One that cannot be logged is dropped, since its sender repeats it.
            Request::Mark(tag) => {
                let mark = Command { client, operation: Operation::Mark { tag }, payload: &[] };
                cx.propose_own(EntryClass::Mark, mark.encode());
            }
            Request::History { after } => {
                cx.respond(link, &Response::History(state.coordination().history().page(after)));
            }
            Request::Skips => {
                let mut skips: Vec<_> = state.coordination().skips().iter().cloned().collect();
                // An application's account of its failure may quote any client's message.
                if !self.meets(state, link, Need::ReadAll) {
                    skips.iter_mut().for_each(|it| it.cause = "(not shown to this client)".into());
                }
                cx.respond(link, &Response::Skips(skips));
            }
            Request::Outcome(entry) => self.orders.await_outcome(link, entry),
            Request::Order(order) => orders::give(cx, link, order),
            Request::Admin(request) => self.admin.on_request(cx, link, request)?,
            Request::Snapshot { through } => {
                state.snapshots_mut().order(link, Some(through));
            }
            Request::ChangeAccess(change) => door::change(cx, state, link, &change),
            Request::ListAccess => {
                cx.respond(link, &Response::Access(state.coordination().access().clone()));
            }
            _ => cx.deny(link, UNREADABLE),
        }
        Ok(())
    }

    fn start_tail(
        &mut self,
        cx: &mut Context,
        state: &State,
        (link, stream): (LinkId, u64),
        (after, credit): (Option<Position>, u32),
        topics: Option<Topics>,
    ) {
        let table = state.coordination().access();
        if stream & Selection::WHOLE != 0 && !self.door.meets(table, link, Need::ReadAll) {
            return cx.deny(link, Forbidden::Lacks(Need::ReadAll).to_string());
        }
        let asked = Selection::of_stream(stream, topics);
        if let Some(selection) = self.door.narrow(cx, table, link, asked) {
            self.tails.start(cx, (link, stream), after, credit, selection);
        }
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

    pub fn propose(&mut self, cx: &mut Context, state: &State) {
        self.leasing.propose_lapses(cx, state.coordination().leases());
        self.writing.propose(cx);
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

    pub fn advance_reads(&mut self, cx: &mut Context, state: &mut State) {
        self.reading.advance(cx, state, &self.answers);
    }

    pub fn on_queried(&mut self, index: Index, found: Vec<Found>) {
        self.reading.on_queried(&mut self.answers, index, found);
    }

    /// Tells each client what the turn has brought it.
    pub fn publish(&mut self, cx: &mut Context, state: &mut State) {
        self.door.follow(cx, state);
        if self.links.announce_view(cx, state) {
            self.tails.announce_end_again(cx);
        }
        self.leasing.follow(cx, state, &mut self.answers);
        self.receipts.end_turn(cx);
        self.reading.serve(cx, state, &mut self.answers);
        self.answers.send(cx, &self.links);
        self.reading.start_queries(cx, state, &self.answers);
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
        let deadlines = [
            self.door.deadline(),
            self.leasing.deadline(),
            self.receipts.deadline(cx),
            self.tails.deadline(cx),
            self.reading.deadline(cx, &self.answers),
            self.writing.is_due(cx).then(|| cx.now()),
        ];
        deadlines.into_iter().flatten().min()
    }
}
