//! An actor that queries the application, and reads, writes and follows keys.

use std::sync::Arc;
use std::time::Duration;

use futures_channel::oneshot::{self, Receiver};

use crate::client::{Call, Calls, Conversation, Role, Subject, Task};
use crate::protocol::Index;
use crate::service::access::Forbidden;
use crate::service::kv::{Conditions, Fence, Item, KeyWrite, Rejection};
use crate::service::{Answer, ClientId, Found, Read, Request, Response};
use crate::simulation::{Actor, Birth, Cast, Failure, Reach, Scene};

const PREFIX: &str = "k";
const KEYS: [&str; 2] = ["k1", "k2"];

/// Besides its follower's.
const MOST_OPEN: usize = 3;

struct Asker {
    client: ClientId,
    calls: Calls,
    open: Vec<Open>,
    next_call: Duration,
    longest_pause: Duration,
    /// The version that it last saw, of any key.
    version: Index,
    /// None until it has listed the keys, or after it has missed changes.
    followed: Option<Index>,
    is_following: bool,
    /// It has asked since the calm.
    is_done: bool,
}

struct Open {
    request: Request,
    answer: Receiver<Result<Response, Forbidden>>,
    sent: i64,
    /// What had committed by then, and the greatest token that anyone had acted on.
    committed: Index,
    token: Index,
}

pub fn asker(number: u32, site: String) -> Cast {
    let make = move |Birth { client, routes, timeout, .. }| -> Box<dyn Actor> {
        Box::new(Asker {
            client,
            calls: Calls::new(routes, timeout),
            open: Vec::new(),
            next_call: Duration::ZERO,
            longest_pause: timeout / (1 << (client.0[0] % 4)),
            version: Index::ZERO,
            followed: None,
            is_following: false,
            is_done: false,
        })
    };
    Cast { name: format!("asker {number}"), cluster: 0, site, drift: 20, make: Arc::new(make) }
}

impl Asker {
    fn begin(&mut self, scene: &mut Scene, call: Call) {
        let ((waiter, answer), request) = (oneshot::channel(), call.request.clone());
        let (sent, committed) = (scene.oracle.keys().moment(), scene.oracle.applied());
        let token = scene.oracle.tenures().last().map_or(Index::ZERO, |it| it.token);
        self.calls.begin(call, waiter);
        self.open.push(Open { request, answer, sent, committed, token });
    }

    fn read(&mut self, scene: &mut Scene, read: Read) {
        let (to, tag) =
            (scene.dice.pick(&[Role::Processor, Role::Sequencer]), self.calls.new_number());
        if matches!(read, Read::Query(_)) {
            scene.oracle.expect_queries();
        }
        self.begin(scene, Call::read(to, tag, read));
    }

    fn write(&mut self, scene: &mut Scene) {
        let (dice, number) = (&mut *scene.dice, self.calls.new_number());
        let tokens = scene.oracle.tenures().iter().rev().take(2).map(|it| it.token);
        let token = dice.pick(&Vec::from_iter(tokens.chain([Index::MAX])));
        let conditions = Conditions {
            fence: dice.percent(25).then(|| Fence { lease: "grid".into(), token }),
            if_version: dice.percent(40).then_some(self.version),
        };
        let id = (u128::from(u64::from_be_bytes(self.client.0)) << 64 | u128::from(number))
            .to_be_bytes();
        let (key, value) = (dice.pick(&KEYS).into(), dice.percent(80).then(|| id.to_vec().into()));
        let write = KeyWrite { id, after: scene.oracle.applied(), key, value, conditions };
        scene.oracle.keys().sent(write.clone());
        let request = Request::Write(write.into());
        self.begin(scene, Call { to: Role::Sequencer, subject: Subject::Write(id), request });
    }

    fn on_answer(&mut self, scene: &mut Scene, open: Open, answer: Answer) -> Result<(), Failure> {
        let oracle = &mut *scene.oracle;
        let (read, index, found) = match (open.request, answer) {
            (Request::Read { read, .. }, Answer::Read { index, found, .. }) => (read, index, found),
            (Request::Write(write), Answer::Written { id, outcome, .. }) => {
                let token = write.conditions.fence.map(|fence| fence.token);
                let is_stale = token.is_some_and(|it| it < open.token || it == Index::MAX);
                if is_stale && outcome != Err(Rejection::NotHolder) {
                    return Err(Failure::new(
                        "one-holder",
                        "a write with a stale token is let through",
                    ));
                }
                oracle.tally(Reach::FencedWrite, (token.is_some() && outcome.is_ok()).into());
                self.version = outcome.ok().flatten().unwrap_or(self.version);
                return oracle.keys().answered(id, outcome);
            }
            _ => unreachable!("an answer has its call's subject"),
        };
        let mut saw = |key: &str, item: Option<&Item>| {
            self.version = item.map_or(Index::ZERO, |item| item.version);
            oracle.note(Reach::KeyRead);
            oracle.keys().read(key, open.sent, item);
        };
        match (read, found) {
            (Read::Changes { after, .. }, Found::Changes(page)) => {
                (self.followed, self.is_following) = (page.as_ref().map(|it| it.1), false);
                let Some((changes, through)) = page else { return Ok(()) };
                oracle.tally(Reach::ChangeFollowed, changes.len() as u64);
                return oracle.keys().followed(after, through, &changes);
            }
            (Read::Get(key), Found::Value(item)) => saw(&key, item.as_ref()),
            (Read::List { .. }, Found::Page { items, changed, .. }) => {
                KEYS.iter().for_each(|key| saw(key, items.iter().find(|it| it.key == *key)));
                (self.followed, self.is_following) = (Some(changed), false);
            }
            (_, Found::Reply(reply)) => oracle.queried(index, &reply)?,
            _ => return Ok(()),
        }
        if index < open.committed {
            let sentence =
                format!("a read is as of {index}, though {} had committed", open.committed);
            return Err(Failure::new("fresh-reads", sentence));
        }
        Ok(())
    }

    fn may_call(&self) -> bool {
        self.open.len() <= MOST_OPEN && !self.is_done
    }
}

impl Actor for Asker {
    fn conversation(&mut self) -> &mut dyn Conversation {
        &mut self.calls
    }

    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        self.calls.take_completions().into_iter().for_each(|(to, it)| drop(to.send(it)));
        for mut open in std::mem::take(&mut self.open) {
            match open.answer.try_recv() {
                Ok(Some(Ok(Response::Answers(mut it)))) => {
                    self.on_answer(scene, open, it.remove(0))?
                }
                _ => self.open.push(open),
            }
        }
        if !std::mem::replace(&mut self.is_following, true) {
            let prefix = PREFIX.into();
            match self.followed {
                Some(after) => self.read(scene, Read::Changes { prefix, after }),
                None => self.read(scene, Read::List { prefix, after: None }),
            }
        }
        if scene.is_calm && !std::mem::replace(&mut self.is_done, true) {
            self.read(scene, Read::Query("state".into()));
        } else if self.may_call() && self.next_call <= scene.now {
            let key = scene.dice.pick(&KEYS).into();
            match scene.dice.below(3) {
                0 => self.read(scene, Read::Query("state".into())),
                1 => self.read(scene, Read::Get(key)),
                _ => self.write(scene),
            }
            self.next_call = scene.now + scene.dice.up_to(self.longest_pause);
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Duration> {
        self.may_call().then_some(self.next_call)
    }

    /// The first write may wait for ever, for a member that has gone.
    fn is_content(&self, scene: &Scene) -> bool {
        let may_wait = |open: &Open| match open.request {
            Request::Write(_) => !scene.oracle.has_keys(),
            _ => matches!(open.request, Request::Read { read: Read::Changes { .. }, .. }),
        };
        self.is_done && self.open.iter().all(may_wait)
    }
}
