//! Makes a cluster folder.

use std::fs;
use std::path::{Path, PathBuf};

use super::draft::{PUBLIC, SECRET, check_free, flush_folder, write_new};
use super::{Cluster, Error, FILE_NAME, KeyFile, Spec, file, template};
use crate::storage::DataFolder;
use crate::wire::{Keys, sha256};

/// Writes the cluster file, new keys, and a data folder for each node. It overwrites nothing, and
/// if it fails it removes what it made.
pub fn create(dir: impl AsRef<Path>, spec: &Spec) -> Result<Cluster, Error> {
    let dir = dir.as_ref();
    let (node_key, client_key) = (KeyFile::Node.generate(dir)?, KeyFile::Client.generate(dir)?);
    let digest = sha256(&[b"diarchy cluster", &node_key.0]);
    let id = std::array::from_fn(|place| digest[place]);
    let render = |spec| template::cluster(id, node_key.public(), spec);
    // The text is checked as any file is. It is not on disk, so its lines would mean nothing.
    let checked = file::parse(dir, &render(spec));
    let cluster = checked.map_err(|error| Error { path: dir.into(), line: None, ..error })?;
    // Defaults are written out, so that later edits to the nodes cannot change them.
    let (min_sites, prefer_site) = (Some(cluster.min_sites), Some(cluster.prefer_site.clone()));
    let explicit = Spec { min_sites, prefer_site, ..spec.clone() };
    let text = render(&explicit);

    let mut made = Made::default();
    made.folders(dir)?;
    let (file, data) = (dir.join(FILE_NAME), dir.join("data"));
    check_free(&file)?;
    for (kind, key) in [(KeyFile::Node, node_key), (KeyFile::Client, client_key)] {
        made.file(&kind.path(dir), &kind.text(&Keys::from(key)), SECRET)?;
    }
    if let Some((_, key)) = &spec.upstream {
        made.file(
            &KeyFile::Upstream.path(dir),
            &KeyFile::Upstream.text(&key.clone().into()),
            SECRET,
        )?;
    }
    if spec.serves_http() {
        let kind = KeyFile::Http;
        made.file(&kind.path(dir), &kind.text(&kind.generate(dir)?.into()), SECRET)?;
        #[cfg(feature = "gateway")]
        {
            let authority = super::certificates::new_authority(dir)?;
            made.file(&dir.join(super::tls::CA_KEY), &authority.key, SECRET)?;
            made.file(&dir.join(super::tls::CA_CERTIFICATE), &authority.chain, PUBLIC)?;
        }
    }
    made.folders(&data)?;
    for node in &cluster.nodes {
        let path = cluster.data_folder(&node.name);
        fs::create_dir(&path).map_err(|error| Error::not_made(&path, &error))?;
        made.paths.push(path.clone());
        DataFolder::create(&path, id, node.id, &node.name)
            .map_err(|error| Error::unwritable(&path, error))?;
    }
    flush_folder(&data)?;
    // Last, so that a folder with a cluster file is whole even after a crash.
    made.file(&file, &text, PUBLIC)?;
    flush_folder(dir)?;
    made.keep()?;
    Ok(cluster)
}

/// What has been made so far. Dropping it removes all of that.
#[derive(Default)]
struct Made {
    /// Ours, with all that is in them.
    paths: Vec<PathBuf>,
    /// Outermost first. Someone else may have put something in them since.
    folders: Vec<PathBuf>,
}

impl Made {
    fn folders(&mut self, path: &Path) -> Result<(), Error> {
        let missing = path.ancestors().take_while(|path| !path.exists());
        let missing: Vec<_> = missing.map(PathBuf::from).collect();
        self.folders.extend(missing.into_iter().rev().filter(|path| !path.as_os_str().is_empty()));
        fs::create_dir_all(path).map_err(|error| Error::not_made(path, &error))
    }

    fn file(&mut self, path: &Path, text: &str, mode: u32) -> Result<(), Error> {
        write_new(path, text, mode).map(|()| self.paths.push(path.into()))
    }

    fn keep(&mut self) -> Result<(), Error> {
        self.folders.iter().try_for_each(|folder| flush_folder(&folder.join("..")))?;
        self.paths.clear();
        self.folders.clear();
        Ok(())
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        // The error that led here is the one to report.
        for path in &self.paths {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        }
        for folder in self.folders.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}
