//! The sequencer's part in keys: it logs each write. One that it drops, its sender repeats.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::protocol::Refusal;
use crate::server::Context;
use crate::server::admission::{Barred, EntryClass};
use crate::server::state::State;
use crate::service::access::GrantId;
use crate::service::kv::KeyWrite;
use crate::service::{Busy, ClientId, Command, Operation, Response};
use crate::wire::LinkId;

/// With this many bytes waiting, more writes are refused.
const MOST_WAITING: usize = 16 << 20;

const NOT_UPGRADED: &str =
    "the first write of a key needs every member to be up, and on release 0.2.0 or later";

/// The writes that wait for room in the log. A refusal would cost each a timeout.
#[derive(Debug, Default)]
pub(super) struct Writing {
    waiting: VecDeque<Bytes>,
    size: usize,
}

impl Writing {
    pub(super) fn on_request(
        &mut self,
        cx: &mut Context,
        state: &State,
        link: LinkId,
        (client, grant): (ClientId, Option<GrantId>),
        write: Box<KeyWrite>,
    ) {
        if let Err(why) = write.check() {
            return cx.deny(link, why.to_string());
        }
        let refusal = match obstacle(cx) {
            None | Some(Busy::Overloaded) => {
                (self.size >= MOST_WAITING).then_some(Busy::Overloaded)
            }
            lasting => lasting,
        };
        if let Some(why) = refusal {
            return cx.respond(link, &Response::Refused { attempt: 0, why });
        }
        // Once the log has an entry that 0.1.0 cannot read, a member that is down is no obstacle.
        let table = state.coordination();
        let is_readable = table.keys().is_in_use() || table.access().is_in_use();
        if !is_readable && !state.divergence().are_all_upgraded(cx) {
            return cx.deny(link, NOT_UPGRADED);
        }
        let command = Command { client, operation: Operation::Write(write), payload: &[] };
        let command = Command::sent_by(command.encode(), grant);
        self.size += command.len();
        self.waiting.push_back(command);
        self.propose(cx);
    }

    pub(super) fn propose(&mut self, cx: &mut Context) {
        while let Some(command) = self.waiting.pop_front_if(|_| obstacle(cx).is_none()) {
            self.size -= command.len();
            cx.propose_own(EntryClass::Key, command);
        }
        if !self.waiting.is_empty() && obstacle(cx) != Some(Busy::Overloaded) {
            *self = Self::default();
        }
    }

    /// Whether room has come since it last proposed.
    pub(super) fn is_due(&self, cx: &Context) -> bool {
        !self.waiting.is_empty() && obstacle(cx).is_none()
    }
}

fn obstacle(cx: &Context) -> Option<Busy> {
    cx.may_propose(EntryClass::Key).err().map(|barred| match barred {
        _ if !cx.is_sequencer() => Busy::NotSequencer,
        Barred::Busy(why) => why,
        Barred::ByCore(Refusal::Overloaded) => Busy::Overloaded,
        _ => Busy::NotSequencer,
    })
}
