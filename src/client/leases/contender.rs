//! Carries a holder's requests to whichever node is the sequencer.

use std::time::Duration;

use super::Holder;
use super::address::Publisher;
use crate::client::transport::{HasRoom, Outgoing};
use crate::client::{Conversation, Routes, Stall};
use crate::protocol::NodeId;
use crate::service::kv::BadKey;
use crate::service::{Answer, Request, Response};

/// Its `now` is the holder's clock.
#[derive(Debug)]
pub struct Contender {
    holder: Holder,
    publisher: Publisher,
    routes: Routes,
    /// The sequencer's link is down or full, and its next event ends the wait.
    is_blocked: bool,
}

impl Contender {
    pub fn new(routes: Routes, holder: Holder) -> Self {
        Self { holder, publisher: Publisher::default(), routes, is_blocked: false }
    }

    pub fn holder(&self) -> &Holder {
        &self.holder
    }

    /// The likeliest reason that an answer is late.
    pub fn stall(&self) -> Stall {
        self.routes.stall(None)
    }

    /// See [`super::Lease::publish`].
    pub fn publish(&mut self, lease: &str, address: &str) -> Result<(), BadKey> {
        self.publisher.set(lease, address)
    }

    pub fn holder_mut(&mut self) -> &mut Holder {
        &mut self.holder
    }
}

impl Conversation for Contender {
    fn routes(&mut self) -> &mut Routes {
        &mut self.routes
    }

    fn on_view(&mut self, has_moved: bool) {
        if has_moved {
            self.holder.hurry();
        }
    }

    fn on_response(&mut self, now: Duration, _: NodeId, response: Response) {
        let Response::Answers(answers) = response else { return };
        for answer in answers {
            match answer {
                Answer::Lease(answer) => self.holder.receive(now, answer),
                Answer::Written { id, .. } => self.publisher.on_written(id),
                _ => {}
            }
        }
    }

    fn next_request(&mut self, now: Duration, has_room: HasRoom) -> Option<Outgoing> {
        let sequencer = self.routes.linked_sequencer().filter(|&it| has_room(it));
        self.is_blocked = sequencer.is_none();
        let (sequencer, token) = (sequencer?, self.holder.grant(now).map(|grant| grant.token));
        let request = match self.holder.next_request(now) {
            Some(request) => Request::Lease(request),
            None => Request::Write(self.publisher.next_write(now, token)?.into()),
        };
        Some((sequencer, request))
    }

    fn deadline(&self) -> Option<Duration> {
        let due = [self.holder.next_request_at(), self.publisher.deadline()];
        due.into_iter().flatten().min().filter(|_| !self.is_blocked)
    }
}
