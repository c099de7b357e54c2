//! The node's side of each client's link: requests in, responses and views out.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::admission::{Barred, foregone_refusal};
use super::{Driver, Error, World};
use crate::protocol::{Index, NodeId, Refusal, Term, Txid};
use crate::service::{self, Busy, Command, MAX_MESSAGE, Operation, Request, Response, View};
use crate::wire::{LinkId, Peer, codec};

#[derive(Debug, Default)]
pub(super) struct Clients {
    links: BTreeMap<LinkId, Link>,
    /// Each client's newest link.
    routes: BTreeMap<service::ClientId, LinkId>,
    announced: Roles,
    /// The entry whose outcome each link has asked for.
    pub(super) awaited: BTreeMap<LinkId, Txid>,
    pub(super) unreadable: u64,
}

#[derive(Debug)]
struct Link {
    client: service::ClientId,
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

impl Clients {
    pub(super) fn client_on(&self, link: LinkId) -> Option<service::ClientId> {
        self.links.get(&link).map(|link| link.client)
    }

    pub(super) fn link_of(&self, client: service::ClientId) -> Option<LinkId> {
        self.routes.get(&client).copied()
    }
}

impl<W: World> Driver<W> {
    pub(super) fn on_client_opened(&mut self, link: LinkId, hello: &[u8]) {
        let Ok(client) = hello.try_into().map(service::ClientId) else {
            return self.world.close(Peer::Client(link));
        };
        self.clients.links.insert(link, Link { client, refused_attempt: None });
        self.clients.routes.insert(client, link);
        self.respond(link, &Response::View(self.view()));
    }

    pub(super) fn on_client_closed(&mut self, link: LinkId) {
        self.tails.end(link);
        self.rescues.end(link);
        self.snapshots.orders.remove(&link);
        self.receipts.end(link);
        self.clients.awaited.remove(&link);
        self.leasing.watchers.remove(&link);
        if let Some(Link { client, .. }) = self.clients.links.remove(&link)
            && self.clients.routes.get(&client) == Some(&link)
        {
            self.clients.routes.remove(&client);
        }
    }

    pub(super) fn on_request(&mut self, link: LinkId, message: &Bytes) -> Result<(), Error> {
        match codec::decode::<Request<&[u8]>>(message) {
            Ok(Request::Propose { attempt, commands }) => {
                let commands = commands.into_iter().map(|command| message.slice_ref(command));
                self.on_propose(link, attempt, commands)?;
            }
            Ok(Request::Tail { stream, after, credit }) => {
                self.tails.start(link, stream, after, credit);
            }
            Ok(Request::Credit(bytes)) => self.tails.add_credit(link, bytes),
            Ok(Request::EndTail) => self.tails.end(link),
            Ok(Request::Status) => self.respond(link, &Response::Status(Box::new(self.status()))),
            Ok(Request::Details) => self.send_details(link),
            Ok(Request::Order(order)) if link.operator => self.on_order(link, order)?,
            Ok(Request::Rescue(rescue)) if link.operator => self.on_rescue(link, rescue)?,
            Ok(Request::Snapshot { through }) if link.operator => {
                self.snapshots.orders.insert(link, through);
            }
            Ok(Request::Order(_) | Request::Rescue(_) | Request::Snapshot { .. }) => {
                self.deny(link, "changing the cluster needs the node key");
            }
            Ok(Request::Consumed { stage, through }) => {
                self.on_consumed(link, &stage, through, &[])
            }
            Ok(Request::Progress { stage, through, tokens }) => {
                self.on_consumed(link, &stage, through, &tokens);
            }
            Ok(Request::Outcome(entry)) => drop(self.clients.awaited.insert(link, entry)),
            Ok(Request::Detach(stage)) => self.on_detach(link, &stage)?,
            Ok(Request::Lease(request)) => self.on_lease_request(link, request)?,
            Ok(Request::Leases { name, after }) => self.on_list_leases(link, name, after),
            Ok(Request::History { after }) => {
                self.respond(link, &Response::History(self.applier.service.history().page(after)));
            }
            Ok(Request::Receipt(sealed)) => self.on_receipt(link, sealed)?,
            Ok(Request::Mark(tag)) => self.on_mark(link, tag)?,
            Err(_) => {
                self.clients.unreadable += 1;
                self.deny(link, service::UNREADABLE);
            }
        }
        Ok(())
    }

    fn on_propose(
        &mut self,
        link: LinkId,
        attempt: u64,
        commands: impl Iterator<Item = Bytes>,
    ) -> Result<(), Error> {
        let sender = self.clients.links.get(&link);
        let Some(&Link { client, .. }) = sender.filter(|it| it.refused_attempt != Some(attempt))
        else {
            return Ok(());
        };
        self.propose_settings()?;
        let hindrance = self.busy();
        for bytes in commands {
            let is_sound = |it: &Command| {
                it.client == client
                    && it.payload.len() <= MAX_MESSAGE
                    && !matches!(it.operation, Operation::Lease(_) | Operation::Internal(_))
            };
            let Some(command) = Command::decode(&bytes).filter(is_sound) else {
                self.deny(link, "a command is malformed, too long or in another client's name");
                return Ok(());
            };
            let refusal = self.refusal_as_stage(&command.operation);
            if let Some(refusal) = refusal.or_else(|| foregone_refusal(&command.operation)) {
                self.answers.queue(client, refusal);
                continue;
            }
            // These give no outputs, and a session must outlast the wait for a stage.
            let is_upkeep =
                matches!(command.operation, Operation::Touch { .. } | Operation::Close { .. });
            let mut busy = hindrance.filter(|&why| !(is_upkeep && why == Busy::StageBehind));
            if busy.is_none() && !is_upkeep && self.is_full_of_messages() {
                busy = Some(Busy::Overloaded);
            }
            if busy.is_none() {
                busy = match self.propose(bytes)? {
                    None => None,
                    Some(Barred::ByCore(Refusal::Overloaded)) => Some(Busy::Overloaded),
                    Some(Barred::ByCore(_)) => Some(Busy::NotSequencer),
                    Some(Barred::TooLong) => {
                        self.deny(link, "a command is too long");
                        break;
                    }
                };
            }
            if let Some(why) = busy {
                self.clients.links.entry(link).and_modify(|it| it.refused_attempt = Some(attempt));
                self.respond(link, &Response::Refused { attempt, why });
                break;
            }
        }
        Ok(())
    }

    /// Why it would refuse a message, for reasons that the core cannot know.
    pub(super) fn busy(&self) -> Option<Busy> {
        if self.space.is_short
            || self.peers.short.keys().any(|&peer| self.node.roster().in_sync.contains(peer))
        {
            Some(Busy::NoSpace)
        } else if self.is_choked() {
            Some(Busy::Overloaded)
        } else {
            self.is_stage_behind().then_some(Busy::StageBehind)
        }
    }

    pub(super) fn is_full_of_messages(&self) -> bool {
        let messages = self.node.log().backlog().saturating_sub(self.leasing.weight_in_log());
        self.is_sequencer() && messages >= self.setup.message_backlog
    }

    pub(super) fn deny(&mut self, link: LinkId, why: &str) {
        self.respond(link, &Response::Denied(why.to_owned()));
    }

    /// A client that does not read loses its link, and asks again for whatever it missed.
    pub(super) fn respond(&mut self, link: LinkId, response: &Response) {
        if !self.world.send(Peer::Client(link), codec::encode(response)) {
            self.world.close(Peer::Client(link));
        }
    }

    fn roles(&self) -> Roles {
        let (log, term) = (self.node.log(), self.node.term());
        let has_roster = log.last().term == term && !log.roster().is_founding();
        let sequencer = self.node.sequencer();
        Roles {
            term,
            roster: if has_roster { log.roster_start() } else { Index::ZERO },
            sequencer,
            processor: has_roster.then_some(log.roster().processor),
            current: has_roster && sequencer.is_some() && log.applied() >= log.roster_start(),
        }
    }

    pub(super) fn view(&self) -> View {
        let Roles { term, roster, sequencer, processor, current } = self.roles();
        let members = self.node.roster().members.iter();
        let members = members.map(|it| (it.id, it.name.clone(), it.address.clone())).collect();
        let born = self.applier.service.processing().born;
        let voters = self.node.roster().voters;
        View { term, roster, sequencer, processor, current, members, voters, born }
    }

    pub(super) fn announce_view(&mut self) {
        let roles = self.roles();
        let before = std::mem::replace(&mut self.clients.announced, roles);
        if roles == before {
            return;
        }
        if roles.sequencer != before.sequencer {
            super::logging::sequencer(roles.sequencer, roles.term, self.node.roster());
        }
        self.tails.announce_end_again();
        let view = Response::View(self.view());
        for link in self.clients.links.keys().copied().collect::<Vec<_>>() {
            self.respond(link, &view);
        }
    }
}
