//! Carries a conversation over real links to every node.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use mio::{Registry, Token};

use super::{Access, Contact, Conversation, Probe, Pump, Silence};
use crate::config::Fingerprint;
use crate::net::resolver::Resolver;
use crate::net::udp::Socket;
use crate::protocol::NodeId;
use crate::service::{ClientId, Request, Response};
use crate::wire::{Class, Endpoint, Event, Options, Peer, codec};

/// A link that holds this much is given no further batch.
const FULL_LINK: usize = 2 << 20;

/// An idle link to a node that has restarted is found dead only by testing it, and the answers
/// come over such a link. So it is tested every T, but no more often than this.
const SHORTEST_KEEPALIVE: Duration = Duration::from_millis(250);

/// One connection, for those who run their own event loop. A turn is `receive`, `exchange` and
/// `transmit`; `now` is the time since any fixed moment.
pub struct Links {
    client: ClientId,
    endpoint: Endpoint,
    pump: Pump,
    resolver: Resolver<NodeId>,
    members: Vec<Contact>,
    /// The latest that a node has given, which each node that is reached is shown.
    receipt: Bytes,
    /// The latest address of each, or why it has had none.
    addresses: BTreeMap<NodeId, Result<SocketAddr, String>>,
}

impl Links {
    /// The poll reports `token` when datagrams come; `wake` is called when a name has resolved.
    pub fn new(
        access: &Access,
        registry: &Registry,
        token: Token,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Self::with_options(access.options(), access.timeout(), registry, token, wake)
    }

    pub(crate) fn with_options(
        mut options: Options,
        timeout: Duration,
        registry: &Registry,
        token: Token,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let mut client = ClientId([0; 8]);
        getrandom::fill(&mut client.0).map_err(|error| io::Error::other(error.to_string()))?;
        options.hello = Bytes::copy_from_slice(&client.0);
        options.keepalive = options.keepalive.min(timeout.max(SHORTEST_KEEPALIVE));
        let mut socket = Socket::client()?;
        socket.register(registry, token)?;
        let (endpoint, pump) = (Endpoint::new(options), Pump::new(socket));
        let (resolver, addresses) = (Resolver::new(wake), BTreeMap::new());
        Ok(Self {
            client,
            endpoint,
            pump,
            resolver,
            members: Vec::new(),
            receipt: Bytes::new(),
            addresses,
        })
    }

    /// The id that the nodes know this connection by.
    pub fn client(&self) -> ClientId {
        self.client
    }

    pub fn receive(&mut self, now: Duration) {
        self.pump.receive(now, &mut self.endpoint);
    }

    /// Gives the conversation what has come, and queues what it has to say.
    pub fn exchange(&mut self, now: Duration, conversation: &mut dyn Conversation) {
        if self.endpoint.is_superseded() {
            // Whatever nodes of the old cluster still answer would take messages that are then lost.
            conversation.routes().everyone().iter().for_each(|node| conversation.link_reset(node));
            conversation.routes().supersede();
            return self.give_up(now, conversation);
        }
        while let Some(event) = self.endpoint.poll_event() {
            let (Event::Opened { peer, .. } | Event::Closed { peer } | Event::Message { peer, .. }) =
                event;
            let Peer::Node(node) = peer else { continue };
            match event {
                Event::Message { bytes, .. } => match codec::decode(&bytes) {
                    Ok(Response::Receipt(receipt)) => self.receipt = receipt,
                    Ok(response) => conversation.receive(now, node, response),
                    // Skipping it could leave a gap in a stream.
                    Err(_) => self.endpoint.close(peer),
                },
                Event::Opened { hello, .. } => {
                    conversation.link_reset(node);
                    conversation.on_hello(node, &hello);
                    self.show_receipt(node, &hello);
                }
                Event::Closed { .. } => conversation.link_reset(node),
            }
        }
        if conversation.routes().is_revoked() {
            return self.give_up(now, conversation);
        }
        self.follow_members(conversation.routes().members());
        self.endpoint.set_relaxed(conversation.routes().obstacle().is_none());
        while let Some((node, request)) =
            conversation.next_request(now, &|node| self.has_room(node))
        {
            if self
                .endpoint
                .send(Peer::Node(node), Class::Replication, codec::encode(&request))
                .is_err()
            {
                self.endpoint.close(Peer::Node(node));
                conversation.link_reset(node);
            }
        }
    }

    /// Events and requests that were left waiting would keep every deadline in the past.
    fn give_up(&mut self, now: Duration, conversation: &mut dyn Conversation) {
        self.endpoint.close_all();
        while let Some(event) = self.endpoint.poll_event() {
            if let Event::Closed { peer: Peer::Node(node) } = event {
                conversation.link_reset(node);
            }
        }
        while conversation.next_request(now, &|_| false).is_some() {}
    }

    /// Sends what is due, and gives the time of the links' next turn.
    pub fn transmit(&mut self, now: Duration) -> Option<Duration> {
        self.pump.transmit(now, &mut self.endpoint);
        self.pump.timeout(now, &self.endpoint).map(|wait| now + wait)
    }

    pub(super) fn is_all_acknowledged(&self) -> bool {
        self.members.iter().all(|&(node, ..)| self.endpoint.queued(Peer::Node(node)) == 0)
    }

    /// Tells the nodes that this client has gone, so that they need not wait to find out.
    pub fn close(&mut self, now: Duration) {
        self.endpoint.close_all();
        self.transmit(now);
    }

    /// Starts to find out why the node is silent, if it has an address.
    pub(in crate::client) fn probe(&self, node: NodeId) -> Result<Probe, Silence> {
        match self.addresses.get(&node) {
            Some(Ok(address)) => Ok(Probe::send(*address, &self.endpoint.probe())),
            Some(Err(error)) => Err(Silence::Unresolved(error.clone())),
            None => Err(Silence::Unresolved("the lookup has not ended".into())),
        }
    }

    fn show_receipt(&mut self, node: NodeId, hello: &[u8]) {
        if codec::decode::<Fingerprint>(hello).is_ok_and(|it| !it.is_of_first_release()) {
            let request = codec::encode(&Request::Receipt(self.receipt.clone()));
            // A link that has just opened has room.
            let _ = self.endpoint.send(Peer::Node(node), Class::Replication, request);
        }
    }

    fn has_room(&self, node: NodeId) -> bool {
        self.endpoint.queued(Peer::Node(node)) < FULL_LINK
    }

    fn follow_members(&mut self, members: &[Contact]) {
        if self.members != members {
            for (node, ..) in self.members.iter().filter(|old| !members.contains(old)) {
                self.resolver.forget(node);
                self.addresses.remove(node);
                self.endpoint.forget_peer(*node);
            }
            members.iter().for_each(|(node, _, address)| self.resolver.watch(*node, address));
            self.members = members.to_vec();
        }
        while let Some((node, outcome)) = self.resolver.poll() {
            match outcome {
                Ok(address) => {
                    self.endpoint.set_peer(node, address);
                    self.addresses.insert(node, Ok(address));
                }
                Err(error) => drop(self.addresses.entry(node).or_insert(Err(error.to_string()))),
            }
        }
    }
}
