//! What an operator chooses for a cluster.

use std::time::Duration;

use super::Upstream;
use crate::protocol::{Member, NodeId, Settings};
use crate::wire::{Key, MAX_PACKET};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// A replacement has the same name and a new number, which its data folder holds.
    pub id: NodeId,
    pub name: String,
    pub site: String,
    /// `HOST:PORT`.
    pub address: String,
    /// Where it listens, if not at `address`: behind NAT, say. It may be a wildcard.
    pub listen: Option<String>,
    /// Where it serves HTTP, if it does.
    pub http: Option<String>,
    pub standby: bool,
    /// It is in the first roster. Otherwise it was admitted later.
    pub founding: bool,
    /// It has left, and is listed only because the first roster must never change.
    pub removed: bool,
}

impl Node {
    /// The listing of a member that is no founder.
    pub fn admitted(member: &Member) -> Self {
        let Member { id, name, site, address, standby, .. } = member.clone();
        let (listen, http) = (None, None);
        Self { id, name, site, address, listen, http, standby, founding: false, removed: false }
    }

    /// The address that its socket is bound to.
    pub fn local_address(&self) -> &str {
        self.listen.as_ref().unwrap_or(&self.address)
    }

    pub fn member(&self) -> Member {
        Member {
            id: self.id,
            name: self.name.clone(),
            site: self.site.clone(),
            address: self.address.clone(),
            standby: self.standby,
            incarnation: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub nodes: Vec<Node>,
    /// By default 1 for one site, and 2 for three or more. Two sites have no default.
    pub min_sites: Option<u8>,
    /// By default the first node's.
    pub prefer_site: Option<String>,
    /// T.
    pub timeout: Duration,
    /// t0.
    pub recovery_time: Duration,
    /// k: how much longer a fault counts in a larger cluster.
    pub fault_growth: f64,
    pub resizing: bool,
    pub classic_layout: bool,
    /// The largest IP packet that a link tries.
    pub max_packet: usize,
    pub app: String,
    /// For the application to read, with [`toml::Table::try_into`].
    pub app_settings: toml::Table,
    /// The bytes of outputs to keep. `None` keeps all.
    pub retain: Option<u64>,
    /// How long a client's session outlives its last message.
    pub session_expiry: Duration,
    /// With a stage downstream more than this many bytes behind, messages are refused.
    pub stage_backlog: u64,
    /// With its client key. [`Self::consume`] sets it.
    pub upstream: Option<(Upstream, Key)>,
    /// `HOST:PORT[,...][/PATH]`.
    pub zookeeper: Option<String>,
}

impl Default for Spec {
    fn default() -> Self {
        let Settings { timeout, recovery_time, resizing, classic_layout, .. } = Settings::default();
        Self {
            nodes: Vec::new(),
            min_sites: None,
            prefer_site: None,
            timeout,
            recovery_time,
            fault_growth: 1.0,
            resizing,
            classic_layout,
            max_packet: MAX_PACKET,
            app: "log".into(),
            app_settings: toml::Table::new(),
            retain: None,
            session_expiry: Duration::from_secs(24 * 3600),
            stage_backlog: 1 << 30,
            upstream: None,
            zookeeper: None,
        }
    }
}

impl Spec {
    pub(super) fn serves_http(&self) -> bool {
        self.nodes.iter().any(|node| node.http.is_some())
    }

    /// Adds a founding node, with the next number.
    pub fn add_node(&mut self, name: &str, site: &str, address: &str) -> &mut Node {
        // A list long enough to run out of numbers is refused for its length.
        let number = (self.nodes.len() + 1).min(usize::from(NodeId::COUNT - 1));
        self.nodes.push_mut(Node {
            id: NodeId::new(number as u8),
            name: name.into(),
            site: site.into(),
            address: address.into(),
            listen: None,
            http: None,
            standby: false,
            founding: true,
            removed: false,
        })
    }
}
