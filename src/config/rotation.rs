//! Changes a key.

use std::path::Path;

use super::document::Document;
use super::draft::replace;
use super::{Error, FILE_NAME, KeyFile};

/// The steps of changing a key. Every node must have restarted with one before the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rotation {
    /// Makes a second key, which is accepted but not used.
    Add,
    /// Uses the second key, and still accepts the first.
    Switch,
    /// Accepts only the key in use.
    Retire,
}

pub fn rotate_key(dir: impl AsRef<Path>, kind: KeyFile, step: Rotation) -> Result<(), Error> {
    let dir = dir.as_ref();
    let (mut document, cluster) = Document::open(dir)?;
    let mut keys = match kind {
        KeyFile::Node => cluster.node_keys()?,
        KeyFile::Client | KeyFile::Upstream | KeyFile::Http => kind.read(dir)?,
    };
    let path = kind.path(dir);
    if keys.first.is_named() {
        let remedy = "run `diarchy access revoke`, then `diarchy access grant` into a new folder";
        return Err(Error::new(&path, "it is a named client's key", remedy));
    }
    match (step, keys.others.first_mut()) {
        (Rotation::Add, None) => keys.others.push(kind.generate(dir)?),
        (Rotation::Switch, Some(second)) => std::mem::swap(&mut keys.first, second),
        (Rotation::Retire, Some(_)) => keys.others.clear(),
        (Rotation::Add, Some(_)) => {
            return Err(Error::new(
                &path,
                "it has a second key already",
                "finish that change first, with `switch` and then `retire`",
            ));
        }
        (Rotation::Switch | Rotation::Retire, None) => {
            return Err(Error::new(&path, "it has only one key", "begin a change with `add`"));
        }
    }
    // The cluster file goes first: the key that it comes to name is in both versions of node.key.
    if kind == KeyFile::Node && keys.first.public() != cluster.public_key {
        document.set("public_key", hex::encode(keys.first.public().0));
        replace(&dir.join(FILE_NAME), &document.check(dir)?.0)?;
    }
    replace(&path, &kind.text(&keys))
}
