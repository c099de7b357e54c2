//! Holds each read until the core finds it fresh, and then answers it: from the keys at once, or
//! by a job for the application.

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::time::Duration;

use super::Answers;
use crate::protocol::Index;
use crate::server::Context;
use crate::server::state::State;
use crate::service::{Answer, Busy, ClientId, Found, MAX_MESSAGE, Read, Response};
use crate::wire::LinkId;

/// With this many reads or bytes held, more are refused, and their clients send them again.
const MOST_READS: usize = 16_384;
const MOST_BYTES: usize = 16 << 20;

/// With this many rounds open, new reads wait, and share the next.
const MOST_ROUNDS: usize = 8;

/// How many queries the application is given in one job.
const BATCH: usize = 256;

/// A follower that has gone leaves its request behind, so none is held for longer.
const LONGEST_HOLD: Duration = Duration::from_secs(5);

#[derive(Debug)]
struct Ask {
    link: LinkId,
    client: ClientId,
    tag: u64,
    read: Read,
}

#[derive(Debug, Default)]
pub(super) struct Reading {
    /// Every read that is held anywhere here, so that a repeat is dropped.
    held: BTreeSet<(LinkId, u64)>,
    bytes: usize,
    /// Those that have come since the latest round began.
    arrived: Vec<Ask>,
    /// Those of each of the core's open rounds.
    rounds: VecDeque<Vec<Ask>>,
    probe_at: Option<Duration>,
    /// Reads of keys that may be answered, once their clients have room.
    due: Vec<Ask>,
    /// Fresh queries, each with the entry that the application must have had.
    queries: VecDeque<(Index, Ask)>,
    running: Vec<(Index, Ask)>,
    /// The application's last job was for queries, so messages go next.
    has_had_turn: bool,
    /// Those that wait for a change, with when they stop waiting.
    followers: VecDeque<(Duration, Ask)>,
    /// The latest change that they were woken for.
    announced: Index,
}

impl Reading {
    pub(super) fn on_request(
        &mut self,
        cx: &mut Context,
        state: &State,
        (link, client): (LinkId, ClientId),
        tag: u64,
        read: Read,
    ) {
        if read.size() > MAX_MESSAGE {
            return cx.deny(link, "a query is at most 1 MiB");
        }
        if self.held.len() >= MOST_READS || self.bytes >= MOST_BYTES {
            return cx.respond(link, &Response::Refused { attempt: 0, why: Busy::Overloaded });
        }
        if !self.held.insert((link, tag)) {
            return;
        }
        self.bytes += read.size();
        let ask = Ask { link, client, tag, read };
        match ask.read {
            Read::Changes { after, .. } if after < state.coordination().keys().changed() => {
                self.due.push(ask);
            }
            Read::Changes { .. } => self.followers.push_back((cx.now() + LONGEST_HOLD, ask)),
            _ => self.arrived.push(ask),
        }
    }

    pub(super) fn end(&mut self, link: LinkId) {
        if self.held.range((link, 0)..=(link, u64::MAX)).next().is_none() {
            return;
        }
        let Self { held, bytes, .. } = self;
        let mut stays = |ask: &Ask| {
            if ask.link == link {
                held.remove(&(link, ask.tag));
                *bytes -= ask.read.size();
            }
            ask.link != link
        };
        let lists = self.rounds.iter_mut().chain([&mut self.arrived, &mut self.due]);
        lists.for_each(|list| list.retain(&mut stays));
        self.queries.retain(|(_, ask)| stays(ask));
        self.followers.retain(|(_, ask)| stays(ask));
    }

    /// Call it once all that the core has applied is in `state`, and before the application gets it.
    pub(super) fn advance(&mut self, cx: &mut Context, state: &mut State, answers: &Answers) {
        if self.held.is_empty() && self.rounds.is_empty() {
            return;
        }
        self.close_rounds(cx);
        if !self.arrived.is_empty() && self.rounds.len() < MOST_ROUNDS {
            self.rounds.push_back(mem::take(&mut self.arrived));
            cx.begin_read();
            self.probe_at = Some(cx.now() + cx.timeout() / 4);
            self.close_rounds(cx);
        }
        if self.probe_at.is_some_and(|at| at <= cx.now()) {
            cx.probe_again();
            self.probe_at = Some(cx.now() + cx.timeout() / 4);
        }
        // An application that always has messages waiting would otherwise never be free.
        if !mem::take(&mut self.has_had_turn) && !state.is_quick() {
            self.start_queries(cx, state, answers);
        }
    }

    fn close_rounds(&mut self, cx: &mut Context) {
        while let Some(fresh) = cx.take_fresh_read() {
            for ask in self.rounds.pop_front().expect("each round has its reads") {
                match ask.read {
                    Read::Query(_) => self.queries.push_back((fresh, ask)),
                    _ => self.due.push(ask),
                }
            }
        }
        self.probe_at = self.probe_at.filter(|_| !self.rounds.is_empty());
    }

    pub(super) fn serve(&mut self, cx: &Context, state: &State, answers: &mut Answers) {
        let keys = state.coordination().keys();
        let has_changed = mem::replace(&mut self.announced, keys.changed()) != keys.changed();
        if self.held.is_empty() {
            return;
        }
        let is_woken = |(until, _): &mut (Duration, Ask)| has_changed || *until <= cx.now();
        while let Some((_, ask)) = self.followers.pop_front_if(is_woken) {
            self.due.push(ask);
        }
        for ask in mem::take(&mut self.due) {
            if answers.is_backed_up(ask.client) {
                self.due.push(ask);
                continue;
            }
            let found = match &ask.read {
                Read::Get(key) => Found::Value(keys.get(key)),
                Read::List { prefix, after } => {
                    let (items, is_last) = keys.list(prefix, after.as_deref());
                    Found::Page { items, is_last, changed: keys.changed() }
                }
                Read::Changes { prefix, after } => Found::Changes(keys.changes(prefix, *after)),
                Read::Query(_) => unreachable!("queries have their own queue"),
            };
            self.answer(answers, &ask, cx.log().applied(), found);
        }
        if let Some(why) = state.query_obstacle() {
            for (_, ask) in mem::take(&mut self.queries) {
                self.answer(answers, &ask, cx.log().applied(), Found::Unfit(why.clone()));
            }
        }
    }

    pub(super) fn start_queries(&mut self, cx: &mut Context, state: &mut State, answers: &Answers) {
        let position = self.queries.front().and_then(|_| state.queryable_position(cx));
        let Some(position) = position else { return };
        let mut passed = Vec::new();
        while self.running.len() < BATCH
            && let Some(query) = self.queries.pop_front_if(|(fresh, _)| *fresh <= position)
        {
            let is_backed_up = answers.is_backed_up(query.1.client);
            if is_backed_up { passed.push(query) } else { self.running.push(query) }
        }
        self.put_back(passed);
        let text = |(_, ask): &(Index, Ask)| match &ask.read {
            Read::Query(text) => text.clone(),
            _ => unreachable!("only queries are queued"),
        };
        if !self.running.is_empty() {
            state.begin_queries(cx, self.running.iter().map(text).collect());
        }
    }

    /// `found` answers the first of the job's queries, as of the entry `index`.
    pub(super) fn on_queried(&mut self, answers: &mut Answers, index: Index, found: Vec<Found>) {
        let mut asked = mem::take(&mut self.running).into_iter();
        for (found, (_, ask)) in found.into_iter().zip(&mut asked) {
            self.answer(answers, &ask, index, found);
        }
        self.put_back(asked.collect());
        self.has_had_turn = true;
    }

    fn put_back(&mut self, queries: Vec<(Index, Ask)>) {
        queries.into_iter().rev().for_each(|query| self.queries.push_front(query));
    }

    fn answer(&mut self, answers: &mut Answers, ask: &Ask, index: Index, found: Found) {
        self.held.remove(&(ask.link, ask.tag));
        self.bytes -= ask.read.size();
        answers.queue(ask.client, Answer::Read { tag: ask.tag, index, found });
    }

    /// Sending the turn's answers may have made room for those that were held back.
    pub(super) fn deadline(&self, cx: &Context, answers: &Answers) -> Option<Duration> {
        let has_room = self.due.iter().any(|ask| !answers.is_backed_up(ask.client));
        let hold_ends = self.followers.front().map(|&(until, _)| until);
        [has_room.then(|| cx.now()), self.probe_at, hold_ends].into_iter().flatten().min()
    }
}
