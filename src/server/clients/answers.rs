//! Holds the processor's answers until their clients' links have room.

use std::collections::{BTreeMap, VecDeque};

use super::links::Links;
use crate::server::Context;
use crate::service::{Answer, ClientId, KeyedOutcome, Response};

/// Answers are sent in messages of about this many bytes.
const MESSAGE: usize = 64 << 10;

/// Beyond this many bytes waiting in all, the client with the most loses its link, and asks again.
const MOST_WAITING: usize = 16 << 20;

/// With this many bytes waiting for a client, its reads wait too.
const BACKED_UP: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Answers(BTreeMap<ClientId, Queue>);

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
        Answer::Read { found, .. } => 64 + found.size(),
        Answer::Written { .. } => 48,
        _ => 512,
    }
}

impl Answers {
    pub fn queue(&mut self, client: ClientId, answer: Answer) {
        let queue = self.0.entry(client).or_default();
        queue.size += size(&answer);
        queue.answers.push_back(answer);
    }

    pub(super) fn is_backed_up(&self, client: ClientId) -> bool {
        self.0.get(&client).is_some_and(|queue| queue.size >= BACKED_UP)
    }

    pub(super) fn send(&mut self, cx: &mut Context, links: &Links) {
        self.0.retain(|&client, queue| {
            let Some(link) = links.link_of(client) else { return false };
            while let Some(answers) = queue.take(cx.room(link)) {
                cx.respond(link, &Response::Answers(answers));
            }
            !queue.answers.is_empty()
        });
        while self.0.values().map(|queue| queue.size).sum::<usize>() > MOST_WAITING
            && let Some((&client, _)) = self.0.iter().max_by_key(|(_, queue)| queue.size)
        {
            self.0.remove(&client);
            links.link_of(client).into_iter().for_each(|link| cx.close(link));
        }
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
