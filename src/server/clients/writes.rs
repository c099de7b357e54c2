//! The sequencer's part in keys: it logs each write. One that it cannot log, its sender repeats.

use crate::protocol::Refusal;
use crate::server::Context;
use crate::server::admission::{Barred, EntryClass};
use crate::server::state::State;
use crate::service::access::GrantId;
use crate::service::kv::KeyWrite;
use crate::service::{Busy, ClientId, Command, Operation, Response};
use crate::wire::LinkId;

const NOT_UPGRADED: &str = "the first key can be written once every member has been heard to run \
                            release 0.2.0 or later; start or upgrade the others, or remove them";

pub(super) fn propose(
    cx: &mut Context,
    state: &State,
    link: LinkId,
    (client, grant): (ClientId, Option<GrantId>),
    write: Box<KeyWrite>,
) {
    if let Err(why) = write.check() {
        return cx.deny(link, why.to_string());
    }
    let is_readable =
        state.coordination().keys().is_in_use() || state.coordination().access().is_in_use();
    if cx.is_sequencer() && !is_readable && !state.divergence().are_all_upgraded(cx) {
        return cx.deny(link, NOT_UPGRADED);
    }
    let command = Command { client, operation: Operation::Write(write), payload: &[] };
    let why = match cx.propose(EntryClass::Key, Command::sent_by(command.encode(), grant)) {
        Ok(()) => return,
        Err(Barred::Busy(why)) => why,
        Err(Barred::ByCore(Refusal::Overloaded)) => Busy::Overloaded,
        Err(_) => Busy::NotSequencer,
    };
    cx.respond(link, &Response::Refused { attempt: 0, why });
}
