//! The log and the outputs are compacted past a replica or a reader.

use std::fs;

use rustix::process::Signal;

use super::firewall::Firewall;
use super::tampering::Tampering;
use crate::harness::{Layout, ONE, eventually};
use crate::operations::{QUICK, THREE, bulky};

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
    // A burst would make one snapshot, and the log is compacted only up to the one before.
    for first in (0..250).step_by(10) {
        cluster.run_with("submit", bulky(first..first + 10)).exits(0);
    }
    // Until its links are given up, they still hold the entries, and would deliver them.
    eventually("the links to it have closed", || {
        let report = cluster.client().status().unwrap();
        let id = report.roster.named(&old)?.id;
        (report.those(|node| node.id != id && !node.linked.contains(id)).len() == 2).then_some(())
    });

    let stuck = Tampering::start(&cluster, &old, "chores", "fdatasync:delay_enter=600s");
    firewall.heal();
    eventually("a snapshot is on its way", || cluster.files(&old, "incoming").pop());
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
    cluster.set("retain", 1 << 20);
    cluster.start_all();
    let indexes = cluster.run_with("submit", bulky(0..400)).exits(0).labels();
    cluster.stop("a1", Signal::TERM).exits(0);
    let outputs = cluster.files("a1", ".out");
    let size: u64 = outputs.iter().map(|path| fs::metadata(path).unwrap().len()).sum();
    assert!(size < 6 << 20, "{size} bytes are kept");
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
