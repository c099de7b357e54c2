//! Holds the processor's answers until their clients' links have room.

use std::collections::{BTreeMap, VecDeque};

use super::{Driver, World};
use crate::service::{Answer, ClientId, KeyedOutcome, Response};
use crate::wire::Peer;

/// Answers are sent in messages of about this many bytes.
const MESSAGE: usize = 64 << 10;

/// Beyond this many bytes waiting in all, the client with the most loses its link, and asks again.
const MOST_WAITING: usize = 16 << 20;

#[derive(Debug, Default)]
pub(super) struct Answers(BTreeMap<ClientId, Queue>);

#[derive(Debug, Default)]
struct Queue {
    answers: VecDeque<Answer>,
    size: usize,
}

/// No less than it takes in a message.
fn size(answer: &Answer) -> usize {
    match answer {
        Answer::Committed { reply, .. } => 48 + reply.len(),
        Answer::Once(_, KeyedOutcome::Committed { reply, .. }) => 96 + reply.len(),
        _ => 512,
    }
}

impl Answers {
    pub(super) fn queue(&mut self, client: ClientId, answer: Answer) {
        let queue = self.0.entry(client).or_default();
        queue.size += size(&answer);
        queue.answers.push_back(answer);
    }
}

impl Queue {
    /// The oldest answers, as many as make a message that fits `room`.
    fn take(&mut self, room: usize) -> Option<Vec<Answer>> {
        let mut taken = 0;
        let fits = |answer: &&Answer| {
            let fits = taken < MESSAGE && taken + size(answer) <= room;
            taken += if fits { size(answer) } else { 0 };
            fits
        };
        let count = self.answers.iter().take_while(fits).count();
        self.size -= taken;
        (count > 0).then(|| self.answers.drain(..count).collect())
    }
}

impl<W: World> Driver<W> {
    pub(super) fn send_answers(&mut self) {
        let mut waiting = std::mem::take(&mut self.answers.0);
        waiting.retain(|&client, queue| {
            let Some(link) = self.clients.link_of(client) else { return false };
            while let Some(answers) = queue.take(self.world.room(Peer::Client(link))) {
                self.respond(link, &Response::Answers(answers));
            }
            !queue.answers.is_empty()
        });
        while waiting.values().map(|queue| queue.size).sum::<usize>() > MOST_WAITING
            && let Some((&client, _)) = waiting.iter().max_by_key(|(_, queue)| queue.size)
        {
            waiting.remove(&client);
            if let Some(link) = self.clients.link_of(client) {
                self.world.close(Peer::Client(link));
            }
        }
        self.answers.0 = waiting;
    }
}
