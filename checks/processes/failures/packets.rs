//! Packets that the kernel refuses to send, or that are too large for their path.

use std::net::UdpSocket;
use std::time::{Duration, Instant};

use super::firewall::Firewall;
use crate::harness::{Cluster, PATIENCE, THREE};
use crate::status::await_condition;

/// Enough for every link to try every size.
fn assert_carries_long_lines(cluster: &Cluster, earlier: &str) -> String {
    let lines = ("x".repeat(500_000) + "\n").repeat(4);
    let submit = cluster.run_with("submit --timeout 60s", &lines).exits(0);
    cluster.assert_outputs(earlier.to_owned() + &lines);
    assert!(!(submit.stderr + &cluster.logs()).contains("cannot send"));
    lines
}

#[test]
fn no_packet_is_too_large_for_the_interface_even_when_its_mtu_is_lowered() {
    let Some(network) = Firewall::enter() else { return };
    network.set_mtu(4000);
    let cluster = THREE.start();
    let earlier = assert_carries_long_lines(&cluster, "");
    network.set_mtu(1300);
    assert_carries_long_lines(&cluster, &earlier);
}

#[test]
fn packets_that_start_to_vanish_on_the_way_are_made_smaller() {
    let Some(network) = Firewall::enter() else { return };
    let cluster = THREE.start();
    let earlier = assert_carries_long_lines(&cluster, "");
    network.drop_longer_than(1500);
    assert_carries_long_lines(&cluster, &earlier);
}

#[test]
fn a_backup_is_not_broken_off_by_a_narrow_path() {
    let Some(network) = Firewall::enter() else { return };
    let cluster = THREE.start();
    cluster.run_with("submit", "x".repeat(50_000) + "\n").exits(0);
    network.set_mtu(1500);
    cluster.operate("backup init file").exits(0);
}

#[test]
fn a_send_that_fails_is_logged_and_shown() {
    let Some(network) = Firewall::enter() else { return };
    let cluster = THREE.start();
    network.prohibit(&cluster, "a3");
    let cause = format!("cannot send to {} (Operation not permitted", cluster.address("a3"));
    assert!(await_condition(&cluster, "a1", "send_failed")["cause"].to_string().contains(&cause));
    await_condition(&cluster, "a3", "send_failed");
    cluster.run("status").says("sends that failed on a1: ");
    assert!(cluster.node("a1").stderr().contains("cannot send"));
    cluster.run_with("submit", "one\n").exits(0).says("cannot send");
}

#[test]
fn a_name_that_does_not_resolve_is_shown() {
    // No question about a name can leave this network.
    let Some(_network) = Firewall::enter() else { return };
    let mut cluster = THREE.start();
    cluster.kill("a3");
    cluster.edit_file("client", &cluster.address("a3").to_string(), "a3.test:7000");
    await_condition(&cluster, "a3", "unresolved");
}

#[test]
fn calls_to_a_node_that_is_down_grow_rare_and_it_is_taken_back_on_its_return() {
    let mut cluster = THREE.start();
    cluster.stop("a3", rustix::process::Signal::TERM);
    let port = UdpSocket::bind(cluster.address("a3")).unwrap();
    port.set_read_timeout(Some(PATIENCE)).unwrap();
    // Counted, since a busy machine only makes calls rarer. Without backoff these take 1.6 s.
    let (began, mut calls) = (Instant::now(), 0);
    while calls < 25 && began.elapsed() < Duration::from_secs(3) {
        calls += u32::from(port.recv_from(&mut [0; 2000]).unwrap().1 == cluster.address("a1"));
    }
    assert!(began.elapsed() >= Duration::from_secs(3), "25 calls in {:?}", began.elapsed());
    drop(port);
    cluster.start_all();
    cluster.await_nodes("in_sync", &cluster.names());
}
