//! Setting or slewing a clock changes nothing. It needs Debian's `libfaketime`.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use super::controller::{await_grid, await_waiting, await_words, elect, elect_through, file};
use crate::harness::{FIVE, Layout, ONE, Process, eventually};
use crate::needs::{libfaketime, or_skip};

#[test]
fn a_step_of_an_hour_moves_no_lease_and_no_role() {
    let Some(library) = or_skip(libfaketime()) else { return };
    let cluster = Layout(FIVE.0, &["--standby", "c1", "--timeout", "3s"]).create();
    let set_clock = |name: &str, offset: &str| {
        fs::write(file(&cluster, "draft"), offset).unwrap();
        fs::rename(file(&cluster, "draft"), file(&cluster, &format!("{name}.clock"))).unwrap();
    };
    let with_clock = |name: &str, mut command: Command| {
        set_clock(name, "+0");
        command.env("FAKETIME_TIMESTAMP_FILE", file(&cluster, &format!("{name}.clock")));
        command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
        command.env("LD_PRELOAD", &library);
        Process::spawn(command)
    };
    let start = |name| with_clock(name, cluster.node_command(name));
    let _nodes: Vec<_> = cluster.names().into_iter().map(start).collect();
    let before = cluster.await_status("it can commit", |status| status["can_commit"] == true);

    let flags = "--as x --ttl 1m --progress-file progress";
    let script = "while read -r _; do date +%s; done";
    let command = elect_through(&cluster, &cluster.client_folder(), flags, script);
    let mut holder = with_clock("holder", command);
    await_words(&holder, "holding it");
    let _waiter = elect(&cluster, "--as y --ttl 1m", "true");
    let grid = await_waiting(&cluster, &["y"]);

    let [sequencer, processor] = ["sequencer", "processor"].map(|it| before[it].as_str().unwrap());
    let steps = [sequencer, processor, "holder"].map(|name| [(name, "+1h"), (name, "-1h")]);
    for (progress, (name, offset)) in (1..).zip(steps.into_iter().flatten()) {
        set_clock(name, offset);
        fs::write(file(&cluster, "progress"), progress.to_string()).unwrap();
        let after = await_grid(&cluster, "it renews", |it| it["holder"]["progress"] == progress);
        assert_eq!((&after["token"], &after["waiting"]), (&grid["token"], &grid["waiting"]));
    }
    let after = cluster.await_status("it can commit", |status| status["can_commit"] == true);
    assert_eq!((&after["term"], &after["sequencer"]), (&before["term"], &before["sequencer"]));

    // The program still runs, and the date that it sees was really set.
    holder.write("\n");
    let seen: u64 =
        eventually("it answers", || String::from_utf8(holder.stdout()).ok()?.trim().parse().ok());
    assert!((3500..3700).contains(&(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - seen)));
}

#[test]
fn a_lease_outlasts_its_holder_when_their_clocks_are_slewed_apart_as_fast_as_chrony_does() {
    const SLEW: f64 = 1.0 / 12.0;
    let Some(library) = or_skip(libfaketime()) else { return };
    let mut cluster = ONE.create().with_http();
    let mut node = cluster.node_command("a1");
    node.env("LD_PRELOAD", library).env("FAKETIME", format!("+0 x{}", 1.0 + SLEW));
    cluster.start_with("a1", node);
    let ask = |terms: &serde_json::Value| {
        cluster.call("a1", "POST /leases/grid", &terms.to_string()).json()
    };
    let acquire = |id: &str| {
        let mut terms = serde_json::json!({ "id": id, "ttl_ms": 6000 });
        eventually(&format!("{id} holds it"), || {
            let (before, answer) = (Instant::now(), ask(&terms));
            terms["instance"] = answer["instance"].clone();
            let valid_for = Duration::from_millis(answer["valid_for_ms"].as_u64()?);
            (answer["state"] == "holding").then(|| before + valid_for.div_f64(1.0 - SLEW))
        })
    };
    let slow_holder_stops = acquire("x");
    eventually("the lease falls vacant", || {
        cluster.call("a1", "GET /leases", "").json()["leases"][0]["holder"].is_null().then_some(())
    });
    assert!(Instant::now() >= slow_holder_stops);
}
