//! What a node's znode holds, and the seal that shows a node wrote it.

use ring::{hkdf, hmac};
use serde::{Deserialize, Serialize};

use crate::config::{Cluster, Error};
use crate::protocol::{Credential, NodeId, Term};
use crate::wire::Key;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registration {
    pub id: NodeId,
    pub name: String,
    pub site: String,
    pub address: String,
    pub term: Term,
    /// It is, or hears, the sequencer of that term.
    pub has_sequencer: bool,
    pub faults: u32,
    /// While it is in a pre-election.
    pub credential: Option<Credential>,
}

#[derive(Serialize, Deserialize)]
struct Sealed {
    format: u32,
    #[serde(flatten)]
    registration: Registration,
    #[serde(with = "hex")]
    seal: Vec<u8>,
}

/// HMAC-SHA-256, under a key that HKDF derives from the node key and the cluster's id.
///
/// A seal does not show that a registration is current. The core takes a credential only for the
/// round that it names.
pub struct Seal {
    /// The first seals. The others are accepted while the node key is being changed.
    keys: Vec<hmac::Key>,
}

impl Seal {
    pub fn new(cluster: &Cluster) -> Result<Self, Error> {
        let salt = hkdf::Salt::new(hkdf::HKDF_SHA256, &cluster.id);
        let derive = |key: &Key| {
            let secret = salt.extract(&key.0);
            let derived = secret.expand(&[b"diarchy zookeeper"], hmac::HMAC_SHA256);
            hmac::Key::from(derived.expect("one key is within what HKDF can give"))
        };
        Ok(Self { keys: cluster.node_keys()?.iter().map(derive).collect() })
    }

    /// As JSON, which anyone can read.
    pub fn close(&self, registration: Registration) -> Vec<u8> {
        let seal = hmac::sign(&self.keys[0], &signed(FORMAT, &registration)).as_ref().to_vec();
        serde_json::to_vec(&Sealed { format: FORMAT, registration, seal }).expect("keys are text")
    }

    pub fn open(&self, data: &[u8]) -> Option<Registration> {
        let Sealed { format, registration, seal } = serde_json::from_slice(data).ok()?;
        let signed = signed(format, &registration);
        let is_genuine = self.keys.iter().any(|key| hmac::verify(key, &signed, &seal).is_ok());
        (is_genuine && format == FORMAT).then_some(registration)
    }
}

fn signed(format: u32, registration: &Registration) -> Vec<u8> {
    postcard::to_stdvec(&(format, registration)).expect("a Vec has room")
}
