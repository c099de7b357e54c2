//! The file and keys of a cluster that supersedes another.

use std::path::Path;

use itertools::Itertools;

use super::create::{PUBLIC, SECRET, create_new, fill, flush_folder};
use super::template::{self, quoted};
use super::{Cluster, Error, FILE_NAME, KeyFile, Node, file, secrets, text};
use crate::wire::SupersededProof;

/// Writes into the empty folder `dir` the keys and settings of `old`, under a new id and with
/// these nodes as its founders. It makes no data folders.
pub fn write_successor(old: &Cluster, nodes: &[Node], dir: &Path) -> Result<Cluster, Error> {
    let (node_keys, client_keys) = (old.node_keys()?, KeyFile::Client.read(&old.dir)?);
    let proof = SupersededProof::new(old.id, &node_keys.first, &client_keys.first);
    let proofs = old.supersedes.iter().chain([&proof]);
    let proofs = proofs.map(|proof| quoted(&hex::encode(proof.0))).join(", ");
    let id = &KeyFile::Node.generate(dir)?.0[..old.id.len()];
    let sites = nodes.iter().map(|node| &node.site).unique().collect_vec();
    let all_are_standbys = nodes.iter().all(|node| node.standby);

    let mut new = file::read(&old.dir)?;
    text::set(&mut new, "id", &quoted(&hex::encode(id)));
    text::set(&mut new, "supersedes", &format!("[{proofs}]"));
    text::set(&mut new, "min_sites", &sites.len().min(old.min_sites.into()).to_string());
    if let Some(first) = sites.first().filter(|_| !sites.contains(&&old.prefer_site)) {
        text::set(&mut new, "prefer_site", &quoted(first));
    }
    text::edit_nodes(&mut new, |_| Some(String::new()));
    new.extend(nodes.iter().map(|node| {
        let standby = node.standby && !all_are_standbys;
        template::node(&Node { standby, founding: true, ..node.clone() })
    }));
    let cluster = file::parse(dir, &new)?.cluster;

    let write = |path: &Path, text: &str, mode| {
        let written = create_new(path, mode).and_then(|file| fill(file, text));
        written.map_err(|error| Error::unwritable(path, error))
    };
    for (kind, keys) in [(KeyFile::Node, node_keys), (KeyFile::Client, client_keys)] {
        write(&kind.path(dir), &kind.text(&keys), SECRET)?;
    }
    if old.upstream.is_some() {
        let kind = KeyFile::Upstream;
        write(&kind.path(dir), &kind.text(&kind.read(&old.dir)?), SECRET)?;
    }
    for name in secrets::OPTIONAL {
        if let Some(text) = secrets::read(&old.dir.join(name))? {
            write(&dir.join(name), &text, SECRET)?;
        }
    }
    write(&dir.join(FILE_NAME), &new, PUBLIC)?;
    flush_folder(dir)?;
    Ok(cluster)
}
