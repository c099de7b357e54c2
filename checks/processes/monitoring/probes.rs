//! Health, readiness, status and metrics.

use std::net::TcpStream;
use std::process::Command;

use rustix::process::Signal;

use crate::harness::{ONE, Process, THREE, eventually, numbered};
use crate::needs::or_skip;

#[test]
fn a_node_is_healthy_alone_and_ready_only_with_a_quorum() {
    let mut cluster = THREE.create().with_http();
    cluster.start("a1");
    assert_eq!(cluster.get("a1", "/health").json()["ok"], true);
    cluster.get("a1", "/ready").fails(503, "no sequencer");
    assert_eq!(cluster.get("a1", "/status").json()["can_commit"], false);
    cluster.get("a1", "/nothing").fails(404, "/metrics");

    cluster.start_all();
    eventually("it is ready", || (cluster.get("a1", "/ready").status == 200).then_some(()));
    eventually("both give the same status", || {
        (cluster.get("a1", "/status").json() == cluster.run("status --json").json()).then_some(())
    });

    cluster.kill("a2");
    cluster.kill("a3");
    cluster.await_metric("a1", "has_sequencer", |it| it == 0.0);
    cluster.get("a1", "/ready").fails(503, "no sequencer");
}

#[test]
fn the_metrics_follow_commits_and_a_failover_and_promtool_accepts_them() {
    let mut cluster = THREE.create().with_http().started();
    cluster.run_with("submit", numbered(0..20)).exits(0);
    let old = cluster.holder("sequencer");
    cluster.kill(&old);
    cluster.run_with("submit", numbered(20..40)).exits(0);
    let new = eventually("a sequencer has timed a commit", || {
        cluster.run_with("submit", "one more").exits(0);
        let new = cluster.holder("sequencer");
        (cluster.metric(&new, "commit_latency_seconds_count") > Some(0.0)).then_some(new)
    });
    cluster.await_metric(&new, "elections_won_total", |it| it >= 1.0);
    cluster.await_metric(&new, "commit_latency_seconds_sum", |it| it > 0.0);
    cluster.await_metric(&new, "flush_latency_seconds_sum", |it| it > 0.0);
    cluster.await_metric(&new, "applied_index", |it| it > 40.0);
    cluster.await_metric(&new, &format!("member_in_sync{{member=\"{old}\"}}"), |it| it == 0.0);
    let page = eventually("the sequencer tells of lag", || {
        let page = cluster.get(&cluster.holder("sequencer"), "/metrics").body;
        page.contains(&format!("diarchy_member_lag_entries{{member=\"{old}\"}} ")).then_some(page)
    });
    let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    sender.send_to(b"garbage", cluster.address(&new)).unwrap();
    cluster.await_metric(&new, "dropped_datagrams_total{cause=\"garbage\"}", |it| it == 1.0);

    let found = Command::new("promtool").arg("--version").output();
    if or_skip(found).is_some() {
        let mut promtool = Command::new("promtool");
        promtool.args(["check", "metrics"]);
        Process::spawn(promtool).write(page).finish().exits(0);
    }
}

#[test]
fn callers_that_hang_hold_up_neither_commits_nor_a_stop() {
    let mut cluster = ONE.create().with_http().started();
    let _idle: Vec<_> = (0..300).map(|_| TcpStream::connect(cluster.address("a1"))).collect();
    cluster.run_with("submit", numbered(0..20)).exits(0);
    cluster.stop("a1", Signal::TERM).exits(0);
}
