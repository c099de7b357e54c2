//! Makes the cluster's authority, and gives a node its certificate.

use std::net::SocketAddr;
use std::path::Path;

use itertools::Itertools;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData,
};

use super::tls::{CA_CERTIFICATE, CA_KEY, CERTIFICATE, KEY, read_public};
use super::{Cluster, Error, HttpTls, Node, secrets};
use crate::wire::sha256;

/// Both in PEM.
pub struct Certified {
    pub chain: String,
    pub key: String,
}

/// The authority's name follows from its key, so a node needs only `ca.key` to sign in it.
fn authority(key: &KeyPair) -> CertificateParams {
    let mut params = named(&format!("diarchy {}", hex::encode(&sha256(&[key.der_bytes()])[..8])));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

pub(super) fn new_authority(dir: &Path) -> Result<Certified, Error> {
    let make = || {
        let key = KeyPair::generate()?;
        Ok(Certified { chain: authority(&key).self_signed(&key)?.pem(), key: key.serialize_pem() })
    };
    make().map_err(|error: rcgen::Error| {
        let cause = format!("cannot make a certificate: {error}");
        Error::new(&dir.join(CA_KEY), cause, "allow this process to call getrandom")
    })
}

fn issue(authority_key: &str, node: &Node, bound: SocketAddr) -> Result<Certified, rcgen::Error> {
    let addresses = [Some(&node.address), node.listen.as_ref(), node.http.as_ref()];
    let hosts = addresses.into_iter().flatten().filter_map(|it| Some(it.rsplit_once(':')?.0));
    let bound = bound.ip().to_string();
    let hosts = hosts.map(|it| it.trim_matches(['[', ']']));
    let hosts = hosts.chain([&*bound, "localhost", "127.0.0.1", "::1"]).unique();
    let mut params = named(&node.name);
    params.subject_alt_names =
        CertificateParams::new(hosts.map(String::from).collect_vec())?.subject_alt_names;
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let (signer, key) = (KeyPair::from_pem(authority_key)?, KeyPair::generate()?);
    let chain = params.signed_by(&key, &Issuer::new(authority(&signer), signer))?.pem();
    Ok(Certified { chain, key: key.serialize_pem() })
}

impl Cluster {
    /// What `node` serves HTTP with at `bound`. None means plain HTTP.
    pub(crate) fn certificate(
        &self,
        node: &Node,
        bound: SocketAddr,
    ) -> Result<Option<Certified>, Error> {
        let is_loopback = bound.ip().to_canonical().is_loopback();
        match self.http_tls {
            HttpTls::Never => return Ok(None),
            HttpTls::UnlessLoopback if is_loopback => return Ok(None),
            HttpTls::UnlessLoopback | HttpTls::Always => {}
        }
        let [own_chain, own_key, signer] = [CERTIFICATE, KEY, CA_KEY].map(|it| self.dir.join(it));
        let half = |missing: &Path| {
            let remedy = format!("give the node both {CERTIFICATE} and {KEY}, or neither");
            Err(Error::new(missing, "it is missing", remedy))
        };
        match (read_public(&own_chain)?, secrets::read(&own_key)?) {
            (Some(chain), Some(key)) => return Ok(Some(Certified { chain, key })),
            (Some(_), None) => return half(&own_key),
            (None, Some(_)) => return half(&own_chain),
            (None, None) => {}
        }
        let remedy = format!(
            "copy the {CA_KEY} that `init` wrote beside {CA_CERTIFICATE}, or give the node your \
             own {CERTIFICATE} and {KEY}"
        );
        let unusable = |cause: String| Error::new(&signer, cause, &remedy);
        let key = secrets::read(&signer)?;
        let key = key.ok_or_else(|| unusable("it is missing, and http_tls asks for TLS".into()))?;
        let issued = issue(&key, node, bound);
        issued.map(Some).map_err(|error| unusable(format!("cannot sign with it: {error}")))
    }

    /// For a pair that [`Self::certificate`] gave, and that TLS cannot use.
    pub(crate) fn bad_certificate(&self, cause: impl std::fmt::Display) -> Error {
        let remedy = format!("put the chain in it and the matching key in {KEY}, both in PEM");
        Error::new(&self.dir.join(CERTIFICATE), format!("TLS cannot use it: {cause}"), remedy)
    }
}
