//! Switchovers and rolling restarts, for an upgrade or a change of keys.

use std::time::Duration;
use std::{fs, thread};

use rustix::process::Signal;

use super::{FIVE, FIVE_SHRINKING, THREE};
use crate::harness::{Cluster, Layout, Traffic, eventually, numbered};

/// So long that, even on a busy machine, only a node that is truly waited for reaches it.
const PATIENT: Layout = Layout(FIVE.0, &["--timeout=2s", "--standby=c1"]);
const IN_SYNC: &[&str] = &["a1", "a2", "b1", "b2"];

fn restart(cluster: &mut Cluster, name: &str) {
    cluster.stop(name, Signal::TERM).exits(0);
    cluster.start_all();
}

#[test]
fn a_switchover_takes_one_term_and_no_timeout() {
    let cluster = PATIENT.start();
    let traffic = Traffic::start(&cluster);
    let first = cluster.await_nodes("in_sync", IN_SYNC)["term"].as_u64().unwrap();
    for (name, term) in [("b2", 1), ("b2", 1), ("c1", 2), ("a2", 3)] {
        let said = format!("{name} is the sequencer, in term {}.", first + term);
        cluster.operate(&format!("switchover init --to {name}")).exits(0).says(&said);
        traffic.await_commit();
        cluster.await_status("all are in touch", |status| status["survivable_failures"] == 2);
    }
    traffic.assert_nothing_lost(&cluster);
    assert!(!cluster.logs().contains("silen"), "somebody was waited for");
}

#[test]
fn a_switchover_to_nobody_or_without_the_node_key_is_refused() {
    let mut cluster = THREE.start();
    cluster.operate("switchover init --to a9").exits(1).says("choose one of a1, a2, a3");
    cluster.operate("switchover client --to a2").exits(2).says("node.key");
    cluster.kill("a3");
    cluster.await_nodes("in_sync", &["a1", "a2"]);
    cluster.operate("switchover init --to a3").exits(1).says("not a voter that is in touch");
}

#[test]
fn an_order_waits_for_a_node_that_the_sequencer_has_yet_to_hear() {
    let cluster = Layout(THREE.0, &["--timeout=2s"]).start();
    let orders = || cluster.logs().matches("an operator gave an order").count();
    for (unheard, heard, words) in [
        ("a3", ["a1", "a2"], "switchover init --to a3"),
        ("a2", ["a1", "a3"], "member remove init a1"),
    ] {
        cluster.await_nodes("in_sync", &cluster.names());
        cluster.freeze(unheard);
        cluster.await_nodes("in_sync", &heard);
        let before = orders();
        thread::scope(|scope| {
            scope.spawn(|| cluster.operate(words).exits(0));
            eventually("the order is given", || (orders() > before).then_some(()));
            cluster.thaw(unheard);
        });
    }
}

#[test]
fn the_role_returns_to_the_site_of_the_last_switchover() {
    let mut cluster = FIVE_SHRINKING.start();
    let traffic = Traffic::start(&cluster);
    cluster.await_nodes("in_sync", IN_SYNC);
    cluster.switch_over("b1");
    traffic.await_commit();
    cluster.kill("b1");
    cluster.kill("b2");
    traffic.await_commit();
    cluster.start_all();
    cluster.await_status("site b leads", |it| it["sequencer"] == "b1" || it["sequencer"] == "b2");
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn in_a_rolling_restart_nobody_is_waited_for() {
    let mut cluster = PATIENT.start();
    let traffic = Traffic::start(&cluster);
    for name in cluster.names() {
        cluster.await_status("all are in touch", |status| status["survivable_failures"] == 2);
        restart(&mut cluster, name);
        traffic.await_commit();
    }
    traffic.assert_nothing_lost(&cluster);
    assert!(!cluster.logs().contains("silen"), "somebody was waited for");
    let status = cluster.run("status --json").json();
    assert!(status["nodes"].as_array().unwrap().iter().all(|it| it["faults"] == 0), "{status}");
}

/// Nothing is submitted, since entries would stand in for the heartbeats.
#[test]
fn a_rolling_restart_raises_and_lowers_the_timeout_with_handovers_alone() {
    let mut cluster = PATIENT.start();
    let change = |cluster: &mut Cluster, name, [from, to]: [&str; 2]| {
        cluster.edit_file(name, &format!("timeout = {from:?}"), &format!("timeout = {to:?}"));
        cluster.await_status("all are in touch", |status| status["survivable_failures"] == 2);
        restart(cluster, name);
    };
    let assert_keeps_leading = |cluster: &Cluster| {
        cluster.switch_over("a1");
        let term = cluster.await_nodes("in_sync", IN_SYNC)["term"].clone();
        let steady = cluster.await_steady(Duration::from_secs(3), |_| true);
        assert_eq!((&steady["sequencer"], &steady["term"]), (&"a1".into(), &term));
    };
    change(&mut cluster, "a1", ["2s", "1m"]);
    cluster.run("status").says("timeout differs between nodes: 1m on a1; 2s on a2, b1, b2, c1");
    assert_keeps_leading(&cluster);
    let others = ["a2", "b1", "b2", "c1"];
    others.into_iter().for_each(|name| change(&mut cluster, name, ["2s", "1m"]));
    assert_eq!(cluster.run("status --json").json()["differences"], serde_json::json!([]));

    others.into_iter().for_each(|name| change(&mut cluster, name, ["1m", "2s"]));
    assert_keeps_leading(&cluster);
    change(&mut cluster, "a1", ["1m", "2s"]);
    assert!(!cluster.logs().contains("silen"), "somebody was waited for");
}

#[test]
fn both_keys_are_changed_while_messages_flow() {
    let mut cluster = THREE.start();
    fs::create_dir(cluster.path("stale")).unwrap();
    for file in ["cluster.toml", "client.key", "node.key"] {
        fs::copy(cluster.path("init").join(file), cluster.path("stale").join(file)).unwrap();
    }
    let mut sent = 0;
    for step in ["add", "switch", "retire"] {
        let mut submit = cluster.spawn("submit --timeout 60s");
        submit.write(numbered([sent])).await_lines(1);
        cluster.operate(&format!("key {step} init node")).exits(0);
        cluster.operate(&format!("key {step} init client")).exits(0);
        for (name, done) in cluster.names().into_iter().zip(1..) {
            cluster.stop(name, Signal::TERM).exits(0);
            // The other two hold different keys, and must commit between them.
            submit.write(numbered([sent + done])).await_lines(1 + done);
            cluster.send_files(name);
            cluster.start_all();
        }
        sent += submit.finish().exits(0).labels().len();
        cluster.send_files_to_clients();
    }
    cluster.assert_outputs(numbered(0..sent));
    cluster.operate("status stale").exits(1).says("no node answers");
    cluster.operate("backup stale file").exits(1).says("no node answers");
}

#[test]
fn a_key_is_not_retired_while_a_node_lacks_the_new_one() {
    for key in ["client", "node"] {
        let mut cluster = THREE.start();
        let retire = format!("key retire init {key}");
        cluster.operate(&format!("key add init {key}")).exits(0);
        cluster.operate(&format!("key switch init {key}")).exits(0);
        for (lacking, name) in [(None, "a1"), (None, "a2"), (Some("from a3\n"), "a3")] {
            if let Some(lacking) = lacking {
                eventually("it names a3", || {
                    cluster.operate(&retire).exits(1).stderr.contains(lacking).then_some(())
                });
            }
            cluster.send_files(name);
            restart(&mut cluster, name);
        }
        cluster.operate_until_done(&retire);
    }
}
