//! More passes through a node than it may hold, while a replica or readers take none of it.

use std::fs;
use std::time::Duration;

use diarchy::client::Reading;
use rustix::process::Signal;

use super::follower;
use super::tampering::{FLUSHERS, Tampering};
use crate::harness::{Cluster, Layout, ONE, THREE};

const LINES: usize = 400;
const LINE: usize = 256 << 10;

/// Sends 100 MiB, and checks that no node has ever held as much.
fn flood(cluster: &Cluster) {
    let line = "x".repeat(LINE) + "\n";
    let mut submit = cluster.spawn("submit --timeout 60s");
    for _ in 0..LINES {
        submit.write(&line);
    }
    submit.finish().exits(0);
    for name in cluster.names() {
        let status = fs::read_to_string(format!("/proc/{}/status", cluster.node(name).child.id()));
        let status = status.unwrap();
        let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
        let peak = peak.unwrap().parse::<usize>().unwrap() << 10;
        assert!(peak < LINES * LINE, "{name} has held {} MiB", peak >> 20);
    }
}

#[test]
fn a_replica_with_a_slow_disk_costs_bounded_memory() {
    if !Tampering::is_possible() {
        return;
    }
    let cluster = THREE.start();
    let _slow =
        Tampering::start(&cluster, &follower(&cluster), FLUSHERS, "fdatasync:delay_enter=2s");
    flood(&cluster);
}

#[test]
fn a_hundred_frozen_readers_cost_bounded_memory_and_then_go_on() {
    let cluster = Layout(ONE.0, &["--timeout=1s"]).start();
    cluster.run_with("submit", "first\n").exits(0);
    let client = cluster.client().with_timeout(Duration::from_secs(120));
    let reader = |_| {
        let mut tail = client.tail(Reading { follow: true, ..Reading::default() }).unwrap();
        assert_eq!(tail.next().unwrap().unwrap().bytes, "first");
        tail
    };
    let mut unread: Vec<_> = (0..100).map(reader).collect();
    let frozen = cluster.spawn("tail --follow");
    frozen.await_lines(1);
    frozen.signal(Signal::STOP);
    flood(&cluster);

    frozen.signal(Signal::CONT);
    frozen.await_lines(2);
    let outputs = unread.swap_remove(0).take(LINES).map(Result::unwrap);
    let indexes: Vec<_> = outputs.map(|output| output.position.index).collect();
    assert!(indexes.is_sorted_by(|earlier, later| earlier < later));
}
