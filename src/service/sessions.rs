//! Applies each client's messages once and in order, however often they are retried.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize, Serializer};

use super::access::Sender;
use super::spent_names::SpentNames;
use super::{
    Answer, ClientId, Digest, Failure, MAX_IN_FLIGHT, MAX_SESSION_NAME, SessionId, SessionRefusal,
    Which,
};
use crate::protocol::Index;

/// Beyond this many sessions, those unused for longest expire early.
pub const MAX_SESSIONS: usize = 65_536;

/// The bytes of replies kept for retries, over all sessions.
const REPLY_BUDGET: usize = 16 << 20;

/// What keeping a reply costs besides its bytes.
const REPLY_OVERHEAD: usize = 48;

const SWEEP_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Sessions {
    /// Every message looks here, and a tree or a sparse table would cost it cache misses. Whatever
    /// walks it must sort, since replicas must agree.
    #[serde(serialize_with = "in_order")]
    open: IndexMap<SessionId, Session, ahash::RandomState>,
    by_name: BTreeMap<String, SessionId>,
    pub(super) spent_names: SpentNames,
    reply_weight: usize,
    /// The log's own time: see [`super::Service`].
    now: Duration,
    next_sweep: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Session {
    /// Two clients numbering their messages alike would be taken for retries of each other.
    owner: ClientId,
    /// Who opened it, and alone may use it. An image has it in a section.
    #[serde(skip)]
    sender: Sender,
    /// What had committed when the owner last changed. A late copy of an `Open` can hand the
    /// session back to a client that knows nothing of those messages.
    inherited: u64,
    name: Option<String>,
    committed: u64,
    digest: Digest,
    /// The index and reply of each of the latest messages, ending with number `committed`.
    replies: VecDeque<(Index, Bytes)>,
    used: Duration,
    expiry: Duration,
}

fn in_order<S: Serializer, H>(
    open: &IndexMap<SessionId, Session, H>,
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_map(open.iter().sorted_by_key(|&(id, _)| id))
}

/// One message, as its command names it.
pub(super) struct Submission<'a> {
    pub(super) client: ClientId,
    pub(super) sender: &'a Sender,
    pub(super) session: SessionId,
    pub(super) number: u64,
    pub(super) answered: u64,
    pub(super) payload: &'a [u8],
}

/// Each client has names of its own. A named client's are longer than any that `default` can give.
fn scoped<'a>(sender: &Sender, name: &'a str) -> Cow<'a, str> {
    let padded = |client| format!("{client:/<MAX_SESSION_NAME$}/{name}").into();
    sender.as_deref().map_or(name.into(), padded)
}

impl Session {
    fn is_held_by(&self, &Submission { client, sender, answered, .. }: &Submission) -> bool {
        self.owner == client && self.sender == *sender && answered >= self.inherited
    }

    /// Keeps only the latest `count` replies, and gives the weight freed.
    fn keep_replies(&mut self, count: u64) -> usize {
        let mut freed = 0;
        while self.replies.len() as u64 > count {
            freed += self.replies.pop_front().map_or(0, |(_, reply)| REPLY_OVERHEAD + reply.len());
        }
        freed
    }
}

impl Sessions {
    pub(super) fn count(&self) -> usize {
        self.open.len()
    }

    /// Of the sessions that named clients have.
    pub(super) fn senders(&self) -> Vec<(SessionId, Sender)> {
        let named = self.open.iter().filter(|(_, session)| session.sender.is_some());
        named.map(|(&id, session)| (id, session.sender.clone())).sorted_by_key(|it| it.0).collect()
    }

    pub(super) fn restore_senders(&mut self, senders: Vec<(SessionId, Sender)>) {
        for (id, sender) in senders {
            self.open.entry(id).and_modify(|session| session.sender = sender);
        }
    }

    pub(super) fn advance_to(&mut self, now: Duration) {
        self.now = now;
        if now >= self.next_sweep {
            self.next_sweep = now + SWEEP_EVERY;
            self.spent_names.advance_to(now);
            let idle = self.open.iter().filter(|(_, session)| now - session.used > session.expiry);
            idle.map(|(&id, _)| id).sorted().for_each(|id| self.expire(id));
        }
    }

    pub(super) fn open(
        &mut self,
        index: Index,
        (client, sender): (ClientId, &Sender),
        tag: u64,
        which: Which,
        expiry: Duration,
    ) -> Answer {
        let found = match which {
            Which::New => Ok(self.create(index, (client, sender), None)),
            Which::Existing(id) => Ok(id),
            Which::Named(name) if name.len() > MAX_SESSION_NAME => Err(SessionRefusal::NameTooLong),
            Which::Named(name) => {
                let name = &*scoped(sender, name);
                match self.by_name.get(name) {
                    Some(&id) => Ok(id),
                    None if self.spent_names.contains(name) => Err(SessionRefusal::Expired),
                    None => Ok(self.create(index, (client, sender), Some(name))),
                }
            }
        };
        let opened = found.and_then(|id| {
            let session = self.open.get_mut(&id).ok_or(SessionRefusal::Expired)?;
            if session.sender != *sender {
                return Err(SessionRefusal::TakenOver);
            }
            if session.owner != client {
                session.inherited = session.committed;
            }
            (session.owner, session.used, session.expiry) = (client, self.now, expiry);
            let Session { committed, digest, .. } = *session;
            Ok(Answer::Opened { tag, session: id, committed, digest })
        });
        opened.unwrap_or_else(|why| Answer::NotOpened { tag, why })
    }

    fn create(
        &mut self,
        index: Index,
        (owner, sender): (ClientId, &Sender),
        name: Option<&str>,
    ) -> SessionId {
        if self.open.len() >= MAX_SESSIONS {
            // Many at once, so that the sort is paid for seldom.
            self.least_recently_used().take(MAX_SESSIONS / 16).for_each(|id| self.expire(id));
        }
        let id = SessionId(index);
        self.by_name.extend(name.map(|name| (name.to_owned(), id)));
        let session = Session {
            owner,
            sender: sender.clone(),
            inherited: 0,
            name: name.map(str::to_owned),
            committed: 0,
            digest: Digest::default(),
            replies: VecDeque::new(),
            used: self.now,
            expiry: Duration::ZERO,
        };
        self.open.insert(id, session);
        id
    }

    /// Whether [`Self::submit`] will surely call `apply` at the log's time `now`, if only other
    /// submissions come first, and `earlier` of the session's own were applied among those.
    pub(super) fn will_apply(&self, now: Duration, submission: &Submission, earlier: u64) -> bool {
        let is_next = |it: &Session| {
            it.is_held_by(submission) && submission.number == it.committed + earlier + 1
        };
        now < self.next_sweep && self.open.get(&submission.session).is_some_and(is_next)
    }

    /// Calls `apply` only if this is the session's next message.
    pub(super) fn submit(
        &mut self,
        index: Index,
        submission: &Submission,
        apply: impl FnOnce() -> Result<Bytes, Failure>,
    ) -> Result<Answer, Failure> {
        let Submission { session: id, number, answered, payload, .. } = *submission;
        let refused = |why| Ok(Answer::Refused { session: id, number, why });
        let committed = |index, reply| Ok(Answer::Committed { session: id, number, index, reply });
        let Some(session) = self.open.get_mut(&id) else { return refused(SessionRefusal::Expired) };
        if !session.is_held_by(submission) {
            return refused(SessionRefusal::TakenOver);
        }
        session.used = self.now;
        if let Some(age) = session.committed.checked_sub(number) {
            return match session.replies.iter().nth_back(age as usize) {
                Some((index, reply)) => committed(*index, reply.clone()),
                None => refused(SessionRefusal::ReplyForgotten),
            };
        }
        if number != session.committed + 1 {
            return refused(SessionRefusal::OutOfOrder);
        }
        let reply = apply()?;
        let unanswered = session.committed.saturating_sub(answered);
        self.reply_weight -= session.keep_replies(unanswered.min(MAX_IN_FLIGHT - 1));
        self.reply_weight += REPLY_OVERHEAD + reply.len();
        session.replies.push_back((index, reply.clone()));
        session.committed = number;
        session.digest = session.digest.with(payload);
        if self.reply_weight > REPLY_BUDGET {
            self.shed_replies();
        }
        committed(index, reply)
    }

    pub(super) fn touch(&mut self, sender: &Sender, id: SessionId) {
        if let Some(session) = self.open.get_mut(&id).filter(|it| it.sender == *sender) {
            session.used = self.now;
        }
    }

    pub(super) fn close(&mut self, (client, sender): (ClientId, &Sender), id: SessionId) {
        match self.open.get(&id).filter(|it| it.owner == client && it.sender == *sender) {
            Some(Session { name: Some(_), .. }) => self.forget_replies(id),
            Some(_) => self.expire(id),
            None => {}
        }
    }

    /// A session that loses its replies still never applies a message twice.
    fn shed_replies(&mut self) {
        for id in self.least_recently_used() {
            if self.reply_weight > REPLY_BUDGET / 2 {
                self.forget_replies(id);
            }
        }
    }

    fn forget_replies(&mut self, id: SessionId) {
        if let Some(session) = self.open.get_mut(&id) {
            self.reply_weight -= session.keep_replies(0);
            session.replies.shrink_to_fit();
        }
    }

    fn expire(&mut self, id: SessionId) {
        self.forget_replies(id);
        if let Some(name) = self.open.swap_remove(&id).and_then(|session| session.name) {
            self.by_name.remove(&name);
            self.spent_names.insert(&name);
        }
    }

    fn least_recently_used(&self) -> impl Iterator<Item = SessionId> + use<> {
        self.open.iter().map(|(&id, session)| (session.used, id)).sorted().map(|(_, id)| id)
    }
}
