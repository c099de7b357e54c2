//! A node's wall clock is wrong. `elect/clocks.rs` steps the clocks of nodes that run.

use std::time::{Duration, SystemTime};

use diarchy::storage::{Files, RunState};
use rustix::process::Signal;

use crate::harness::{Layout, ONE};
use crate::needs;

#[test]
fn a_fault_that_is_dated_ahead_does_not_count_for_ever() {
    let Some(library) = needs::or_skip(needs::libfaketime()) else { return };
    let mut cluster = Layout(ONE.0, &["--timeout=200ms", "--recovery-time=1h"]).create();
    for signal in [Signal::KILL, Signal::TERM] {
        let mut command = cluster.node_command("a1");
        command.env("LD_PRELOAD", &library);
        command.envs([("FAKETIME", "+1h"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
        cluster.start_with("a1", command);
        cluster.run_with("submit", "one\n").exits(0);
        cluster.stop("a1", signal);
    }
    let state = RunState::load(&Files::lock(&cluster.data("a1")).unwrap()).unwrap();
    let mut dates = state.faults.into_iter().map(|time| Duration::from_micros(time.0));
    assert!(dates.any(|date| SystemTime::UNIX_EPOCH + date > SystemTime::now()));

    cluster.set("recovery_time", r#""200ms""#);
    cluster.start("a1");
    cluster.await_status("it is forgotten", |status| status["nodes"][0]["faults"] == 0);
}
