//! Agrees a session's keys, in one call and one answer.
//!
//! Holders of the node key use `NNpsk0`. Clients use `NKpsk0`: the client key lets them in, and only
//! the node key can answer them, so one client cannot pose as a node to another. A named client
//! uses `IK`, with a key pair of its own, so the log that admits it holds no secret.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use snow::{Builder, HandshakeState, StatelessTransportState};

use super::counters::Dropped;
use super::header::{ClusterTag, Header, SessionId};
use super::key::KeyId;
use super::{Identity, Key, Keys, MIN_PACKET, Options, PublicKey, codec};
use crate::protocol::NodeId;

const MEMBER_PATTERN: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";
const CLIENT_PATTERN: &str = "Noise_NKpsk0_25519_AESGCM_SHA256";
const NAMED_PATTERN: &str = "Noise_IK_25519_AESGCM_SHA256";

/// What each side says of itself.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    /// The name to put on data for the speaker. Fixed in length, so that sizes do not vary by chance.
    pub session: [u8; 8],
    /// `None` from clients and operators.
    pub from: Option<NodeId>,
    pub to: Option<NodeId>,
    /// The session that I have with you now. If you have it too, this handshake is not needed.
    pub unless: Option<[u8; 8]>,
    pub hello: Bytes,
}

/// The outcome of a handshake.
pub struct Agreed {
    pub cipher: StatelessTransportState,
    pub local: SessionId,
    pub remote: SessionId,
    pub node: Option<NodeId>,
    /// The peer's, if it is a named client.
    pub key: Option<PublicKey>,
    pub hello: Bytes,
}

/// A call that has been made.
pub struct Call {
    pub session: SessionId,
    pub datagram: Vec<u8>,
    state: HandshakeState,
}

/// An authentic call that has come, though perhaps as a replay.
pub struct Caller {
    pub greeting: Greeting,
    pub has_node_key: bool,
    /// Different in every call.
    pub ephemeral: [u8; 32],
    state: HandshakeState,
}

pub struct Handshaker {
    pub id: Option<NodeId>,
    pub tag: ClusterTag,
    cluster: [u8; 16],
    identity: Identity,
    hello: Bytes,
    /// The ids of the public halves of the node keys, in order.
    public_ids: Vec<KeyId>,
    /// In order, and so in the order of their ids.
    named_clients: Vec<PublicKey>,
}

impl Handshaker {
    pub fn new(options: &Options) -> Self {
        let (id, public_ids) = match &options.identity {
            Identity::Node { id, node_keys, .. } => {
                (Some(*id), node_keys.iter().map(|key| key.public().id()).collect())
            }
            Identity::Operator { .. } | Identity::Client { .. } => (None, Vec::new()),
        };
        let [a, b, c, d, ..] = options.cluster;
        Self {
            id,
            tag: [a, b, c, d],
            cluster: options.cluster,
            identity: options.identity.clone(),
            hello: options.hello.clone(),
            public_ids,
            named_clients: Vec::new(),
        }
    }

    pub fn set_named_clients(&mut self, mut keys: Vec<PublicKey>) {
        keys.sort_unstable();
        self.named_clients = keys;
    }

    pub fn call(
        &self,
        session: SessionId,
        to: NodeId,
        unless: Option<SessionId>,
    ) -> Result<Call, snow::Error> {
        let (key, public) = match &self.identity {
            Identity::Node { node_keys, .. } => (&node_keys.first, None),
            Identity::Operator { node_key } => (node_key, None),
            Identity::Client { client_key, nodes } => (client_key, Some(nodes)),
        };
        let header = match public {
            None => Header::MemberCall { key: key.id() },
            Some(public) if key.is_named() => {
                Header::NamedCall { key: key.public().id(), public: public.id() }
            }
            Some(public) => Header::ClientCall { key: key.id(), public: public.id() },
        };
        let (prologue, shared, private) = (self.prologue(header), key.shared(), key.private());
        let builder = match header {
            Header::NamedCall { .. } => {
                Builder::new(NAMED_PATTERN.parse()?).local_private_key(&private)?
            }
            Header::ClientCall { .. } => Builder::new(CLIENT_PATTERN.parse()?).psk(0, &shared)?,
            _ => Builder::new(MEMBER_PATTERN.parse()?).psk(0, &shared)?,
        };
        let builder = public.into_iter().try_fold(builder, |it, to| it.remote_public_key(&to.0))?;
        let mut state = builder.prologue(&prologue)?.build_initiator()?;
        let datagram = self.write(&mut state, header, &self.greeting(session, Some(to), unless))?;
        Ok(Call { session, datagram, state })
    }

    pub fn hear(&self, header: Header, body: &[u8]) -> Result<Caller, Dropped> {
        let Identity::Node { node_keys, client_keys, .. } = &self.identity else {
            return Err(Dropped::Misdirected);
        };
        let private_of = |public: KeyId| {
            let mut pairs = node_keys.iter().zip(&self.public_ids);
            pairs.find(|(_, id)| **id == public).map(|it| it.0.private()).ok_or(Dropped::WrongKey)
        };
        let shared_of = |keys: &Keys, key: KeyId| {
            keys.iter().find(|held| held.id() == key).map(Key::shared).ok_or(Dropped::WrongKey)
        };
        let (pattern, shared, private) = match header {
            Header::MemberCall { key } => (MEMBER_PATTERN, Some(shared_of(node_keys, key)?), None),
            Header::ClientCall { key, public } => {
                (CLIENT_PATTERN, Some(shared_of(client_keys, key)?), Some(private_of(public)?))
            }
            // The id only spares a key exchange for a stranger. The whole key is checked below.
            Header::NamedCall { key, public } => {
                let found = self.named_clients.binary_search_by_key(&key, PublicKey::id);
                found.map_err(|_| Dropped::WrongKey)?;
                (NAMED_PATTERN, None, Some(private_of(public)?))
            }
            _ => return Err(Dropped::Garbage),
        };
        let prologue = self.prologue(header);
        let builder = Builder::new(pattern.parse()?).prologue(&prologue)?;
        let builder = shared.iter().try_fold(builder, |it, key| it.psk(0, key))?;
        let builder = private.iter().try_fold(builder, |it, key| it.local_private_key(key))?;
        let mut state = builder.build_responder()?;
        let greeting = read(&mut state, body)?;
        let is_admitted = |key| self.named_clients.binary_search(&key).is_ok();
        if shared.is_none() && !callers_key(&state).is_some_and(is_admitted) {
            return Err(Dropped::WrongKey);
        }
        let has_node_key = private.is_none();
        if greeting.from.is_some() && !has_node_key {
            return Err(Dropped::WrongKey);
        }
        let ephemeral = *body.first_chunk().ok_or(Dropped::Garbage)?;
        Ok(Caller { greeting, has_node_key, ephemeral, state })
    }

    /// The session, and the datagram that tells the caller of it.
    pub fn answer(
        &self,
        mut caller: Caller,
        session: SessionId,
        unless: Option<SessionId>,
    ) -> Result<(Agreed, Vec<u8>), Dropped> {
        let header = Header::Answer { session: u64::from_le_bytes(caller.greeting.session) };
        let greeting = self.greeting(session, caller.greeting.from, unless);
        let datagram = self.write(&mut caller.state, header, &greeting)?;
        Ok((agree(caller.state, session, caller.greeting)?, datagram))
    }

    fn greeting(
        &self,
        session: SessionId,
        to: Option<NodeId>,
        unless: Option<SessionId>,
    ) -> Greeting {
        Greeting {
            session: session.to_le_bytes(),
            from: self.id,
            to,
            unless: unless.map(u64::to_le_bytes),
            hello: self.hello.clone(),
        }
    }

    /// Binds the session to the format version and to the whole of the cluster's id.
    fn prologue(&self, call: Header) -> Vec<u8> {
        [&call.to_vec(self.tag)[..], &self.cluster].concat()
    }

    fn write(
        &self,
        state: &mut HandshakeState,
        header: Header,
        greeting: &Greeting,
    ) -> Result<Vec<u8>, snow::Error> {
        let mut body = [0; MIN_PACKET];
        let length = state.write_message(&codec::encode(greeting), &mut body)?;
        Ok([&header.to_vec(self.tag), &body[..length]].concat())
    }
}

impl Call {
    /// A false answer leaves the call as it was.
    pub fn hear(&mut self, body: &[u8]) -> Result<Greeting, Dropped> {
        read(&mut self.state, body)
    }

    pub fn finish(self, greeting: Greeting) -> Result<Agreed, Dropped> {
        agree(self.state, self.session, greeting)
    }
}

fn read(state: &mut HandshakeState, body: &[u8]) -> Result<Greeting, Dropped> {
    let mut plain = [0; MIN_PACKET];
    if body.len() > plain.len() {
        return Err(Dropped::Garbage);
    }
    let length = state.read_message(body, &mut plain)?;
    codec::decode(&plain[..length]).map_err(|_| Dropped::Garbage)
}

fn callers_key(state: &HandshakeState) -> Option<PublicKey> {
    let key = state.get_remote_static().filter(|_| !state.is_initiator())?;
    key.try_into().ok().map(PublicKey)
}

fn agree(state: HandshakeState, local: SessionId, peer: Greeting) -> Result<Agreed, Dropped> {
    Ok(Agreed {
        key: callers_key(&state),
        cipher: state.into_stateless_transport_mode()?,
        local,
        remote: u64::from_le_bytes(peer.session),
        node: peer.from,
        hello: peer.hello,
    })
}
