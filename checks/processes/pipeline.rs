//! Stages that feed one another.

use std::fs;

use diarchy::service::{Application, Outputs};
use diarchy::{
    apps::{Matching, Risk},
    protocol::Index,
};
use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Cluster, FIVE, Layout, ONE, Process, diarchy, eventually, numbered};

fn stage(layout: Layout, app: &str, upstream: &Cluster) -> Cluster {
    layout.create_with(&["--app", app, "--upstream", upstream.client_folder().to_str().unwrap()])
}

fn orders(count: usize) -> String {
    let row = |id: usize| {
        let (size, price, side) = (1 + id * 7 % 90, 1000 + id * 31 % 11, [1, -1][id * 5 % 7 % 2]);
        match id % 10 {
            3 => format!("{id},3,{},1,1,1\n", id - 2),
            7 => format!("{id},1,{id},100001,{price},{side}\n"),
            _ => format!("{id},1,{id},{size},{price},{side}\n"),
        }
    };
    (1..=count).map(row).collect()
}

/// What one copy of the application gives, with no cluster around it.
fn through(mut application: impl Application, lines: &str) -> String {
    let mut outputs = Outputs::default();
    outputs.begin(Index(1));
    lines.lines().for_each(|line| drop(application.apply(line.as_bytes(), &mut outputs).unwrap()));
    outputs
        .take(Index(1))
        .outputs()
        .map(|it| format!("{}\n", str::from_utf8(&it.bytes).unwrap()))
        .collect()
}

#[track_caller]
fn await_outputs(stage: &Cluster, expected: &str) {
    stage.spawn("tail --follow").await_lines(expected.lines().count());
    stage.assert_outputs(expected);
}

fn await_drained(upstream: &Cluster) -> Value {
    upstream.await_status("all is consumed", |it| it["downstream"][0]["backlog_bytes"] == 0)
}

/// The least that a cluster file takes, for both.
fn upstream_that_keeps_little() -> Cluster {
    let upstream = ONE.create();
    upstream.edit_file("a1", "# retain = 10_000_000_000", "retain = 1048576");
    upstream.edit_file("a1", "stage_backlog = 1073741824", "stage_backlog = 4194304");
    upstream.started()
}

fn bulky(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("{number:x<65535}x\n")).collect()
}

#[test]
fn orders_become_the_same_trades_through_failovers_on_both_sides() {
    let mut risk = FIVE.create_with(&["--app", "risk"]).started();
    let mut matching = stage(FIVE, "matching", &risk).started();
    let orders = orders(4000);
    let lines: Vec<_> = orders.split_inclusive('\n').collect();
    let mut submit = risk.spawn("submit --timeout 60s");
    for (round, part) in lines.chunks(1000).enumerate() {
        let cluster = if round % 2 == 0 { &mut risk } else { &mut matching };
        let victim = cluster.holder(["processor", "sequencer", "sequencer", "processor"][round]);
        submit.write(part.concat()).await_lines(round * 1000 + 1);
        cluster.kill(&victim);
        submit.await_lines((round + 1) * 1000);
        cluster.start_all();
    }
    submit.finish().exits(0).says("rejected: 100001 shares");
    let trades = through(Matching::default(), &through(Risk::default(), &orders));
    assert!(trades.lines().count() > 1000);
    await_outputs(&matching, &trades);
}

#[test]
fn a_stage_takes_no_other_input_and_an_idle_pipeline_rests() {
    let upstream = ONE.start();
    let before = fs::read(upstream.client_folder().join("cluster.toml")).unwrap();
    let stage = stage(ONE, "log", &upstream).started();
    assert_eq!(fs::read(upstream.client_folder().join("cluster.toml")).unwrap(), before);
    stage.run_with("submit", "bypass\n").exits(1).says("from its upstream alone");

    upstream.run_with("submit", numbered(0..3)).exits(0);
    await_outputs(&stage, &numbered(0..3));
    let last = upstream.run("tail").labels().pop().unwrap();
    let commit = await_drained(&upstream)["commit"].clone();
    let status = stage.await_status("it has no lag", |it| it["upstream"]["lag"] == 0);
    assert_eq!(status["upstream"]["consumed"], *last);
    upstream.run("status").says(&format!("has consumed through {last}, lag 0 bytes"));
    // A note that caused another would have done so within T.
    std::thread::sleep(std::time::Duration::from_millis(1200));
    let later = [&upstream, &stage].map(|it| it.run("status --json").json()["commit"].clone());
    assert_eq!(later, [commit, status["commit"].clone()]);
}

#[test]
fn a_stopped_stage_loses_nothing_and_pushes_back() {
    let upstream = upstream_that_keeps_little();
    let mut stage = stage(ONE, "log", &upstream).started();
    await_drained(&upstream);
    stage.kill("a1");

    let mut submit = upstream.spawn("submit --timeout 60s");
    submit.write(bulky(0..70));
    upstream.await_status("it pushes back", |it| {
        it["can_commit"] == false && it["reason"].to_string().contains("stage_backlog")
    });
    upstream.run("status").exits(1).says("more than stage_backlog behind").says("diarchy detach");
    upstream.run_with("submit --timeout 300ms", "refused\n").exits(1);

    stage.start_all();
    submit.write(bulky(70..100)).finish().exits(0);
    await_outputs(&stage, &bulky(0..100));
}

#[test]
fn a_detached_stage_whose_position_is_gone_stops_and_leaves_no_gap() {
    let upstream = upstream_that_keeps_little();
    let mut stage = stage(ONE, "log", &upstream).started();
    upstream.run_with("submit", "first\n").exits(0);
    await_outputs(&stage, "first\n");
    let name = await_drained(&upstream)["downstream"][0]["stage"].as_str().unwrap().to_owned();
    stage.kill("a1");

    let detach = |name: &str| {
        Process::spawn(diarchy(["detach", upstream.host("a1").to_str().unwrap(), name])).finish()
    };
    upstream.run(&format!("detach {name}")).exits(2).says("node.key");
    assert!(upstream.client().detach(&name).unwrap_err().to_string().contains("node key"));
    detach("other").exits(2).says(&format!("choose one of {name}"));
    detach(&name).exits(0);
    eventually("the first output is dropped", || {
        upstream.run_with("submit", bulky(0..20)).exits(0);
        (upstream.run("tail --after 0.0").code == Some(1)).then_some(())
    });

    stage.start("a1");
    stage.await_status("it stops", |it| it["upstream"]["stopped"].is_string());
    stage.run("status").exits(1).says("would leave a gap").says("no longer kept");
    stage.assert_outputs("first\n");
    assert_eq!(upstream.run("status --json").json()["downstream"], Value::Array(Vec::new()));

    let last = upstream.run("tail").labels().pop().unwrap();
    let folder = upstream.client_folder();
    let late =
        ONE.create_with(&["--upstream", folder.to_str().unwrap(), "--after", &last]).started();
    upstream.run_with("submit", "next\n").exits(0);
    await_outputs(&late, "next\n");
}

#[test]
fn a_stage_takes_nothing_from_a_cluster_made_afresh() {
    let (first, second) = (ONE.start(), ONE.start());
    let mut bound = stage(ONE, "log", &first).started();
    first.run_with("submit", "first\n").exits(0);
    second.run_with("submit", numbered(0..20)).exits(0);
    await_outputs(&bound, "first\n");

    bound.stop("a1", Signal::TERM);
    let other = stage(ONE, "log", &second);
    let table = |cluster: &Cluster| {
        let text = fs::read_to_string(cluster.host("a1").join("cluster.toml")).unwrap();
        text[text.find("[upstream]").unwrap()..text.find("# The founding").unwrap()].to_owned()
    };
    bound.edit_file("a1", &table(&bound), &table(&other));
    fs::copy(other.host("a1").join("upstream.key"), bound.host("a1").join("upstream.key")).unwrap();
    bound.start("a1");
    bound.await_status("it stops", |it| it["upstream"]["stopped"].is_string());
    bound.run("status").exits(1).says("outputs of another cluster");
    bound.assert_outputs("first\n");
}

#[test]
fn after_a_restore_upstream_a_stage_goes_on_unless_it_had_read_past_the_backup() {
    let mut upstream = ONE.start();
    let [mut behind, mut ahead] = [(); 2].map(|()| stage(ONE, "log", &upstream).started());
    upstream.run_with("submit", "kept\n").exits(0);
    await_outputs(&behind, "kept\n");
    behind.kill("a1");
    upstream.operate("backup init file").exits(0);
    upstream.run_with("submit", "lost\n").exits(0);
    await_outputs(&ahead, "kept\nlost\n");
    ahead.kill("a1");

    let id = |upstream: &Cluster| hex::encode(upstream.client().cluster().id);
    let old = id(&upstream);
    upstream.kill_all();
    upstream.operate("restore init file --into new").exits(0);
    upstream.adopt("new");
    upstream.start_all();
    upstream.run_with("submit", "new\n").exits(0);
    for stage in [&mut behind, &mut ahead] {
        stage.edit_file("a1", &old, &id(&upstream));
        stage.start("a1");
    }
    await_outputs(&behind, "kept\nnew\n");
    ahead.await_status("it stops", |it| it["upstream"]["stopped"].is_string());
    ahead.run("status").exits(1).says("abandoned");
    ahead.assert_outputs("kept\nlost\n");
}

#[test]
fn a_processor_that_wakes_from_a_freeze_repeats_nothing() {
    let upstream = FIVE.start();
    let stage = stage(ONE, "log", &upstream).started();
    let (frozen, mut submit) =
        (upstream.holder("processor"), upstream.spawn("submit --timeout 60s"));
    submit.write(numbered(0..500)).await_lines(1);
    upstream.freeze(&frozen);
    submit.write(numbered(500..1000)).await_lines(1000);
    stage.spawn("tail --follow").await_lines(1000);
    upstream.thaw(&frozen);
    submit.write(numbered(1000..1500)).finish().exits(0);
    await_outputs(&stage, &numbered(0..1500));
}

#[test]
fn a_stage_follows_the_upstreams_processor_and_says_when_it_has_not() {
    const SITES: &[(&str, &str)] = &[("a1", "a"), ("a2", "a"), ("b1", "b")];
    const APART: Layout = Layout(SITES, &["--min-sites", "1", "--recovery-time", "1s"]);
    let upstream = Layout(&[("b1", "b")], &[]).start();
    let file = |it: &Cluster| fs::read_to_string(it.host("a1").join("cluster.toml")).unwrap();
    assert!(file(&stage(APART, "log", &upstream)).contains("prefer_site = \"b\""));

    let folder = upstream.client_folder();
    let misplaced = ["--prefer-site", "a", "--upstream", folder.to_str().unwrap()];
    let mut stage = APART.create_with(&misplaced).started();
    let beside = |it: &Value| it["sequencer"] == "b1" && it["upstream"]["processor_site"] == "b";
    assert_eq!(stage.await_status("it follows", beside)["upstream"]["extra_crossing"], false);
    stage.kill("b1");
    stage.await_status("it is apart", |it| it["upstream"]["extra_crossing"] == true);
    stage.run("status").says("extra crossing");
}

#[test]
fn a_client_that_takes_a_stages_name_cannot_have_its_outputs_dropped() {
    let upstream = upstream_that_keeps_little();
    let mut real = stage(ONE, "log", &upstream).started();
    let name = await_drained(&upstream)["downstream"][0]["stage"].clone();
    real.kill("a1");

    let other = stage(ONE, "log", &upstream);
    let own = diarchy::config::Cluster::load(other.host("a1")).unwrap().upstream.unwrap().stage;
    other.edit_file("a1", &own, name.as_str().unwrap());
    let other = other.started();
    let is_refused = |it: &Value| it["upstream"]["waiting"].to_string().contains("another stage");
    other.await_status("its notes are refused", is_refused);
    upstream.run_with("submit", bulky(0..50)).exits(0);
    upstream.operate("snapshot init").exits(0);
    assert_eq!(upstream.run("status --json").json()["downstream"][0]["consumed"], "0.0");

    // Nor does a change of the stage's node key cost it its place.
    for step in ["add", "switch", "retire"] {
        real.operate_until_done(&format!("key {step} init node"));
        real.send_files("a1");
        real.send_files_to_clients();
        if step != "add" {
            real.kill("a1");
        }
        real.start_all();
        upstream.run_with("submit", "next\n").exits(0);
        assert_eq!(await_drained(&upstream)["downstream"].as_array().unwrap().len(), 1);
    }
    await_outputs(&real, &(bulky(0..50) + &"next\n".repeat(3)));
}
