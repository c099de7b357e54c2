//! How a cluster tells the nodes and clients of one that it has superseded.

use super::header::{ClusterTag, Header};
use super::{Identity, Key, sha256};

const PROOF: usize = 16;

/// The old cluster's tag, and a proof under each of its two keys. It is no secret: what it says
/// is true for ever, so anyone may repeat it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epitaph(pub [u8; 4 + 2 * PROOF]);

impl Epitaph {
    pub fn new(cluster: [u8; 16], node_key: &Key, client_key: &Key) -> Self {
        let parts = [&cluster[..4], &proof(cluster, node_key), &proof(cluster, client_key)];
        Self(parts.concat().try_into().expect("the parts fill it"))
    }

    /// The reply to a datagram of the old cluster. It is never the longer, and never gets one.
    pub(super) fn reply_to(&self, datagram: &[u8]) -> Option<Vec<u8>> {
        let (&tag, proofs): (&ClusterTag, _) = self.0.split_first_chunk()?;
        Header::read(tag, datagram).ok().filter(|(header, _)| *header != Header::Superseded)?;
        let reply = [&Header::Superseded.to_vec(tag), proofs].concat();
        (reply.len() <= datagram.len()).then_some(reply)
    }

    /// A node heeds only the node key, so that no client can stop it.
    pub(super) fn is_proven(proofs: &[u8], cluster: [u8; 16], identity: &Identity) -> bool {
        let Some((for_nodes, for_clients)) = proofs.split_at_checked(PROOF) else { return false };
        // Digests are compared, so that the time taken says nothing of the proof.
        let proves = |given: &[u8], key| sha256(&[given]) == sha256(&[&proof(cluster, key)]);
        match identity {
            Identity::Node { node_keys, .. } => node_keys.iter().any(|key| proves(for_nodes, key)),
            Identity::Operator { node_key } => proves(for_nodes, node_key),
            Identity::Client { client_key, .. } => proves(for_clients, client_key),
        }
    }
}

fn proof(cluster: [u8; 16], key: &Key) -> [u8; PROOF] {
    let digest = sha256(&[b"diarchy superseded", &key.0, &cluster]);
    std::array::from_fn(|place| digest[place])
}
