//! The folder that serves as a named client's cluster folder.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::document::Document;
use super::draft::{PUBLIC, SECRET, flush_folder, write_new};
use super::{Cluster, Error, FILE_NAME, KeyFile};
use crate::wire::{Key, Keys};

/// It is written before the grant, so that no key is ever admitted and then lost.
pub struct ClientFolder {
    pub key: Key,
    /// What this has made, which [`Self::discard`] removes.
    made: Vec<PathBuf>,
}

impl ClientFolder {
    /// `dir` is new, empty, or an earlier one, whose key and other files are kept.
    pub fn write(cluster: &Cluster, dir: &Path) -> Result<Self, Error> {
        let is_empty = fs::read_dir(dir).map_or(true, |mut files| files.next().is_none());
        let key = match is_empty {
            true => KeyFile::Client.generate(dir)?.into_named(),
            false => Self::earlier_key(cluster, dir)?,
        };
        let mut folder = Self { key, made: Vec::new() };
        match folder.fill(cluster, dir) {
            Ok(()) => Ok(folder),
            Err(error) => {
                folder.discard();
                Err(error)
            }
        }
    }

    fn earlier_key(cluster: &Cluster, dir: &Path) -> Result<Key, Error> {
        let is_ours = || {
            !dir.join(FILE_NAME).exists() || Cluster::load(dir).is_ok_and(|it| it.id == cluster.id)
        };
        let key = KeyFile::Client.read(dir).ok().map(|keys| keys.first);
        key.filter(|key| key.is_named() && is_ours()).ok_or_else(|| {
            let cause = "it is neither empty nor the folder of a named client of this cluster";
            Error::new(dir, cause, "choose a new folder: nothing is ever overwritten")
        })
    }

    fn fill(&mut self, cluster: &Cluster, dir: &Path) -> Result<(), Error> {
        if !dir.is_dir() {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
            made.map_err(|error| Error::not_made(dir, &error))?;
            self.made.push(dir.into());
        }
        // The application's settings may hold what each client must not know of the others.
        let (mut document, _) = Document::open(&cluster.dir)?;
        document.remove("app_settings");
        document.remove("upstream");
        let keys = Keys::from(self.key.clone());
        let mut files = vec![
            (KeyFile::Client.path(dir), KeyFile::Client.text(&keys), SECRET),
            (KeyFile::Http.path(dir), KeyFile::Http.text(&keys), SECRET),
            (dir.join(FILE_NAME), document.check(dir)?.0, PUBLIC),
        ];
        let authority = super::tls::read_public(&cluster.dir.join(super::tls::CA_CERTIFICATE))?;
        files.extend(authority.map(|text| (dir.join(super::tls::CA_CERTIFICATE), text, PUBLIC)));
        for (path, text, mode) in files.into_iter().filter(|(path, ..)| !path.exists()) {
            write_new(&path, &text, mode)?;
            self.made.push(path);
        }
        flush_folder(dir)?;
        flush_folder(&dir.join(".."))
    }

    /// For a key that has not been admitted, and never will be.
    pub fn discard(self) {
        for path in self.made.iter().rev() {
            // The error that led here is the one to report.
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
    }
}
