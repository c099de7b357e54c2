//! `init --http` and `--zookeeper`, and the secret files.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use diarchy::config;
use tempfile::TempDir;

use crate::harness::{Finished, ONE, Process, diarchy};

fn init(more: &[&str]) -> (TempDir, Finished) {
    let dir = TempDir::new().unwrap();
    let mut init = diarchy(["init", "--node=a1=a@127.0.0.1:7000", "--node=a2=a@127.0.0.1:7001"]);
    init.arg(dir.path()).args(more);
    (dir, Process::spawn(init).finish())
}

#[test]
fn init_writes_the_addresses_and_a_private_token() {
    let (dir, run) = init(&["--http=a2=0.0.0.0:8000", "--zookeeper=z1:2181, [::1]:2181/a/b/"]);
    run.exits(0).says("http.token");
    let cluster = config::Cluster::load(dir.path()).unwrap();
    let http: Vec<_> = cluster.nodes.iter().map(|node| node.http.as_deref()).collect();
    assert_eq!(http, [None, Some("0.0.0.0:8000")]);
    let ensemble = cluster.zookeeper.unwrap();
    assert_eq!([ensemble.servers, ensemble.path], ["z1:2181,[::1]:2181", "/a/b"]);
    let token = dir.path().join("http.token");
    assert_eq!(fs::metadata(&token).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(hex::decode(fs::read_to_string(token).unwrap().trim()).unwrap().len(), 32);
}

#[test]
fn init_explains_a_bad_address() {
    for (argument, words) in [
        ("--http=a9=127.0.0.1:80", "not a node"),
        ("--http=a1=8000", "has no port"),
        ("--zookeeper=z1/a", "has no port"),
        ("--zookeeper=z1:2181/a//b", "does not allow the path"),
        ("--zookeeper=me:hunter2@z1:2181", "zookeeper.auth"),
    ] {
        assert!(!init(&[argument]).1.exits(2).says(words).stderr.contains("hunter2"));
    }
}

#[test]
fn a_node_refuses_a_busy_http_port_and_a_token_that_anyone_can_read() {
    let cluster = ONE.create().with_http();
    let run = || Process::spawn(cluster.node_command("a1")).finish().exits(2);
    let _taken = TcpListener::bind(cluster.address("a1")).unwrap();
    run().says("for HTTP").says("remedy");
    let token = cluster.host("a1").join("http.token");
    fs::set_permissions(token, Permissions::from_mode(0o644)).unwrap();
    run().says("chmod 600");
}
