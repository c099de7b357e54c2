//! The secret files that a cluster may do without, such as `http.token` and `zookeeper.auth`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use super::{Cluster, Error, KeyFile, tls};
use crate::wire::Keys;

const ZOOKEEPER_AUTH: &str = "zookeeper.auth";
pub const OPTIONAL: [&str; 4] = ["http.token", ZOOKEEPER_AUTH, tls::CA_KEY, tls::KEY];

impl Cluster {
    /// Without any, a node serves only its health, status and metrics.
    pub fn http_tokens(&self) -> Result<Option<Keys>, Error> {
        let kind = KeyFile::Http;
        read(&kind.path(&self.dir))?.map(|_| kind.read(&self.dir)).transpose()
    }

    /// `USER:PASSWORD`, for ZooKeeper's digest scheme.
    pub fn zookeeper_digest(&self) -> Result<Option<String>, Error> {
        let path = self.dir.join(ZOOKEEPER_AUTH);
        let Some(text) = read(&path)? else { return Ok(None) };
        let line = text.trim_start_matches('\u{feff}').trim();
        match line.split_once(':') {
            Some((user, _)) if !user.is_empty() && !line.contains('\n') => Ok(Some(line.into())),
            _ => Err(Error::new(
                &path,
                "it is not one line of the form USER:PASSWORD",
                "write that line, or remove the file to connect with no credentials",
            )),
        }
    }
}

/// People make these files by hand, and the usual mask leaves them open to all.
pub fn read(path: &Path) -> Result<Option<String>, Error> {
    let unreadable = |error| Error::unreadable(path, &error, "make it a file, or remove it");
    let found = match fs::metadata(path) {
        // A link to nothing is a secret that has gone missing, not a choice to do without.
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
            return Ok(None);
        }
        found => found.map_err(unreadable)?,
    };
    check_mode(path, &found)?;
    fs::read_to_string(path).map(Some).map_err(unreadable)
}

/// A group may read it, as where Kubernetes mounts it.
pub(super) fn check_mode(path: &Path, found: &fs::Metadata) -> Result<(), Error> {
    if found.permissions().mode() & 0o007 != 0 {
        let cause = "it is a secret, and is open to every user of this host";
        return Err(Error::new(path, cause, "run `chmod 600` on it, or mount it with mode 0440"));
    }
    Ok(())
}
