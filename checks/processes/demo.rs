//! The demo shows a failover, and leaves nothing behind.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Signal, test_kill_process_group};
use tempfile::TempDir;

use crate::harness::{Process, diarchy, eventually};

/// In a process group of its own, by which its nodes can be found.
fn start(temporary: &TempDir, arguments: &[&str]) -> Process {
    let mut demo = diarchy(["demo"].iter().chain(arguments));
    demo.env("TMPDIR", temporary.path()).process_group(0);
    Process::spawn(demo)
}

#[track_caller]
fn assert_gone(demo: &Process, temporary: &TempDir) {
    assert!(test_kill_process_group(Pid::from_child(&demo.child)).is_err(), "a node is left");
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0, "a file is left");
}

#[test]
fn it_kills_the_sequencer_and_loses_nothing() {
    let temporary = TempDir::new().unwrap();
    let mut demo = start(&temporary, &[]);
    let shown = demo.finish().exits(0).says("Killed the sequencer").says("Nothing was lost");
    assert_eq!(shown.text().matches("once each and in order").count(), 5);
    assert_gone(&demo, &temporary);
}

#[test]
fn a_pipeline_loses_a_site_and_no_trade() {
    let temporary = TempDir::new().unwrap();
    let mut demo = start(&temporary, &["--pipeline"]);
    demo.finish().exits(0).says("Killed all four").says("crossings").says("undisturbed run");
    assert_gone(&demo, &temporary);
}

#[test]
fn an_interrupt_cleans_up_too() {
    let temporary = TempDir::new().unwrap();
    let mut demo = start(&temporary, &[]);
    demo.await_lines(2);
    demo.signal(Signal::INT);
    demo.finish().exits(130);
    assert_gone(&demo, &temporary);
}

#[test]
fn its_nodes_end_even_if_it_is_killed() {
    let temporary = TempDir::new().unwrap();
    let mut demo = start(&temporary, &[]);
    demo.await_lines(2);
    demo.signal(Signal::STOP);
    // An orphan that has ended is listed without its arguments.
    let nodes = || {
        let listed = Command::new("ps").args(["-A", "-ww", "-o", "args="]).output().unwrap().stdout;
        String::from_utf8_lossy(&listed).matches(temporary.path().to_str().unwrap()).count()
    };
    assert!(nodes() >= 4);
    demo.signal(Signal::KILL);
    demo.finish();
    eventually("its nodes have ended", || (nodes() == 0).then_some(()));
}
