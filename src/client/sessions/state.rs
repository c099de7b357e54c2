//! The sessions of one connection: each message commits once and in order, through any failover.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use ahash::AHashMap;
use bytes::{Bytes, BytesMut};
use indexmap::IndexMap;

use super::attempts::Attempts;
use super::outbox::Slot;
use super::{Ended, Event, Handle, NotTaken, Opened, Reply};
use crate::client::transport::{HasRoom, Outgoing};
use crate::client::{Conversation, Routes, Stall};
use crate::protocol::NodeId;
use crate::service::{
    Answer, ClientId, Command, MAX_IN_FLIGHT, MAX_MESSAGE, MAX_SESSION_NAME, Operation, Request,
    Response, SessionId, SessionRefusal, Which,
};

/// `Touch` gets no answer, so several go out within one expiry in case some are lost.
const TOUCHES_PER_EXPIRY: u32 = 8;
/// A full table of sessions drops those unused for longest, whatever their expiry.
const LONGEST_IDLE: Duration = Duration::from_secs(600);
const SHORTEST_IDLE: Duration = Duration::from_millis(10);
const NOTICES_PER_BATCH: usize = 1024;

/// The pure retry logic. Its hash maps are never iterated, so it is deterministic.
#[derive(Debug)]
pub struct SessionState {
    client: ClientId,
    routes: Routes,
    attempts: Attempts,
    sessions: IndexMap<Handle, Session, ahash::RandomState>,
    handles: AHashMap<SessionId, Handle>,
    handles_made: u64,
    idle_checks: BTreeSet<(Duration, Handle)>,
    /// Each session's `Touch` or `Close` that is still to be sent. They are never retried.
    notices: BTreeMap<SessionId, Notice>,
    events: VecDeque<Event>,
    /// Short commands share an allocation, of which this is the rest.
    room: BytesMut,
}

#[derive(Debug)]
struct Session {
    /// None until it is open; till then `unanswered` holds its `Open`.
    id: Option<SessionId>,
    origin: Origin,
    answered: u64,
    unanswered: VecDeque<Slot>,
    idle_limit: Duration,
    idle_check: Duration,
    used: bool,
    /// Its user has left, and it goes once all is answered.
    left: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Notice {
    Touch,
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    New,
    Named,
    Existing,
}

impl SessionState {
    /// `client` must be fresh and random, and `timeout` is the cluster's T.
    pub fn new(client: ClientId, routes: Routes, timeout: Duration) -> Self {
        Self {
            client,
            routes,
            attempts: Attempts::new(timeout),
            sessions: IndexMap::default(),
            handles: AHashMap::new(),
            handles_made: 0,
            idle_checks: BTreeSet::new(),
            notices: BTreeMap::new(),
            events: VecDeque::new(),
            room: BytesMut::new(),
        }
    }

    /// Asks for a session that outlives this connection by `expiry`. An event tells the outcome.
    pub fn open(&mut self, which: Which, expiry: Duration) -> Result<Handle, NotTaken> {
        if !self.attempts.has_room() {
            return Err(NotTaken::Full);
        }
        self.handles_made += 1;
        let handle = Handle(self.handles_made);
        let origin = match which {
            Which::Named(name) if name.len() > MAX_SESSION_NAME => {
                let ended = Ended { why: SessionRefusal::NameTooLong, in_doubt: 1..1 };
                self.events.push_back(Event::Ended(handle, ended));
                return Ok(handle);
            }
            Which::New => Origin::New,
            Which::Named(_) => Origin::Named,
            Which::Existing(_) => Origin::Existing,
        };
        let command = self.encode(Operation::Open { tag: handle.0, which, expiry });
        let session = Session {
            id: None,
            origin,
            answered: 0,
            unanswered: [self.attempts.push(command)].into(),
            idle_limit: (expiry / TOUCHES_PER_EXPIRY).clamp(SHORTEST_IDLE, LONGEST_IDLE),
            idle_check: Duration::ZERO,
            used: false,
            left: false,
        };
        self.sessions.insert(handle, session);
        Ok(handle)
    }

    /// Takes the session's next message, and gives its number.
    pub fn submit(&mut self, handle: Handle, payload: &[u8]) -> Result<u64, NotTaken> {
        if payload.len() > MAX_MESSAGE {
            return Err(NotTaken::TooLarge(payload.len()));
        }
        let session = self.sessions.get_mut(&handle).ok_or(NotTaken::NotOpen)?;
        let id = session.id.filter(|_| !session.left).ok_or(NotTaken::NotOpen)?;
        let (answered, waiting) = (session.answered, session.unanswered.len() as u64);
        if waiting >= MAX_IN_FLIGHT || !self.attempts.has_room() {
            return Err(NotTaken::Full);
        }
        let number = answered + waiting + 1;
        let operation = Operation::Submit { session: id, number, answered };
        let command = Command { client: self.client, operation, payload }.encode_in(&mut self.room);
        session.unanswered.push_back(self.attempts.push(command));
        session.used = true;
        Ok(number)
    }

    /// Lets go of a session. What it has taken is still sent and answered.
    ///
    /// The cluster is told only if nobody could want to resume the session by its number: it has
    /// nothing in doubt, and was not itself resumed so.
    pub fn close(&mut self, now: Duration, handle: Handle) {
        let Some(session) = self.sessions.get_mut(&handle) else { return };
        session.left = true;
        let (id, origin) = (session.id, session.origin);
        if id.is_none() || session.unanswered.is_empty() {
            self.remove(now, handle);
            if let Some(id) = id.filter(|_| origin != Origin::Existing) {
                self.notices.insert(id, Notice::Close);
            }
        }
    }

    /// Whether the session may yet cause an event, besides those waiting to be taken.
    pub fn holds(&self, handle: Handle) -> bool {
        self.sessions.contains_key(&handle)
    }

    /// Take all of these before submitting more, and they are bounded too.
    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// The likeliest reason that an answer is late.
    pub fn stall(&self) -> Stall {
        self.routes.stall(self.attempts.refused())
    }

    fn encode(&self, operation: Operation) -> Bytes {
        Command { client: self.client, operation, payload: &[] }.encode()
    }

    fn on_answer(&mut self, now: Duration, node: NodeId, answer: Answer) {
        match answer {
            Answer::Committed { session, number, index, reply } => {
                self.on_commit(now, node, session, number, Some(Reply { index, bytes: reply }));
            }
            Answer::Refused { session, number, why: SessionRefusal::ReplyForgotten } => {
                self.on_commit(now, node, session, number, None);
            }
            Answer::Refused { session, number, why } => {
                let Some(&handle) = self.handles.get(&session) else { return };
                match why {
                    _ if number <= self.sessions[&handle].answered => {}
                    SessionRefusal::OutOfOrder => self.on_gap(node),
                    _ => self.end(now, handle, why),
                }
            }
            Answer::Opened { tag, session: id, committed, digest } => {
                self.on_opened(now, Handle(tag), Opened { id, committed, digest });
            }
            Answer::Lease(_)
            | Answer::Once(..)
            | Answer::Marked { .. }
            | Answer::Read { .. }
            | Answer::Written { .. } => {}
            Answer::NotOpened { tag, why } => {
                if self.sessions.get(&Handle(tag)).is_some_and(|session| session.id.is_none()) {
                    self.end(now, Handle(tag), why);
                }
            }
        }
    }

    fn on_opened(&mut self, now: Duration, handle: Handle, opened: Opened) {
        let holder = self.handles.get(&opened.id).map(|holder| &self.sessions[holder]);
        let holder_has_left = holder.map(|holder| holder.left);
        let Some(session) = self.sessions.get_mut(&handle) else { return };
        match (session.id, holder_has_left) {
            // A retry opened a second session, which nobody knows of.
            (Some(_), None) if session.origin == Origin::New => {
                self.notices.insert(opened.id, Notice::Close);
            }
            // The earlier holder's answers were lost. The retry that fetches them opens it again.
            (Some(_), _) | (None, Some(true)) => {}
            // The cluster could not tell two holders on one connection apart.
            (None, Some(false)) => self.end(now, handle, SessionRefusal::TakenOver),
            (None, None) => {
                (session.id, session.answered) = (Some(opened.id), opened.committed);
                session.unanswered.drain(..).for_each(|slot| self.attempts.settle(now, slot));
                session.idle_check = now + session.idle_limit;
                self.idle_checks.insert((session.idle_check, handle));
                self.handles.insert(opened.id, handle);
                self.events.push_back(Event::Opened(handle, opened));
            }
        }
    }

    fn on_commit(
        &mut self,
        now: Duration,
        node: NodeId,
        id: SessionId,
        number: u64,
        reply: Option<Reply>,
    ) {
        let Some(&handle) = self.handles.get(&id) else { return };
        let session = self.sessions.get_mut(&handle).expect("a handle has its session");
        if number > session.answered + 1 {
            return self.on_gap(node);
        }
        let Some(slot) = session.unanswered.pop_front_if(|_| number > session.answered) else {
            return;
        };
        session.answered = number;
        self.attempts.settle(now, slot);
        self.events.push_back(Event::Committed { session: handle, number, reply });
        if session.left && session.unanswered.is_empty() {
            self.remove(now, handle);
        }
    }

    /// A deposed processor's gaps are those of an attempt long replaced.
    fn on_gap(&mut self, node: NodeId) {
        if self.routes.route().is_some_and(|route| route.processor == node) {
            self.attempts.on_gap();
        }
    }

    fn end(&mut self, now: Duration, handle: Handle, why: SessionRefusal) {
        let session = &self.sessions[&handle];
        let waiting = session.id.map_or(0, |_| session.unanswered.len() as u64);
        let in_doubt = session.answered + 1..session.answered + 1 + waiting;
        self.remove(now, handle);
        self.events.push_back(Event::Ended(handle, Ended { why, in_doubt }));
    }

    pub(super) fn remove(&mut self, now: Duration, handle: Handle) {
        let Some(session) = self.sessions.swap_remove(&handle) else { return };
        session.unanswered.into_iter().for_each(|slot| self.attempts.settle(now, slot));
        self.idle_checks.remove(&(session.idle_check, handle));
        if let Some(id) = session.id {
            self.handles.remove(&id);
        }
    }

    /// A `Close` goes first, since an `Open` of its session may follow. A `Touch` goes after the
    /// oldest command, or it could take the only room that a busy sequencer has, at every retry.
    fn next_batch(&mut self, now: Duration) -> Vec<Bytes> {
        let (mut commands, mut touches) = (Vec::new(), Vec::new());
        for _ in 0..NOTICES_PER_BATCH {
            match self.notices.pop_first() {
                Some((session, Notice::Close)) => {
                    commands.push(self.encode(Operation::Close { session }))
                }
                Some((session, Notice::Touch)) => {
                    touches.push(self.encode(Operation::Touch { session }))
                }
                None => break,
            }
        }
        let closes = commands.len();
        self.attempts.fill(now, &mut commands);
        let after_oldest = commands.len().min(closes + 1);
        commands.splice(after_oldest..after_oldest, touches);
        commands
    }

    fn touch_idle_sessions(&mut self, now: Duration) {
        while let Some(&(_, handle)) = self.idle_checks.first().filter(|&&(at, _)| at <= now) {
            self.idle_checks.pop_first();
            let session = self.sessions.get_mut(&handle).expect("a check has its session");
            session.idle_check = now + session.idle_limit;
            self.idle_checks.insert((session.idle_check, handle));
            let was_used = std::mem::take(&mut session.used);
            if let Some(id) = session.id.filter(|_| !was_used) {
                self.notices.insert(id, Notice::Touch);
            }
        }
    }
}

impl Conversation for SessionState {
    fn routes(&mut self) -> &mut Routes {
        &mut self.routes
    }

    fn on_link_reset(&mut self, node: NodeId) {
        if self.routes.route().is_some_and(|route| node == route.processor) {
            self.attempts.on_replies_lost();
        }
        self.on_view(self.routes.has_role(node));
    }

    fn on_view(&mut self, has_moved: bool) {
        if has_moved {
            self.attempts.start_afresh();
        }
    }

    fn on_response(&mut self, now: Duration, node: NodeId, response: Response) {
        match response {
            Response::Answers(answers) => {
                answers.into_iter().for_each(|answer| self.on_answer(now, node, answer));
            }
            Response::Refused { attempt, why } => self.attempts.on_refusal(now, attempt, why),
            _ => {}
        }
    }

    fn next_request(&mut self, now: Duration, has_room: HasRoom) -> Option<Outgoing> {
        self.touch_idle_sessions(now);
        let may_send = self.attempts.advance_to(now);
        let route = self.routes.route().filter(|_| may_send)?;
        // With no link to the processor the answers would be lost, and all would be sent twice.
        self.routes.view(route.processor)?;
        self.routes.view(route.sequencer).filter(|_| has_room(route.sequencer))?;
        let commands = self.next_batch(now);
        let attempt = self.attempts.number();
        (!commands.is_empty()).then_some((route.sequencer, Request::Propose { attempt, commands }))
    }

    fn deadline(&self) -> Option<Duration> {
        let idle_check = self.idle_checks.first().map(|&(at, _)| at);
        self.attempts.deadline().into_iter().chain(idle_check).min()
    }
}
