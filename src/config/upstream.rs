//! The `[upstream]` table of a stage: whose outputs it consumes, and how to reach them.

use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;
use toml::{Spanned, Value};

use super::duration::format_duration;
use super::error::Mistake;
use super::file::{TIMEOUTS, duration, hexadecimal};
use super::nodes::{self, NodeTable};
use super::template::{self, quoted};
use super::{Cluster, Error, KeyFile, Node, Spec};
use crate::service::{Position, StageToken};
use crate::wire::{Identity, Key, Options, PublicKey, sha256};

/// The bytes of an application's name that go into a stage's, which must stay a valid label.
const NAME_STEM: usize = 48;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upstream {
    /// The name by which the upstream knows this stage.
    pub stage: String,
    /// Where a new stage starts.
    pub after: Position,
    pub id: [u8; 16],
    pub public_key: PublicKey,
    pub timeout: Duration,
    pub nodes: Vec<Node>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UpstreamTable {
    stage: Spanned<String>,
    after: Option<Spanned<String>>,
    id: Spanned<String>,
    public_key: Spanned<String>,
    timeout: Option<Spanned<Value>>,
    node: Vec<NodeTable>,
}

impl UpstreamTable {
    pub(super) fn check(self) -> Result<Upstream, Mistake> {
        let position = |text: Spanned<String>| {
            let cause = format!("after cannot be {:?}", text.get_ref());
            text.get_ref().parse().map_err(|form| Mistake::new(text.span(), cause, form))
        };
        if self.node.is_empty() {
            let remedy = "list its nodes, each in an [[upstream.node]] table";
            return Err(Mistake::new(self.id.span(), "the upstream has no node", remedy));
        }
        Ok(Upstream {
            stage: nodes::label("name for a stage", &self.stage, char::is_alphanumeric)?,
            after: self.after.map(position).transpose()?.unwrap_or(Position::START),
            id: hexadecimal("id", &self.id)?,
            public_key: PublicKey(hexadecimal("public_key", &self.public_key)?),
            timeout: duration("timeout", self.timeout, TIMEOUTS)?
                .unwrap_or(Spec::default().timeout),
            nodes: nodes::check(&self.node)?,
        })
    }
}

impl Upstream {
    pub(super) fn text(&self) -> String {
        let (id, public_key) = (hex::encode(self.id), hex::encode(self.public_key.0));
        let (stage, timeout) = (quoted(&self.stage), quoted(&format_duration(self.timeout)));
        let after = match self.after {
            Position::START => String::new(),
            after => format!("# Where this stage started.\nafter = \"{after}\"\n"),
        };
        let nodes = template::nodes("upstream.node", &self.nodes);
        format!(
            r#"
# The cluster whose outputs are this one's only messages. Its client key is in upstream.key.
[upstream]
# The name by which it knows this stage. Never change it.
stage = {stage}
{after}# Copied from its cluster file: keep them in step with that.
id = "{id}"
public_key = "{public_key}"
timeout = {timeout}
{nodes}"#
        )
    }
}

impl Spec {
    /// Makes it a stage that consumes the outputs of `upstream` after a position. Call it once the
    /// nodes and the application are set.
    pub fn consume(&mut self, upstream: &Cluster, after: Position) -> Result<(), Error> {
        let key = KeyFile::Client.read(&upstream.dir)?.first;
        let Key(random) = KeyFile::Upstream.generate(&upstream.dir)?;
        let stem = &self.app[..self.app.floor_char_boundary(NAME_STEM)];
        let is_ours = |site: &&str| self.nodes.iter().any(|it| it.site == *site && !it.standby);
        let site = upstream.usual_processor_site().filter(is_ours).map(str::to_owned);
        self.prefer_site = self.prefer_site.take().or(site);
        let table = Upstream {
            stage: format!("{stem}-{}", hex::encode(&random[..4])),
            after,
            id: upstream.id,
            public_key: upstream.public_key,
            timeout: upstream.timeout,
            nodes: upstream.nodes.clone(),
        };
        self.upstream = Some((table, key));
        Ok(())
    }
}

impl Cluster {
    /// For the link on which a stage's node reads `upstream`.
    pub fn upstream_options(&self, upstream: &Upstream) -> Result<Options, Error> {
        let client_key = KeyFile::Upstream.read(&self.dir)?.first;
        let identity = Identity::Client { client_key, nodes: upstream.public_key };
        Ok(Options::new(upstream.id, identity, upstream.timeout))
    }

    /// By which the upstream tells this stage from its other clients: one for each node key.
    pub fn stage_tokens(&self, upstream: &Upstream) -> Result<Vec<StageToken>, Error> {
        let token = |key: &Key| {
            let digest = sha256(&[b"diarchy stage", &key.0, upstream.stage.as_bytes()]);
            std::array::from_fn(|place| digest[place])
        };
        Ok(self.node_keys()?.iter().map(token).collect())
    }

    /// A guess, to start a stage in the right site. The running stage follows the real processor.
    fn usual_processor_site(&self) -> Option<&str> {
        let sites = self.contacts().filter(|node| !node.standby).sorted_by_key(|node| node.id);
        let mut sites = sites.map(|node| &*node.site);
        let apart = sites.find(|&site| site != self.prefer_site && !self.classic_layout);
        apart.or(Some(&self.prefer_site))
    }
}
