//! The log and the outputs are compacted past a replica or a reader.

use std::fs;

use rustix::process::Signal;

use super::firewall::Firewall;
use super::tampering::Tampering;
use crate::harness::{Layout, ONE, eventually};
use crate::operations::{QUICK, THREE, bulky, submit_past_compaction};

#[test]
fn a_deposed_sequencer_drops_its_tail_for_a_snapshot_though_killed_in_the_transfer() {
    let Some(firewall) = Firewall::enter().filter(|_| Tampering::is_possible()) else { return };
    let mut cluster = Layout(THREE.0, &["--timeout=1s"]).create();
    cluster.set("retain", 8 << 20);
    cluster.start_all();
    let mut doomed = cluster.spawn("submit");
    doomed.write("first\n").await_lines(1);
    let old = cluster.holder("sequencer");
    firewall.isolate(&cluster, &[&old]);
    doomed.write("never committed\n");
    cluster.await_in_journal(&old, "never committed");
    drop(doomed);
    let others: Vec<_> = cluster.names().into_iter().filter(|&name| name != old).collect();
    submit_past_compaction(&cluster, &others);
    cluster.await_unlinked(&old);

    let stuck = Tampering::start(&cluster, &old, &["background"], "fdatasync:delay_enter=600s");
    firewall.heal();
    eventually("the snapshot's outputs are coming", || cluster.files(&old, ".out").get(3).cloned());
    cluster.node(&old).signal(Signal::KILL);
    drop(stuck);
    cluster.await_end(&old);
    assert!(!cluster.logs().contains("restored a peer's snapshot"));

    cluster.start_all();
    cluster.await_nodes("in_sync", &["a1", "a2", "a3"]);
    cluster.run_with("submit", "last\n").exits(0);
    cluster.assert_outputs(format!("first\n{}last\n", bulky(0..250)));
    assert_eq!(cluster.logs().matches("restored a peer's snapshot").count(), 1);
}

#[test]
fn a_reader_at_the_edge_of_what_is_kept_gets_everything_or_an_error() {
    let mut cluster = Layout(ONE.0, QUICK).create();
    // More than a node holds in memory, from where it would serve what the disk has dropped.
    cluster.set("retain", 4 << 20);
    cluster.start_all();
    let indexes = cluster.run_with("submit", bulky(0..400)).exits(0).labels();
    eventually("the oldest outputs have left the disk", || {
        let files = cluster.files("a1", ".out").into_iter().flat_map(fs::metadata);
        let is_small = files.map(|file| file.len()).sum::<u64>() < 6 << 20;
        (is_small && cluster.run("tail --after 1.0").code == Some(1)).then_some(())
    });
    cluster.stop("a1", Signal::TERM).exits(0);
    cluster.start_all();

    // A snapshot that was due at the start may drop more, once.
    let read =
        |number: usize| cluster.run(&format!("tail --after {}.{}", indexes[number], u32::MAX));
    eventually("the edge stays put", || {
        let oldest = 400 - cluster.run("tail").labels().len();
        let [before, at, after] = [oldest - 2, oldest - 1, oldest].map(read);
        (400 - cluster.run("tail").labels().len() == oldest).then(|| {
            let edge = format!("up to index {} are no longer kept", indexes[oldest - 1]);
            assert_eq!(before.exits(1).says(&edge).text(), "");
            assert!(at.exits(0).bodies() == bulky(oldest..400).as_bytes());
            assert!(after.exits(0).bodies() == bulky(oldest + 1..400).as_bytes());
        })
    });
}
