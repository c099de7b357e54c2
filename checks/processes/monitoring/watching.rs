//! `status --watch` and `history --follow`, through a failover.

use serde_json::Value;

use crate::harness::{Process, THREE, eventually};

fn objects(process: &Process) -> Vec<Value> {
    let text = String::from_utf8(process.stdout()).unwrap();
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn watchers_that_start_before_the_cluster_follow_it_through_a_failover() {
    let mut cluster = THREE.create_with(&["--timeout=2s"]);
    let [text, status, history] =
        ["status --watch", "status --watch --json", "history --follow --json"]
            .map(|words| cluster.spawn(words));
    let await_status = |what: &str, test: &dyn Fn(&Value) -> bool| {
        eventually(what, || objects(&status).pop().filter(test))
    };
    await_status("no node answers", &|it| it["can_commit"] == false && it["leases"].is_null());

    cluster.start_all();
    await_status("one may fail", &|it| it["survival"]["fatal_count"] == 3);
    let old = cluster.holder("sequencer");
    cluster.kill(&old);
    let election = eventually("the failover is told", || {
        objects(&history).into_iter().find(|change| change["lost"] == old)
    });
    assert!(election["paused_ms"].is_u64(), "it waits for the reasons: {election}");
    let after = await_status("none may fail", &|it| it["survival"]["fatal_count"] == 2);
    assert_eq!(after["survival"]["sites"]["a"], "may-lose");
    assert!(after["pace"][&old].is_null());

    let (followed, whole) = (objects(&history), cluster.run("history --json").exits(0).text());
    let whole = whole.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(followed, whole.take(followed.len()).collect::<Vec<_>>());
    let shown = eventually("the text tells of it", || {
        String::from_utf8(text.stdout()).ok().filter(|it| it.contains(&format!("{old} was lost")))
    });
    assert!(shown.contains("\tlag\tentries/s\t") && !shown.contains('\x1b'), "{shown}");
}
