//! Who is on each link: takes their commands, and tells them who holds the roles.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::Answers;
use crate::protocol::{Index, NodeId, Refusal, Term};
use crate::server::Context;
use crate::server::admission::{Barred, EntryClass};
use crate::server::observe::logging;
use crate::server::state::State;
use crate::service::access::GrantId;
use crate::service::{
    Answer, Busy, ClientId, Command, KeyedOutcome, MAX_MESSAGE, MAX_SESSION_NAME, Operation,
    Response, SessionRefusal, View, Which,
};
use crate::wire::LinkId;

#[derive(Debug, Default)]
pub(super) struct Links {
    by_id: BTreeMap<LinkId, Link>,
    /// Each client's links, as they opened. The last gets its answers. But that may be a call which
    /// the client had given up and which came late, so the others are kept for when it ends.
    routes: BTreeMap<ClientId, Vec<LinkId>>,
    announced: Roles,
}

#[derive(Debug)]
struct Link {
    client: ClientId,
    grant: Option<GrantId>,
    refused_attempt: Option<u64>,
}

/// A [`View`] without its members, which is cheap enough to work out in every turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Roles {
    term: Term,
    roster: Index,
    sequencer: Option<NodeId>,
    processor: Option<NodeId>,
    current: bool,
}

impl Links {
    pub(super) fn client_on(&self, link: LinkId) -> Option<(ClientId, Option<GrantId>)> {
        self.by_id.get(&link).map(|link| (link.client, link.grant))
    }

    pub(super) fn link_of(&self, client: ClientId) -> Option<LinkId> {
        self.routes.get(&client)?.last().copied()
    }

    pub(super) fn on_opened(
        &mut self,
        cx: &mut Context,
        state: &State,
        (link, grant): (LinkId, Option<GrantId>),
        hello: &[u8],
    ) {
        let Ok(client) = hello.try_into().map(ClientId) else { return cx.close(link) };
        // A client chooses its id, and must not draw another's answers with it.
        let earlier = self.link_of(client).and_then(|link| self.client_on(link));
        if earlier.is_some_and(|(_, theirs)| theirs != grant) {
            return cx.close(link);
        }
        self.by_id.insert(link, Link { client, grant, refused_attempt: None });
        self.routes.entry(client).or_default().push(link);
        cx.respond(link, &Response::View(view(cx, state)));
    }

    pub(super) fn end(&mut self, link: LinkId) {
        if let Some(Link { client, .. }) = self.by_id.remove(&link)
            && let Some(links) = self.routes.get_mut(&client)
        {
            links.retain(|&it| it != link);
            if links.is_empty() {
                self.routes.remove(&client);
            }
        }
    }

    pub(super) fn on_propose(
        &mut self,
        cx: &mut Context,
        answers: &mut Answers,
        (link, attempt): (LinkId, u64),
        commands: impl Iterator<Item = Bytes>,
    ) {
        let sender = self.by_id.get_mut(&link).filter(|it| it.refused_attempt != Some(attempt));
        let Some(Link { client, grant, refused_attempt }) = sender else { return };
        for bytes in commands {
            let is_sound = |it: &Command| it.client == *client && it.payload.len() <= MAX_MESSAGE;
            let operation = match Command::decode_with_grant(&bytes) {
                Some((command, None)) if is_sound(&command) => Some(command.operation),
                _ => None,
            };
            let class = match &operation {
                // These need another right than `submit`, or are the node's own.
                None
                | Some(
                    Operation::Lease(_)
                    | Operation::Internal(_)
                    | Operation::Write(_)
                    | Operation::Mark { .. }
                    | Operation::SentBy(_),
                ) => {
                    let why = "a command is malformed, too long or in another client's name";
                    return cx.deny(link, why);
                }
                Some(Operation::Touch { .. } | Operation::Close { .. }) => EntryClass::Session,
                Some(Operation::Submit { .. } | Operation::Open { .. } | Operation::Once(_)) => {
                    EntryClass::Message
                }
            };
            if let Some(refusal) = operation.and_then(|it| foregone_refusal(cx, &it)) {
                answers.queue(*client, refusal);
                continue;
            }
            let why = match cx.propose(class, Command::sent_by(bytes, *grant)) {
                Ok(()) => continue,
                Err(Barred::TooLong) => return cx.deny(link, "a command is too long"),
                Err(Barred::Busy(why)) => why,
                Err(Barred::ByCore(Refusal::Overloaded)) => Busy::Overloaded,
                Err(Barred::ByCore(_)) => Busy::NotSequencer,
            };
            *refused_attempt = Some(attempt);
            return cx.respond(link, &Response::Refused { attempt, why });
        }
    }

    /// Whether it has changed.
    pub(super) fn announce_view(&mut self, cx: &mut Context, state: &State) -> bool {
        let roles = roles(cx);
        let before = std::mem::replace(&mut self.announced, roles);
        if roles.sequencer != before.sequencer {
            logging::sequencer(roles.sequencer, roles.term, cx.node().roster());
        }
        if roles != before {
            let view = Response::View(view(cx, state));
            self.by_id.keys().for_each(|&link| cx.respond(link, &view));
        }
        roles != before
    }
}

/// The answer to a command that needs no entry to be refused. A stage takes messages from its
/// upstream alone, so that none can bypass it.
fn foregone_refusal(cx: &Context, operation: &Operation) -> Option<Answer> {
    let (is_stage, why) = (cx.setup().upstream.is_some(), SessionRefusal::FedByUpstream);
    match *operation {
        Operation::Open { tag, .. } if is_stage => Some(Answer::NotOpened { tag, why }),
        Operation::Submit { session, number, .. } if is_stage => {
            Some(Answer::Refused { session, number, why })
        }
        Operation::Once(request) if is_stage => {
            Some(Answer::Once(request, KeyedOutcome::FedByUpstream))
        }
        Operation::Open { tag, which: Which::Named(name), .. } if name.len() > MAX_SESSION_NAME => {
            Some(Answer::NotOpened { tag, why: SessionRefusal::NameTooLong })
        }
        _ => None,
    }
}

pub(super) fn is_current(cx: &Context) -> bool {
    roles(cx).current
}

fn roles(cx: &Context) -> Roles {
    let (log, term, sequencer) = (cx.log(), cx.node().term(), cx.node().sequencer());
    let has_roster = log.last().term == term && !log.roster().is_founding();
    Roles {
        term,
        roster: if has_roster { log.roster_start() } else { Index::ZERO },
        sequencer,
        processor: has_roster.then_some(log.roster().processor),
        current: has_roster && sequencer.is_some() && log.applied() >= log.roster_start(),
    }
}

pub(super) fn view(cx: &Context, state: &State) -> View {
    let Roles { term, roster, sequencer, processor, current } = roles(cx);
    let members = cx.node().roster().members.iter();
    let members = members.map(|it| (it.id, it.name.clone(), it.address.clone())).collect();
    let (voters, born) = (cx.node().roster().voters, state.coordination().born());
    View { term, roster, sequencer, processor, current, members, voters, born }
}
