//! The last blocks of a log are garbled or zeroed, after what they hold was acknowledged.

use std::fs;

use crate::harness::{Cluster, ONE, Process, numbered};
use crate::operations::THREE;

const BLOCK: usize = 4096;

/// A flush for each of 40 lines.
fn submit_one_by_one(cluster: &Cluster) {
    let mut submit = cluster.spawn("submit");
    (0..40).for_each(|number| submit.write(numbered([number])).await_lines(number + 1));
    submit.finish().exits(0);
}

/// Fills the block that holds the last line with a byte, or all from there to the end of the file.
fn destroy_last_line(cluster: &Cluster, name: &str, byte: u8, to_the_end: bool) {
    let holds = |block: &[u8], text: &[u8]| block.windows(text.len()).any(|it| it == text);
    let path = cluster.files(name, ".log").pop().unwrap();
    let mut bytes = fs::read(&path).unwrap();
    let start = BLOCK * bytes.chunks(BLOCK).position(|it| holds(it, b"order,39,")).unwrap();
    assert!(!holds(&bytes[start..start + BLOCK], b"order,38,"), "two flushes share a block");
    let end = if to_the_end { bytes.len() } else { start + BLOCK };
    bytes[start..end].fill(byte);
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_node_on_its_own_refuses_a_log_whose_end_is_destroyed() {
    for (byte, to_the_end) in [(0xa7, false), (0, false), (0, true)] {
        let mut cluster = ONE.start();
        submit_one_by_one(&cluster);
        cluster.kill("a1");
        destroy_last_line(&cluster, "a1", byte, to_the_end);
        Process::spawn(cluster.node_command("a1")).await_end().exits(2).says("the log is damaged");
    }
}

#[test]
fn a_node_whose_log_has_lost_its_end_casts_no_vote_until_it_is_repaired() {
    let mut cluster = THREE.start();
    cluster.kill("a3");
    submit_one_by_one(&cluster);
    cluster.kill_all();
    destroy_last_line(&cluster, "a2", 0, true);
    cluster.start("a2");
    cluster.start("a3");
    cluster.await_status("a2 is repairing", |it| it["warnings"].to_string().contains("a2 found"));
    cluster.run_with("submit --timeout 2s", "never\n").exits(1);
    cluster.start_all();
    cluster.assert_outputs(numbered(0..40));
}

#[test]
fn a_write_that_is_torn_on_every_node_at_once_stops_none() {
    let mut cluster = THREE.start();
    submit_one_by_one(&cluster);
    cluster.kill_all();
    for name in cluster.names() {
        let path = cluster.files(name, ".log").pop().unwrap();
        let mut bytes = fs::read(&path).unwrap();
        let end = bytes.iter().rposition(|&byte| byte != 0).unwrap().next_multiple_of(BLOCK);
        bytes[end..end + BLOCK].fill(0xa7);
        fs::write(path, bytes).unwrap();
    }
    // Two are enough, so neither is in doubt.
    cluster.start("a1");
    cluster.start("a2");
    cluster.run_with("submit --timeout 60s", numbered([40])).exits(0);
    cluster.start_all();
    cluster.assert_outputs(numbered(0..41));
    assert_eq!(cluster.logs().matches("cut off a torn write").count(), 3);
}

#[test]
fn the_padding_of_small_flushes_counts_towards_a_snapshot() {
    let mut cluster = ONE.create();
    cluster.set("retain", 2 << 20);
    cluster.start_all();
    let first = cluster.files("a1", ".log").remove(0);
    let mut submit = cluster.spawn("submit");
    // Their entries weigh a small part of the 256 KiB after which a snapshot is due.
    (0..400).for_each(|number| submit.write(numbered([number])).await_lines(number + 1));
    crate::harness::eventually("the log is compacted", || (!first.exists()).then_some(()));
}
