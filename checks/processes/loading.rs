//! What `load` reports is what was committed.

use crate::harness::ONE;

#[test]
fn a_closed_loop_counts_each_commit_once() {
    let cluster = ONE.start();
    let words = "load --clients 40 --connections 3 --size 10 --seconds 0.2 --timeout 60s --json";
    let figures = cluster.run(words).exits(0).json();
    let number = |field: &str| figures[field].as_f64().unwrap();
    assert!(number("ops") >= 40.0 && number("errors") == 0.0 && number("ops_per_second") > 0.0);
    assert!(0.0 < number("p50_us") && number("p50_us") <= number("p99_us"));
    assert!(number("p99_us") <= number("max_us"));
    cluster.assert_outputs("xxxxxxxxxx\n".repeat(number("ops") as usize));
}

#[test]
fn an_open_loop_sends_its_rate_and_counts_the_time_that_messages_were_held_up() {
    let cluster = ONE.start();
    let follower = cluster.spawn("tail --follow");
    let mut load = cluster.spawn("load --clients 1 --rate 100 --seconds 2 --timeout 60s --json");
    follower.await_lines(1);
    cluster.freeze("a1");
    cluster.run("status").exits(1);
    cluster.thaw("a1");
    let figures = load.finish().exits(0).json();
    assert_eq!((&figures["ops"], &figures["errors"]), (&200.into(), &0.into()));
    assert!(figures["p99_us"].as_u64() > Some(500_000), "{figures}");
}

#[test]
fn a_cluster_that_is_down_is_a_no() {
    ONE.create().run("load --timeout 200ms").exits(1).says("no node answers");
}
