//! `history`, after real failures.

use serde_json::{Value, json};

use crate::harness::{Cluster, Process, THREE, diarchy, eventually};

fn history(cluster: &Cluster) -> Vec<Value> {
    let run = eventually("a node answers", || {
        Some(cluster.run("history --json")).filter(|run| run.code == Some(0))
    });
    run.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn await_change(cluster: &Cluster, what: &str, test: impl Fn(&Value) -> bool) -> Value {
    eventually(what, || history(cluster).into_iter().rfind(&test))
}

fn tells(change: &Value, words: &str) -> bool {
    change["reason"].as_str().unwrap().contains(words)
}

#[test]
fn it_tells_of_a_failover_a_drop_and_a_handover_and_one_restarted_node_knows_them() {
    let mut cluster = THREE.create_with(&["--timeout=2s"]).started();
    cluster.run_with("submit", "first").exits(0);
    let old = cluster.holder("sequencer");
    cluster.kill(&old);
    let election = await_change(&cluster, "the failover shows", |change| {
        change["lost"] == old && change["paused_ms"].is_u64()
    });
    assert!(election["paused_ms"].as_u64() >= Some(1500), "{election}");
    let [winner, rival] = [0, 1].map(|place| &election["credentials"][place]);
    assert_eq!(winner["node"], election["sequencer"]);
    let differing = ["backed", "txid", "faults"].into_iter().find(|it| winner[it] != rival[it]);
    assert_eq!(election["won_by"], differing.unwrap_or("number"), "{election}");
    assert!(tells(&election, &format!("{old} was lost; ")), "{election}");

    let is_in_sync = |status: &Value| status["in_sync"].as_array().unwrap().contains(&json!(old));
    cluster.start_all();
    cluster.await_status("it is in sync", is_in_sync);
    await_change(&cluster, "its return shows", |it| tells(it, &format!("{old} came in sync")));
    cluster.freeze(&old);
    await_change(&cluster, "its drop shows", |it| tells(it, &format!("{old} fell silent")));
    cluster.thaw(&old);
    cluster.await_status("it is in sync", is_in_sync);

    let mut switchover = diarchy(["switchover", "--to", &old]);
    switchover.arg(cluster.host(&old));
    Process::spawn(switchover).finish().exits(0);
    await_change(&cluster, "the handover shows", |it| tells(it, &format!("handed over to {old}")));
    cluster.run("history").exits(0).says(" said: last entry ").says("commits paused for ");

    cluster.kill_all();
    cluster.run("history").exits(1).says("start any one node");
    cluster.start(cluster.other_than(&old));
    assert!(history(&cluster).contains(&election));
}
