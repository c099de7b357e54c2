//! Signals that a host sends in the ordinary way, and those that a parent left blocked or ignored.

use std::fs;

use rustix::process::Signal;

use super::{under, with_child_that_first_runs};
use crate::harness::{ONE, Process, THREE, eventually};

const PARENTS: [[&str; 2]; 2] = [["env", "--ignore-signal"], ["env", "--block-signal"]];

/// Prints which signals are blocked and ignored.
const SHOW_SIGNALS: &str = "grep ^Sig[BI] /proc/self/status";

/// SIGILL and SIGFPE, which end a program that faults even if ignored; SIGTTIN and SIGTTOU; and the
/// C library's own two.
const LEFT_IGNORED: u64 = 0x1_8030_0088;

#[track_caller]
fn assert_clean(shown: &str) {
    let lines = shown.lines().filter_map(|line| line.strip_prefix("Sig")?.split_once(":\t"));
    let bits = lines.map(|(_, bits)| u64::from_str_radix(bits, 16).unwrap() & !LEFT_IGNORED);
    assert_eq!(Vec::from_iter(bits), [0, 0], "{shown}");
}

#[test]
fn sighup_ends_no_node_and_no_controller() {
    let cluster = THREE.start();
    let mut holder = cluster.spawn("elect grid --ttl 10m -- cat");
    holder.write("before\n").await_lines(1);
    holder.signal(Signal::HUP);
    for name in cluster.names() {
        let node = cluster.node(name);
        [Signal::USR1, Signal::USR2, Signal::HUP].into_iter().for_each(|it| node.signal(it));
        eventually("it says so", || node.stderr().contains("the node goes on").then_some(()));
    }
    cluster.run_with("submit", "one\n").exits(0);
    cluster.assert_outputs("one\n");
    holder.write("after\n").finish().exits(0).says("before\nafter\n");
}

#[test]
fn whatever_its_parent_did_to_signals_a_node_stops_and_its_child_starts_clean() {
    for parent in PARENTS {
        let mut cluster = with_child_that_first_runs(&format!("{SHOW_SIGNALS} >&2"));
        cluster.start_with("a1", under(&parent, &cluster.node_command("a1")));
        cluster.run_with("submit", "alice 1\n").exits(0);
        assert_clean(&cluster.stop("a1", Signal::TERM).exits(0).stderr);
    }
}

#[test]
fn whatever_its_parent_did_to_signals_a_node_that_is_starting_can_be_stopped() {
    for parent in PARENTS {
        let mut cluster = ONE.create();
        // Reading the cluster file then waits for a writer.
        let file = cluster.host("a1").join("cluster.toml");
        fs::remove_file(&file).unwrap();
        super::output_of(&format!("mkfifo {}", file.display())).unwrap();
        cluster.start_with("a1", under(&parent, &cluster.node_command("a1")));
        let _writer = fs::File::create(file).unwrap();
        assert_eq!(cluster.stop("a1", Signal::TERM).code, None);
    }
}

#[test]
fn whatever_its_parent_did_to_signals_elect_frees_the_lease_and_can_be_stopped() {
    let cluster = ONE.start();
    for parent in PARENTS {
        let elect = |program: &str| {
            let command = cluster.command(&format!("elect grid --ttl 10m -- {program}"));
            Process::spawn(under(&parent, &command))
        };
        assert_clean(&elect(SHOW_SIGNALS).await_end().exits(0).text());
        cluster.run("leases grid").exits(1);

        let mut holder = elect("cat");
        holder.write("running\n").await_lines(1);
        holder.signal(Signal::TERM);
        assert_eq!(holder.await_end().code, None, "it ends by the signal");
        cluster.run("leases grid").exits(1);
    }
}
