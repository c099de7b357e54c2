//! A peer's name does not resolve, and later moves.

use std::fs;
use std::process::Command;

use super::firewall::Firewall;
use crate::harness::{Cluster, numbered};
use crate::operations::THREE;

/// In place, since the file is mounted.
fn write_hosts(cluster: &Cluster, name: &str, known: &[(&str, &str)]) {
    let lines: String = known.iter().map(|(peer, host)| format!("{host} {peer}.test\n")).collect();
    fs::write(cluster.host(name).join("hosts"), lines).unwrap();
}

fn start(cluster: &mut Cluster, name: &str) {
    let node = cluster.node_command(name);
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", r#"mount --bind "$0" /etc/hosts && exec "$@""#]);
    command.arg(cluster.host(name).join("hosts")).arg(node.get_program()).args(node.get_args());
    cluster.start_with(name, command);
}

#[test]
fn a_peer_is_found_once_its_name_resolves_and_again_when_it_moves() {
    // No question about a name can leave this network.
    let Some(_network) = Firewall::enter() else { return };
    let mut cluster = THREE.start();
    cluster.run_with("submit", numbered([0])).exits(0);
    cluster.kill_all();
    let home = cluster.address("a3").ip().to_string();
    for name in cluster.names() {
        for peer in cluster.names() {
            let address = cluster.address(peer);
            cluster.edit_file(
                name,
                &address.to_string(),
                &format!("{peer}.test:{}", address.port()),
            );
        }
    }
    let pair = [("a1", home.as_str()), ("a2", home.as_str())];
    for name in ["a1", "a2"] {
        write_hosts(&cluster, name, &pair);
        start(&mut cluster, name);
    }
    cluster.run_with("submit", numbered([1])).exits(0);
    assert!(cluster.logs().contains("cannot resolve"));

    // It knows only its own name, so it is the others that must call it.
    for (host, number) in [(home.as_str(), 2), ("127.0.0.2", 3)] {
        write_hosts(&cluster, "a3", &[("a3", host)]);
        start(&mut cluster, "a3");
        for name in ["a1", "a2"] {
            write_hosts(&cluster, name, &[pair[0], pair[1], ("a3", host)]);
        }
        let line = numbered([number]);
        cluster.run_with("submit", &line).exits(0);
        cluster.await_in_journal("a3", line.trim());
        cluster.kill("a3");
    }
    cluster.assert_outputs(numbered(0..4));
}
