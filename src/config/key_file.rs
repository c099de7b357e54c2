//! `node.key`, `client.key` and their like: one key a line, in hexadecimal.

use std::path::{Path, PathBuf};

use super::{Error, secrets};
use crate::wire::{Key, Keys};

/// Each key is tried on every handshake.
const MOST_KEYS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyFile {
    Node,
    Client,
    /// A stage's copy of its upstream's client key.
    Upstream,
    /// The bearer token of those who submit, tail or lease over HTTP.
    Http,
}

impl KeyFile {
    pub fn path(self, dir: &Path) -> PathBuf {
        dir.join(match self {
            Self::Node => "node.key",
            Self::Client => "client.key",
            Self::Upstream => "upstream.key",
            Self::Http => "http.token",
        })
    }

    /// No error quotes the file: even a damaged line is mostly secret.
    pub(super) fn read(self, dir: &Path) -> Result<Keys, Error> {
        let path = self.path(dir);
        let copy = match self {
            Self::Node => {
                "copy it from another node; nodes, and commands that change the cluster, need it"
            }
            Self::Client => "copy it from a node's cluster folder",
            Self::Http => "copy it from another node, or make one with `openssl rand -hex 32`",
            Self::Upstream => {
                "copy the upstream's client.key to this name; a stage's nodes need it"
            }
        };
        let unreadable = |error| Error::unreadable(&path, &error, copy);
        let text = std::fs::read_to_string(&path).map_err(unreadable)?;
        secrets::check_mode(&path, &path.metadata().map_err(unreadable)?)?;
        let mut keys = Vec::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let at_line = |cause: &str, remedy| Error {
                line: Some(number),
                ..Error::new(&path, cause, remedy)
            };
            let mut bytes = [0; 32];
            hex::decode_to_slice(line, &mut bytes).map_err(|_| {
                at_line("a key is 64 hexadecimal digits, and this line is not", copy)
            })?;
            if keys.len() == MOST_KEYS {
                return Err(at_line(
                    &format!("there are more than {MOST_KEYS} keys"),
                    "remove those that are no longer used",
                ));
            }
            keys.push(Key::from_bytes(bytes));
        }
        let mut keys = keys.into_iter();
        let first = keys.next().ok_or_else(|| Error::new(&path, "it holds no key", copy))?;
        Ok(Keys { first, others: keys.collect() })
    }

    pub(super) fn text(self, keys: &Keys) -> String {
        let lines: String = keys.iter().map(|key| hex::encode(key.0) + "\n").collect();
        let purpose = match self {
            // No comment, so that `cat` gives the token.
            Self::Http => return lines,
            Self::Node => {
                "Its holder can act as any node, and change the cluster. Keep it from clients."
            }
            Self::Client | Self::Upstream if keys.first.is_named() => {
                return format!(
                    "# Secret. Its holder has the rights of one named client.\n{lines}"
                );
            }
            Self::Client => "Its holder can submit messages and read outputs.",
            Self::Upstream => {
                "Its holder can submit messages to the upstream, and read its outputs."
            }
        };
        format!(
            "# Secret. {purpose}\n# The first key is the one in use. Nodes accept the others too.\n{lines}"
        )
    }

    pub(super) fn generate(self, dir: &Path) -> Result<Key, Error> {
        Key::generate().map_err(|error| {
            let cause = format!("the system gave no random bytes for a key: {error}");
            Error::new(&self.path(dir), cause, "allow this process to call getrandom")
        })
    }
}
