//! The file and keys of a cluster that supersedes another.

use std::path::Path;

use itertools::Itertools;

use super::document::{Document, node_table};
use super::draft::{PUBLIC, SECRET, flush_folder, write_new};
use super::{Cluster, Error, FILE_NAME, KeyFile, Node, secrets, tls};
use crate::wire::SupersededProof;

/// Writes into the empty folder `dir` the keys and settings of `old`, under a new id and with
/// these nodes as its founders. It makes no data folders.
pub fn write_successor(old: &Cluster, nodes: &[Node], dir: &Path) -> Result<Cluster, Error> {
    let (node_keys, client_keys) = (old.node_keys()?, KeyFile::Client.read(&old.dir)?);
    let proof = SupersededProof::new(old.id, &node_keys.first, &client_keys.first);
    let proofs = old.supersedes.iter().chain([&proof]);
    let proofs = proofs.map(|proof| hex::encode(proof.0));
    let id = &KeyFile::Node.generate(dir)?.0[..old.id.len()];
    let sites = nodes.iter().map(|node| &node.site).unique().collect_vec();
    let all_are_standbys = nodes.iter().all(|node| node.standby);

    let (mut document, _) = Document::open(&old.dir)?;
    document.set("id", hex::encode(id));
    document.set("supersedes", toml_edit::Array::from_iter(proofs));
    document.set("min_sites", sites.len().min(old.min_sites.into()) as i64);
    if let Some(&first) = sites.first().filter(|_| !sites.contains(&&old.prefer_site)) {
        document.set("prefer_site", first);
    }
    let founder = |node: &Node| {
        let standby = node.standby && !all_are_standbys;
        node_table(&Node { standby, founding: true, ..node.clone() })
    };
    document.edit_nodes(|tables| *tables = nodes.iter().map(founder).collect());
    let (text, cluster) = document.check(dir)?;

    for (kind, keys) in [(KeyFile::Node, node_keys), (KeyFile::Client, client_keys)] {
        write_new(&kind.path(dir), &kind.text(&keys), SECRET)?;
    }
    if old.upstream.is_some() {
        let kind = KeyFile::Upstream;
        write_new(&kind.path(dir), &kind.text(&kind.read(&old.dir)?), SECRET)?;
    }
    for name in secrets::OPTIONAL {
        if let Some(text) = secrets::read(&old.dir.join(name))? {
            write_new(&dir.join(name), &text, SECRET)?;
        }
    }
    for name in [tls::CA_CERTIFICATE, tls::CERTIFICATE] {
        if let Some(text) = tls::read_public(&old.dir.join(name))? {
            write_new(&dir.join(name), &text, PUBLIC)?;
        }
    }
    write_new(&dir.join(FILE_NAME), &text, PUBLIC)?;
    flush_folder(dir)?;
    Ok(cluster)
}
