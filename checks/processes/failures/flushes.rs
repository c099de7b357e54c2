//! A node's flushes hang, crawl or fail.

use std::thread;
use std::time::{Duration, Instant};

use super::follower;
use super::tampering::{FLUSHERS, HUNG_FLUSH, Tampering};
use crate::harness::{Cluster, Layout, Traffic, eventually, names, numbered};
use crate::operations::{FIVE, QUICK, THREE};

const FAILED_FLUSH: &str = "fdatasync:error=EIO:when=1";

fn hang(victim: impl Fn(&Cluster) -> String) {
    if !Tampering::is_possible() {
        return;
    }
    let cluster = FIVE.start();
    let traffic = Traffic::start(&cluster);
    let victim = victim(&cluster);
    let hung = Tampering::start(&cluster, &victim, FLUSHERS, HUNG_FLUSH);
    let status = cluster.await_steady(Duration::from_secs(2), |status| {
        !names(&status["in_sync"]).contains(&victim.as_str())
    });
    assert!(
        status["warnings"].to_string().contains(&format!("{victim} has a flush that is overdue"))
    );
    traffic.await_commit();
    drop(hung);
    cluster.await_nodes("in_sync", &["a1", "a2", "b1", "b2"]);
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn a_sequencer_whose_disk_hangs_is_left_behind() {
    hang(|cluster| cluster.holder("sequencer"));
}

#[test]
fn a_processor_whose_disk_hangs_is_left_behind() {
    hang(|cluster| cluster.holder("processor"));
}

#[test]
fn a_follower_whose_disk_hangs_is_left_behind() {
    hang(follower);
}

#[test]
fn a_node_goes_on_while_the_flush_that_its_event_loop_began_hangs() {
    if !Tampering::is_possible() {
        return;
    }
    let cluster = THREE.start_in_memory();
    let victim = follower(&cluster);
    let hung = Tampering::start(&cluster, &victim, &["events"], HUNG_FLUSH);
    let (mut submit, mut count) = (cluster.spawn("submit --timeout 10m"), 0);
    // It takes a flush itself only after a quick one.
    eventually("the event loop flushes", || {
        count += 1;
        submit.write(numbered(count - 1..count)).await_lines(count);
        hung.has_seen("fdatasync").then_some(())
    });
    let overdue = format!("{victim} has a flush that is overdue");
    cluster.await_status("it says so", |status| status["warnings"].to_string().contains(&overdue));
    drop(hung);
    cluster.await_nodes("in_sync", &["a1", "a2", "a3"]);
    cluster.assert_outputs(numbered(0..count));
}

#[test]
fn a_replica_catches_up_with_a_log_that_grows_by_several_batches_in_each_flush() {
    if !Tampering::is_possible() {
        return;
    }
    let mut cluster = Layout(THREE.0, &["--timeout=2s"]).start();
    cluster.switch_over("a1");
    cluster.kill("a3");
    let _slow = Tampering::start(&cluster, "a1", FLUSHERS, "fdatasync:delay_enter=100ms");
    let mut load = cluster.spawn("load --clients 128 --size 4096 --seconds 600");
    // Further than the sequencer's memory reaches.
    cluster.await_status("a3 is far behind", |status| status["commit"].as_u64() > Some(3000));
    cluster.start_all();
    cluster.await_nodes("in_sync", &cluster.names());
    assert!(load.child.try_wait().unwrap().is_none(), "the load has ended");
    assert!(!cluster.logs().contains("restored a peer's snapshot"));
}

#[test]
fn a_failed_flush_of_the_log_is_never_acknowledged() {
    if !Tampering::is_possible() {
        return;
    }
    let mut cluster = THREE.start();
    cluster.kill("a3");
    let mut submit = cluster.spawn("submit --timeout 10m");
    submit.write("before\n").await_lines(1);
    cluster.assert_outputs("before\n");
    let _failing = Tampering::start(&cluster, "a2", FLUSHERS, FAILED_FLUSH);
    submit.write("after\n");
    cluster.await_end("a2").exits(2).says("Input/output error");
    cluster.await_status("a1 is alone", |status| status["sequencer"].is_null());
    assert_eq!(cluster.run("tail --node a1").bodies(), b"before\n");
    cluster.start_all();
    submit.finish().exits(0);
    cluster.assert_outputs("before\nafter\n");
}

#[test]
fn a_failed_flush_of_a_ballot_elects_nobody() {
    if !Tampering::is_possible() {
        return;
    }
    let mut cluster = THREE.start();
    cluster.run_with("submit", "before\n").exits(0);
    cluster.assert_outputs("before\n");
    cluster.kill_all();
    // Alone, it writes nothing to its journal, so its next flush is that of an election.
    cluster.start("a2");
    let _failing = Tampering::start(&cluster, "a2", FLUSHERS, FAILED_FLUSH);
    cluster.start("a1");
    let failed = cluster.await_end("a2").exits(2).says("Input/output error");
    cluster.run("status").exits(1).says("no majority");
    assert!(!(failed.stderr + &cluster.node("a1").stderr()).contains("elected"));
    cluster.start_all();
    cluster.run_with("submit", "after\n").exits(0);
    cluster.assert_outputs("before\nafter\n");
}

#[test]
fn commits_outlive_the_loss_of_all_that_was_not_flushed() {
    if !Tampering::is_possible() {
        return;
    }
    const NODES: &[(&str, &str)] =
        &[("n1", "a"), ("n2", "a"), ("n3", "a"), ("n4", "a"), ("n5", "a")];
    let mut cluster = Layout(NODES, QUICK).start();
    ["n4", "n5"].iter().for_each(|name| cluster.freeze(name));
    let mut submit = cluster.spawn("submit --timeout 10m");
    submit.write(numbered(0..2000)).await_lines(2000);
    // From here on, nothing that n3 writes reaches its disk.
    let powerless = Tampering::start(&cluster, "n3", FLUSHERS, "pwrite64:delay_enter=600s");
    submit.write(numbered(2000..2100));
    cluster.await_in_journal("n1", "order,2000,");
    cluster.node("n3").signal(rustix::process::Signal::KILL);
    drop(powerless);
    cluster.await_end("n3");
    submit.child.kill().unwrap();
    assert_eq!(submit.finish().labels().len(), 2000, "n3 acknowledged what it had not written");

    ["n1", "n2", "n4", "n5"].iter().for_each(|name| cluster.kill(name));
    ["n4", "n5"].iter().for_each(|name| cluster.start(name));
    cluster.await_status("two wait", |status| status["reason"].to_string().contains("has 2"));
    cluster.start("n3");
    cluster.assert_outputs(numbered(0..2000));
}

#[test]
fn a_disk_that_is_slow_on_and_off_is_waited_for_less_and_less() {
    if !Tampering::is_possible() {
        return;
    }
    let cluster = FIVE.start();
    let traffic = Traffic::start(&cluster);
    let victim = follower(&cluster);
    let (since, mut spells) = (Instant::now(), 0);
    // The wait doubles at each drop, so it soon outlasts a whole spell of health.
    loop {
        let slow = Tampering::start(&cluster, &victim, FLUSHERS, "fdatasync:delay_enter=500ms");
        let is_out = |it: &serde_json::Value| !names(&it["in_sync"]).contains(&victim.as_str());
        cluster.await_status("it is dropped", |it| it["can_commit"] == true && is_out(it));
        traffic.await_commit();
        drop(slow);
        let rosters = || cluster.logs().matches("new roster").count();
        let before = rosters();
        thread::sleep(Duration::from_secs(1));
        spells += 1;
        if rosters() == before {
            break;
        }
        assert!(since.elapsed() < crate::harness::PATIENCE, "it rejoined in {spells} spells");
    }
    traffic.assert_nothing_lost(&cluster);
}
