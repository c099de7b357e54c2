//! Whether a node's HTTP has TLS, and under which certificate.

use std::path::Path;
use std::{fs, io};

use serde::Deserialize;

use super::Error;

/// The cluster's own authority, by which each node certifies its addresses when it starts.
pub const CA_CERTIFICATE: &str = "ca.crt";
pub const CA_KEY: &str = "ca.key";

/// An operator's own chain and key, which go before the cluster's authority.
pub const CERTIFICATE: &str = "tls.crt";
pub const KEY: &str = "tls.key";

/// `http_tls` in the cluster file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HttpTls {
    /// What a file without the key means.
    #[default]
    Never,
    /// What `init` writes.
    UnlessLoopback,
    Always,
}

/// None if there is no such file.
pub fn read_public(path: &Path) -> Result<Option<String>, Error> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        read => read.map(Some).map_err(|it| Error::unreadable(path, &it, "restore or remove it")),
    }
}
