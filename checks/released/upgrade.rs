//! The runbook's upgrade, while writers and readers of both builds go on.

use rustix::process::Signal;

use crate::harness::{Cluster, FIVE, Layout, Process, THREE, Traffic};
use crate::release;

fn await_all_in_touch(cluster: &Cluster) {
    let spare = cluster.names().len() / 2;
    cluster.await_status("all are in touch", |status| status["survivable_failures"] == spare);
}

/// The reader is of the build that the writer is not.
fn upgrade(layout: Layout, is_writer_released: bool) {
    let mut cluster = release::create(layout);
    release::start_all(&mut cluster, "");
    let client = |words: &str, is_released| match is_released {
        true => Process::spawn(release::command(&cluster, &words.replacen(' ', " client ", 1))),
        false => cluster.spawn(words),
    };
    let writer = client("submit --timeout 10m", is_writer_released);
    let traffic = Traffic::between(writer, client("tail --follow", !is_writer_released));
    for name in cluster.names() {
        await_all_in_touch(&cluster);
        cluster.stop(name, Signal::TERM).exits(0);
        traffic.await_commit();
        cluster.start_all();
        // Each build leads the other in turn.
        for leader in [name, cluster.names().last().unwrap()] {
            await_all_in_touch(&cluster);
            cluster.switch_over(leader);
            traffic.await_commit();
        }
        assert!(release::run(&cluster, "status client --json").json()["nodes"][0]["up"] == true);
    }
    let lines = traffic.assert_nothing_lost(&cluster);
    assert!(release::run(&cluster, "tail client").exits(0).bodies() == lines.as_bytes());
    release::run(&cluster, "backup init file").exits(0);
    let logs = cluster.logs();
    assert!(!logs.contains("ERROR") && !logs.contains("put back"), "{logs}");
}

#[test]
fn three_nodes_upgrade_under_a_released_writer() {
    upgrade(THREE, true);
}

#[test]
fn five_nodes_in_three_sites_upgrade_under_a_released_reader() {
    upgrade(FIVE, false);
}
