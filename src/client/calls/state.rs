//! Sends each call until it is answered or its caller gives up.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::Duration;

use futures_channel::oneshot::Sender;

use super::Subject;
use crate::client::transport::{Completion, HasRoom, Outgoing, Task};
use crate::client::{Conversation, Routes, Stall};
use crate::protocol::{Index, NodeId};
use crate::service::access::Forbidden;
use crate::service::{Answer, Busy, Request, Response};

pub struct Call {
    pub to: Role,
    pub subject: Subject,
    /// The `attempt` of a `Propose` is filled in each time that it is sent.
    pub request: Request,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Sequencer,
    /// Once it has applied all that was answered before it took the role.
    Processor,
}

pub type Outcome = Result<Response, Forbidden>;

/// The number tells apart the calls of one subject.
pub type CallId = (Subject, u64);

/// Each belongs to a future that waits for it, which bounds their number.
struct Open {
    call: Call,
    waiter: Sender<Outcome>,
    send_at: Duration,
    /// It doubles, so that a slow cluster is not sent a large message again and again.
    pause: Duration,
}

/// The calls to one role, by when they are next sent.
#[derive(Default)]
struct Queue {
    due: BTreeSet<(Duration, u64, Subject)>,
    /// The link is down or full, and its next event ends the wait.
    is_blocked: bool,
}

pub struct Calls {
    routes: Routes,
    /// The cluster's T.
    timeout: Duration,
    open: BTreeMap<CallId, Open>,
    queues: [Queue; 2],
    completions: Vec<Completion<Outcome>>,
    /// Numbers calls, tags and attempts.
    counter: u64,
    refused: Option<Busy>,
    /// The latest commit that a read or a write of a key has shown, and when.
    pub commit: Option<(Index, Duration)>,
}

impl Calls {
    pub fn new(routes: Routes, timeout: Duration) -> Self {
        let (open, queues, completions) = Default::default();
        Self { routes, timeout, open, queues, completions, counter: 0, refused: None, commit: None }
    }

    pub fn new_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub fn begin(&mut self, call: Call, waiter: Sender<Outcome>) -> CallId {
        let (subject, number, send_at) = (call.subject, self.new_number(), Duration::ZERO);
        self.queues[call.to as usize].due.insert((send_at, number, subject));
        self.open.insert((subject, number), Open { call, waiter, send_at, pause: self.timeout });
        (subject, number)
    }

    pub fn end(&mut self, id @ (subject, number): CallId) -> Option<Sender<Outcome>> {
        let Open { call, waiter, send_at, .. } = self.open.remove(&id)?;
        self.queues[call.to as usize].due.remove(&(send_at, number, subject));
        Some(waiter)
    }

    /// The likeliest reason that an answer is late.
    pub fn stall(&self) -> Stall {
        self.routes.stall(self.refused)
    }

    fn send_all_again(&mut self) {
        self.queues.iter_mut().for_each(|queue| queue.due.clear());
        for (&(subject, number), open) in &mut self.open {
            (open.send_at, open.pause) = (Duration::ZERO, self.timeout);
            self.queues[open.call.to as usize].due.insert((open.send_at, number, subject));
        }
    }

    fn complete(&mut self, response: Response) {
        let Some(subject) = Subject::of(&response) else { return };
        while let Some((&id, _)) = self.open.range((subject, 0)..=(subject, u64::MAX)).next() {
            let waiter = self.end(id).expect("it is open");
            self.completions.push((waiter, Ok(response.clone())));
        }
    }

    /// Ends the calls that a node has said this client may not make.
    fn end_forbidden(&mut self) {
        let Some(why) = self.routes.take_forbidden() else { return };
        let is_hit = |open: &Open| match why {
            Forbidden::Lacks(lacked) => open.call.request.need() == Some(lacked),
            Forbidden::OtherTopics => false,
            Forbidden::Revoked => true,
        };
        let hit: Vec<_> = self.open.iter().filter(|it| is_hit(it.1)).map(|it| *it.0).collect();
        for id in hit {
            let waiter = self.end(id).expect("it is open");
            self.completions.push((waiter, Err(why)));
        }
    }

    fn next_to(&mut self, role: Role, now: Duration, has_room: HasRoom) -> Option<Outgoing> {
        let node = match role {
            Role::Sequencer => self.routes.linked_sequencer(),
            Role::Processor => self.routes.current_processor(),
        };
        let (node, queue) = (node.filter(|&it| has_room(it)), &mut self.queues[role as usize]);
        queue.is_blocked = node.is_none();
        let (node, &(_, number, subject)) = (node?, queue.due.first().filter(|it| it.0 <= now)?);
        let open = self.open.get_mut(&(subject, number)).expect("what is queued is open");
        (open.send_at, open.pause) = (now + open.pause, open.pause * 2);
        queue.due.pop_first();
        queue.due.insert((open.send_at, number, subject));
        let mut request = open.call.request.clone();
        if let Request::Propose { attempt, .. } = &mut request {
            *attempt = self.new_number();
        }
        Some((node, request))
    }
}

impl Conversation for Calls {
    fn routes(&mut self) -> &mut Routes {
        &mut self.routes
    }

    fn on_link_reset(&mut self, node: NodeId) {
        self.on_view(self.routes.has_role(node));
    }

    fn on_view(&mut self, has_moved: bool) {
        if has_moved {
            self.send_all_again();
        }
    }

    fn on_response(&mut self, now: Duration, _: NodeId, response: Response) {
        match response {
            Response::Answers(answers) => {
                for answer in answers {
                    self.refused.take_if(|_| matches!(answer, Answer::Once(..)));
                    if let Answer::Read { index, .. } | Answer::Written { index, .. } = answer {
                        (self.commit, self.refused) = (self.commit.max(Some((index, now))), None);
                    }
                    self.complete(Response::Answers(vec![answer]));
                }
            }
            Response::Refused { why, .. } => self.refused = Some(why),
            Response::Denied(_) => self.end_forbidden(),
            response => self.complete(response),
        }
    }

    fn next_request(&mut self, now: Duration, has_room: HasRoom) -> Option<Outgoing> {
        [Role::Sequencer, Role::Processor]
            .into_iter()
            .find_map(|it| self.next_to(it, now, has_room))
    }

    fn deadline(&self) -> Option<Duration> {
        self.queues
            .iter()
            .filter(|it| !it.is_blocked)
            .filter_map(|it| Some(it.due.first()?.0))
            .min()
    }
}

impl Task for Calls {
    type Outcome = Outcome;

    fn conversation(&mut self) -> &mut dyn Conversation {
        self
    }

    fn take_completions(&mut self) -> Vec<Completion<Outcome>> {
        self.end_forbidden();
        mem::take(&mut self.completions)
    }
}
