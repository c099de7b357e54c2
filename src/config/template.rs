//! Writes the text of `cluster.toml`, with its comments.

use std::fmt::Display;

use toml::{Table, Value};

use super::document::node_table;
use super::duration::format_duration;
use super::{FORMAT_VERSION, Node, Spec};
use crate::wire::PublicKey;

pub fn cluster(id: [u8; 16], public_key: PublicKey, spec: &Spec) -> String {
    let duration = |duration| quoted(&format_duration(duration));
    let (id, public_key) = (hex::encode(id), hex::encode(public_key.0));
    let min_sites = optional("min_sites", spec.min_sites, "2");
    let prefer_site = optional("prefer_site", spec.prefer_site.as_deref().map(quoted), "\"east\"");
    let retain = optional("retain", spec.retain, "10_000_000_000");
    let (timeout, recovery_time) = (duration(spec.timeout), duration(spec.recovery_time));
    let (session_expiry, app) = (duration(spec.session_expiry), quoted(&spec.app));
    let Spec { resizing, classic_layout, stage_backlog, .. } = spec;
    // Left out by default, since 0.1.0 would send packets of that size without trying them first.
    let max_packet = Some(spec.max_packet).filter(|&size| size != Spec::default().max_packet);
    let max_packet = optional("max_packet", max_packet, "1500");
    let upstream = spec.upstream.as_ref().map(|(upstream, _)| upstream.text()).unwrap_or_default();
    let zookeeper = optional(
        "zookeeper",
        spec.zookeeper.as_deref().map(quoted),
        "\"zk1:2181,zk2:2181/diarchy\"",
    );
    // Without HTTP the key is left out, so that clients of release 0.1.0 can read the file.
    let unless_loopback = quoted("unless-loopback");
    let http_tls = spec.serves_http().then_some(&unless_loopback);
    let http_tls = optional("http_tls", http_tls, &unless_loopback);
    let fault_growth = Value::Float(spec.fault_growth);
    let app_settings =
        Table::from_iter([("app_settings".into(), spec.app_settings.clone().into())]);
    let nodes = nodes("node", &spec.nodes);
    format!(
        r#"# A diarchy cluster. Every node and client needs a copy of this file; it holds no secret.
# A node reads it when it starts, and reports any peer whose settings differ.
format = {FORMAT_VERSION}

# Binds keys and data folders to this cluster. Never change it.
id = "{id}"
# The public half of node.key, by which clients know a real node.
public_key = "{public_key}"

# How many sites must hold a message before it commits.
{min_sites}
# Where the sequencer should be: near those who submit. `switchover` moves it later.
{prefer_site}
# T: silence for this long is taken for a failure. Keep it well above a round trip plus a flush.
timeout = {timeout}
# t0: how long a failed node usually takes to return.
recovery_time = {recovery_time}
# k: among n followers, a fault counts against a node for 2*t0 + t0*ln(k*n + 1).
fault_growth = {fault_growth}
# Whether voters that stay silent are retired, so that the rest can survive further failures.
resizing = {resizing}
# Whether the sequencer is also the processor. It suits clients that wait in the sequencer's site.
classic_layout = {classic_layout}

# The largest IP packet that a link tries, in bytes. Each finds what its path carries, up to 9000.
{max_packet}
# The bytes of outputs that each node keeps. Without it, none is ever dropped.
{retain}
# Outputs that a stage downstream has yet to consume are always kept. Beyond this many bytes of
# them, messages are refused.
stage_backlog = {stage_backlog}
# How long a client may stay away and still resume its session.
session_expiry = {session_expiry}

# Where HTTP has TLS: "unless-loopback", "always" or "never". Without this line, it has none.
{http_tls}

# A ZooKeeper ensemble in which to register the nodes and publish the roles. Nothing depends on it.
{zookeeper}
# The session timeout to ask it for.
# zookeeper_timeout = "10s"

# What the nodes do with each message, and that application's own settings.
app = {app}
{app_settings}{upstream}
# The founding nodes, and whom to contact. Once the cluster has run, change its members with
# `diarchy member`: here, edit only addresses. A line such as http = "127.0.0.1:8000" makes a node
# serve health, metrics and clients there. In a container or behind NAT, add listen = "0.0.0.0:7000".
{nodes}"#
    )
}

pub fn nodes(key: &str, nodes: &[Node]) -> String {
    nodes.iter().map(|node| format!("\n[[{key}]]\n{}", node_table(node))).collect()
}

pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

fn optional(key: &str, value: Option<impl Display>, example: &str) -> String {
    value.map_or_else(|| format!("# {key} = {example}"), |value| format!("{key} = {value}"))
}
