//! How a cluster tells the nodes and clients of one that it has superseded.
//!
//! A holder of the node key checks the proof itself. Any client could forge one under the client
//! key, so a client takes it as a hint, and has its sender confirm it with the node key.

use snow::{Builder, HandshakeState};

use super::header::{ClusterTag, Header};
use super::{Identity, Key, PublicKey, sha256};

const PROOF: usize = 16;
const PURPOSE: &[u8] = b"diarchy superseded";
const PATTERN: &str = "Noise_NK_25519_AESGCM_SHA256";

/// Either message of that handshake: an ephemeral key, and the tag of an empty payload.
const MESSAGE: usize = 48;

/// The old cluster's tag, and a proof under each of its two keys. It is no secret: what it says
/// is true for ever, so anyone may repeat it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SupersededProof(pub [u8; 4 + 2 * PROOF]);

impl SupersededProof {
    pub fn new(cluster: [u8; 16], node_key: &Key, client_key: &Key) -> Self {
        let parts = [&cluster[..4], &proof(cluster, node_key), &proof(cluster, client_key)];
        Self(parts.concat().try_into().expect("the parts fill it"))
    }

    /// The reply to a datagram of the old cluster. It is never the longer, and a cluster that has
    /// superseded the same one never replies to it.
    pub(super) fn reply_to(&self, datagram: &[u8], identity: &Identity) -> Option<Vec<u8>> {
        let (&tag, proofs): (&ClusterTag, _) = self.0.split_first_chunk()?;
        let (header, body) = match Header::read(tag, datagram).ok()? {
            (Header::Superseded | Header::Confirmation, _) => return None,
            (Header::Challenge, body) => (Header::Confirmation, confirm(body, proofs, identity)?),
            _ => (Header::Superseded, proofs.to_vec()),
        };
        Some([header.to_vec(tag), body].concat()).filter(|reply| reply.len() <= datagram.len())
    }

    /// Only the node key proves anything, so that no client can stop a node or another client.
    pub(super) fn is_proven(proofs: &[u8], cluster: [u8; 16], identity: &Identity) -> bool {
        let Some(given) = proofs.get(..PROOF) else { return false };
        // Digests are compared, so that the time taken says nothing of the proof.
        let proves = |key| sha256(&[given]) == sha256(&[&proof(cluster, key)]);
        match identity {
            Identity::Node { node_keys, .. } => node_keys.iter().any(proves),
            Identity::Operator { node_key } => proves(node_key),
            Identity::Client { .. } => false,
        }
    }
}

/// A client's question whether its cluster is superseded. Only the node key can answer it.
pub(super) struct Challenge {
    state: Box<HandshakeState>,
    pub(super) datagram: Vec<u8>,
}

impl Challenge {
    pub(super) fn new(cluster: [u8; 16], nodes: &PublicKey) -> Result<Self, snow::Error> {
        let (prologue, mut message) = ([PURPOSE, &cluster].concat(), [0; MESSAGE]);
        let builder = Builder::new(PATTERN.parse()?).remote_public_key(&nodes.0)?;
        let mut state = Box::new(builder.prologue(&prologue)?.build_initiator()?);
        state.write_message(&[], &mut message)?;
        let header = Header::Challenge.to_vec(std::array::from_fn(|place| cluster[place]));
        Ok(Self { state, datagram: [&header[..], &cluster, &message].concat() })
    }

    /// A false answer leaves the challenge as it was.
    pub(super) fn is_confirmed_by(&mut self, body: &[u8]) -> bool {
        body.len() == MESSAGE && self.state.read_message(body, &mut [0; MESSAGE]).is_ok()
    }
}

/// Answers a challenge, if it is about the very cluster that `proofs` are of.
fn confirm(challenge: &[u8], proofs: &[u8], identity: &Identity) -> Option<Vec<u8>> {
    let Identity::Node { node_keys, .. } = identity else { return None };
    let (&cluster, message) = challenge.split_first_chunk()?;
    let answer = |key: &Key| {
        let (prologue, private, mut answer) =
            ([PURPOSE, &cluster].concat(), key.private(), [0; MESSAGE]);
        let builder = Builder::new(PATTERN.parse()?).local_private_key(&private)?;
        let mut state = builder.prologue(&prologue)?.build_responder()?;
        state.read_message(message, &mut answer)?;
        state.write_message(&[], &mut answer).map(|_| answer.to_vec())
    };
    let is_ours = message.len() == MESSAGE && SupersededProof::is_proven(proofs, cluster, identity);
    node_keys.iter().filter(|_| is_ours).find_map(|key| answer(key).ok())
}

fn proof(cluster: [u8; 16], key: &Key) -> [u8; PROOF] {
    let digest = sha256(&[PURPOSE, &key.0, &cluster]);
    std::array::from_fn(|place| digest[place])
}
