//! Cuts links between nodes on a loopback of the test's own.

use super::network::Namespace;
use crate::harness::Cluster;
use crate::needs;

pub struct Firewall(Namespace);

impl Firewall {
    /// Moves the test into a network of its own. Call it before making the cluster.
    pub fn enter() -> Option<Self> {
        needs::or_skip(Namespace::new().and_then(|it| it.join().map(|()| Self(it))))
    }

    /// In both directions, and in place of any earlier cut. Clients still reach everyone.
    pub fn cut(&self, cluster: &Cluster, one: &[&str], other: &[&str]) {
        let (one, other) = (ports(cluster, one), ports(cluster, other));
        let rule = |from, to| format!("udp sport {from} udp dport {to} drop");
        self.0.filter(&[rule(&one, &other), rule(&other, &one)]).unwrap();
    }

    pub fn isolate(&self, cluster: &Cluster, nodes: &[&str]) {
        let mut others = cluster.names();
        others.retain(|name| !nodes.contains(name));
        self.cut(cluster, nodes, &others);
    }

    pub fn drop_replies_to_clients(&self, cluster: &Cluster) {
        let nodes = ports(cluster, &cluster.names());
        self.0.filter(&[format!("udp sport {nodes} udp dport != {nodes} drop")]).unwrap();
    }

    /// The kernel refuses to send a longer packet.
    pub fn set_mtu(&self, bytes: usize) {
        self.0.run("ip", &format!("link set lo mtu {bytes}")).unwrap();
    }

    /// Longer packets vanish on the way, in place of any cut. Loopback is made to carry each
    /// datagram apart, as a real link does.
    pub fn drop_longer_than(&self, bytes: usize) {
        self.0.run("ip", "link set lo gso_max_segs 1").unwrap();
        self.0.filter(&[format!("meta length > {bytes} drop")]).unwrap();
    }

    /// The kernel refuses every send to the node.
    pub fn prohibit(&self, cluster: &Cluster, name: &str) {
        let port = cluster.address(name).port();
        let chain = "add chain inet faults leaving { type filter hook output priority 0 ; }";
        let rule = format!("add rule inet faults leaving udp dport {port} drop");
        self.0.run("nft", &format!("{chain} ; {rule}")).unwrap();
    }

    pub fn heal(&self) {
        self.0.filter(&[]).unwrap();
    }
}

fn ports(cluster: &Cluster, nodes: &[&str]) -> String {
    let ports: Vec<_> = nodes.iter().map(|name| cluster.address(name).port().to_string()).collect();
    format!("{{ {} }}", ports.join(", "))
}
