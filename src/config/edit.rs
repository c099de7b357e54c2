//! Changes a cluster folder that exists, and keeps its comments.

use std::fs;

use std::path::Path;

use super::create::{SECRET, create_new, fill, flush_folder};
use super::{Error, FILE_NAME, KeyFile, file, template};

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
    let mut text = file::read(dir)?;
    let parsed = file::parse(dir, &text)?;
    let mut keys = match kind {
        KeyFile::Node => parsed.cluster.node_keys()?,
        KeyFile::Client | KeyFile::Upstream | KeyFile::Http => kind.read(dir)?,
    };
    let path = kind.path(dir);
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
    if kind == KeyFile::Node && keys.first.public() != parsed.cluster.public_key {
        let public_key = template::quoted(&hex::encode(keys.first.public().0));
        text.replace_range(parsed.public_key, &public_key);
        replace(dir, &dir.join(FILE_NAME), &text)?;
    }
    replace(dir, &path, &kind.text(&keys))
}

/// A crash leaves the old file or the new one.
pub(super) fn replace(dir: &Path, path: &Path, text: &str) -> Result<(), Error> {
    let draft = path.with_added_extension(format!("{}.new", std::process::id()));
    let written = fs::metadata(path).and_then(|old| {
        fill(create_new(&draft, SECRET)?, text)?;
        fs::set_permissions(&draft, old.permissions())?;
        fs::rename(&draft, path)
    });
    if let Err(error) = written {
        let _ = fs::remove_file(&draft);
        return Err(Error::unwritable(path, error));
    }
    flush_folder(dir)
}
