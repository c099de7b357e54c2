//! Requests that are safe to repeat, each sent until it is answered or its caller gives up.

use std::collections::BTreeMap;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use bytes::Bytes;

use super::{Conversation, Routes, Stall};
use crate::protocol::NodeId;
use crate::service::leases::LeaseRequest;
use crate::service::{Answer, Busy, KeyedRequest, Request, Response};

pub(super) enum Question {
    /// With its encoded command.
    Once(KeyedRequest, Bytes),
    Mark(u64),
    Lease(LeaseRequest),
}

/// Each belongs to a thread that waits for it, which bounds their number.
struct Call {
    question: Question,
    waiter: SyncSender<Answer>,
    send_at: Duration,
    /// It doubles, so that a slow cluster is not sent a large message again and again.
    pause: Duration,
}

pub(super) struct Calls {
    routes: Routes,
    /// The cluster's T.
    timeout: Duration,
    open: BTreeMap<u64, Call>,
    /// Numbers both calls and attempts.
    counter: u64,
    refused: Option<Busy>,
    /// A link is down or full, and its next event ends the wait.
    is_blocked: bool,
}

impl Question {
    fn is_answered_by(&self, answer: &Answer) -> bool {
        match (self, answer) {
            (Self::Once(asked, _), Answer::Once(answered, _)) => asked == answered,
            (Self::Mark(asked), Answer::Marked { tag, .. }) => asked == tag,
            (Self::Lease(asked), Answer::Lease(answer)) => {
                (asked.instance, asked.number) == (answer.instance, answer.number)
            }
            _ => false,
        }
    }
}

impl Calls {
    pub(super) fn new(routes: Routes, timeout: Duration) -> Self {
        Self {
            routes,
            timeout,
            open: BTreeMap::new(),
            counter: 0,
            refused: None,
            is_blocked: false,
        }
    }

    /// `question` is given a number that this connection has never used.
    pub(super) fn begin(
        &mut self,
        question: impl FnOnce(u64) -> Question,
        waiter: SyncSender<Answer>,
    ) -> u64 {
        self.counter += 1;
        let question = question(self.counter);
        let call = Call { question, waiter, send_at: Duration::ZERO, pause: self.timeout };
        self.open.insert(self.counter, call);
        self.counter
    }

    pub(super) fn end(&mut self, call: u64) {
        self.open.remove(&call);
    }

    /// The likeliest reason that an answer is late.
    pub(super) fn stall(&self) -> Stall {
        self.routes.obstacle().or(self.refused.map(Stall::Busy)).unwrap_or(Stall::NoProgress)
    }

    fn send_all_again(&mut self) {
        for call in self.open.values_mut() {
            (call.send_at, call.pause) = (Duration::ZERO, self.timeout);
        }
    }
}

impl Conversation for Calls {
    fn routes(&self) -> &Routes {
        &self.routes
    }

    fn link_reset(&mut self, node: NodeId) {
        self.routes.forget(node);
        if self.routes.route().is_some_and(|it| node == it.sequencer || node == it.processor) {
            self.send_all_again();
        }
    }

    fn superseded(&mut self) {
        self.routes.is_superseded = true;
    }

    fn receive(&mut self, _: Duration, node: NodeId, response: Response) {
        match response {
            Response::View(view) => {
                let before = self.routes.route();
                self.routes.learn(node, view);
                if self.routes.route() != before {
                    self.send_all_again();
                }
            }
            Response::Answers(answers) => {
                for answer in answers {
                    self.refused.take_if(|_| matches!(answer, Answer::Once(..)));
                    let answered = |_: &u64, it: &mut Call| it.question.is_answered_by(&answer);
                    for (_, call) in self.open.extract_if(.., answered) {
                        // A caller that has just given up wants no answer.
                        let _ = call.waiter.try_send(answer.clone());
                    }
                }
            }
            Response::Refused { why, .. } => self.refused = Some(why),
            _ => {}
        }
    }

    fn next_request(
        &mut self,
        now: Duration,
        has_room: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Request)> {
        let sequencer = self.routes.route().map(|route| route.sequencer);
        let sequencer = sequencer.filter(|&it| self.routes.view(it).is_some() && has_room(it));
        self.is_blocked = sequencer.is_none();
        let sequencer = sequencer?;
        let call = self.open.values_mut().find(|call| call.send_at <= now)?;
        (call.send_at, call.pause) = (now + call.pause, call.pause * 2);
        self.counter += 1;
        let request = match &call.question {
            Question::Once(_, command) => {
                Request::Propose { attempt: self.counter, commands: vec![command.clone()] }
            }
            Question::Mark(tag) => Request::Mark(*tag),
            Question::Lease(request) => Request::Lease(request.clone()),
        };
        Some((sequencer, request))
    }

    fn deadline(&self) -> Option<Duration> {
        self.open.values().map(|call| call.send_at).min().filter(|_| !self.is_blocked)
    }
}
