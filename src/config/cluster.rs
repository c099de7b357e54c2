//! A cluster file that has been checked, and what follows from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use super::{Ensemble, Error, FILE_NAME, HttpTls, KeyFile, Node, Upstream, file};
use crate::protocol::{Member, NodeId, Roster, Settings};
use crate::wire::{Identity, Keys, Options, PublicKey, SupersededProof};

/// It gives only the first roster, and whom to contact: the log holds the roster in force.
/// [`super::Spec`] describes the settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub dir: PathBuf,
    pub id: [u8; 16],
    pub public_key: PublicKey,
    /// The clusters that a takeover or a restore founded this one in place of.
    pub supersedes: Vec<SupersededProof>,
    pub nodes: Vec<Node>,
    pub min_sites: u8,
    pub prefer_site: String,
    pub timeout: Duration,
    pub recovery_time: Duration,
    pub fault_growth: f64,
    pub resizing: bool,
    pub classic_layout: bool,
    pub max_packet: usize,
    pub app: String,
    pub app_settings: toml::Table,
    pub retain: Option<u64>,
    pub session_expiry: Duration,
    pub stage_backlog: u64,
    pub upstream: Option<Upstream>,
    pub zookeeper: Option<Ensemble>,
    pub http_tls: HttpTls,
    /// By node, those that are not in `dir`. [`Self::keep_data_in`] adds one.
    pub data_folders: BTreeMap<String, PathBuf>,
}

impl Cluster {
    /// Reads `cluster.toml` in `dir`. The keys are read only when asked for.
    pub fn load(dir: impl AsRef<Path>) -> Result<Self, Error> {
        let dir = dir.as_ref();
        file::parse(dir, &file::read(dir)?)
    }

    pub fn settings(&self) -> Settings {
        Settings {
            timeout: self.timeout,
            recovery_time: self.recovery_time,
            min_sites: self.min_sites,
            classic_layout: self.classic_layout,
            resizing: self.resizing,
            ..Settings::default()
        }
    }

    /// The order of the tables in the file makes no difference to it.
    pub fn founding_roster(&self) -> Roster {
        let founders = self.nodes.iter().filter(|node| node.founding);
        // `min_sites` may have been raised for sites that joined later.
        let sites = founders.clone().map(|node| &node.site).unique().count() as u8;
        let members = founders.sorted_by_key(|node| node.id).map(Node::member).collect();
        Roster::founding(members, self.min_sites.min(sites), self.prefer_site.clone())
    }

    /// The nodes that have not been removed, numbered from 0 as if they founded the cluster today.
    pub fn layout(&self) -> Roster {
        let nodes = self.contacts().sorted_by_key(|node| node.id);
        let member =
            |(number, node): (u8, &Node)| Member { id: NodeId::new(number), ..node.member() };
        Roster::founding(
            (0..).zip(nodes).map(member).collect(),
            self.min_sites,
            self.prefer_site.clone(),
        )
    }

    /// The nodes that have not been removed.
    pub fn contacts(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| !node.removed)
    }

    pub fn node(&self, name: &str) -> Result<&Node, Error> {
        self.contacts().find(|node| node.name == name).ok_or_else(|| {
            let names = self.contacts().map(|node| &node.name).join(", ");
            Error::new(
                &self.dir.join(FILE_NAME),
                format!("there is no node named {name:?}"),
                format!("choose one of {names}, or copy the current file to this host"),
            )
        })
    }

    pub fn data_folder(&self, name: &str) -> PathBuf {
        self.data_folders.get(name).cloned().unwrap_or_else(|| self.dir.join("data").join(name))
    }

    /// For a node's endpoint. `id` is the one in its data folder.
    pub fn node_options(&self, id: NodeId) -> Result<Options, Error> {
        let (node_keys, client_keys) = (self.node_keys()?, KeyFile::Client.read(&self.dir)?);
        if client_keys.iter().any(|key| node_keys.iter().contains(&key)) {
            return Err(Error::new(
                &KeyFile::Client.path(&self.dir),
                "it holds the node key, so any client could pose as a node",
                "restore the client.key that `init` wrote",
            ));
        }
        if client_keys.iter().any(|key| key.is_named()) {
            return Err(Error::new(
                &KeyFile::Client.path(&self.dir),
                "it holds a named client's key, which would then have every right",
                "restore the client.key that `init` wrote",
            ));
        }
        let options = self.options(Identity::Node { id, node_keys, client_keys });
        Ok(Options { supersedes: self.supersedes.clone(), ..options })
    }

    /// For a client's endpoint, which needs only the client key.
    pub fn client_options(&self) -> Result<Options, Error> {
        let client_key = KeyFile::Client.read(&self.dir)?.first;
        Ok(self.options(Identity::Client { client_key, nodes: self.public_key }))
    }

    /// For the endpoint of a named client whose key has come some other way than in a file.
    #[cfg(feature = "gateway")]
    pub(crate) fn options_under(&self, client_key: crate::wire::Key) -> Options {
        self.options(Identity::Client { client_key, nodes: self.public_key })
    }

    /// For the endpoint of a command that changes the cluster, which needs the node key.
    pub fn operator_options(&self) -> Result<Options, Error> {
        Ok(self.options(Identity::Operator { node_key: self.node_keys()?.first }))
    }

    /// For an endpoint under each key in the node key's file, or else in the client key's.
    pub(crate) fn options_under_each_key(&self, kind: KeyFile) -> Result<Vec<Options>, Error> {
        let identity = |key: &crate::wire::Key| match kind {
            KeyFile::Node => Identity::Operator { node_key: key.clone() },
            _ => Identity::Client { client_key: key.clone(), nodes: self.public_key },
        };
        Ok(kind.read(&self.dir)?.iter().map(|key| self.options(identity(key))).collect())
    }

    fn options(&self, identity: Identity) -> Options {
        Options { max_packet: self.max_packet, ..Options::new(self.id, identity, self.timeout) }
    }

    pub(crate) fn node_keys(&self) -> Result<Keys, Error> {
        let keys = KeyFile::Node.read(&self.dir)?;
        if keys.iter().any(|key| key.public() == self.public_key) {
            return Ok(keys);
        }
        Err(Error::new(
            &KeyFile::Node.path(&self.dir),
            "no key in it matches public_key in cluster.toml",
            "copy both files from the same cluster folder",
        ))
    }
}
