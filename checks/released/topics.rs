//! `matching` now gives its trades a topic, which the released build knows nothing of.

use rustix::process::Signal;

use crate::harness::{Cluster, Layout, ONE, THREE, eventually};
use crate::release;

const MATCHING: &[&str] = &["--app", "matching"];

fn trade(cluster: &Cluster, id: u32) -> String {
    cluster
        .run_with("submit --timeout 60s", format!("1,1,{id},5,100,-1\n1,1,0,5,100,1\n"))
        .exits(0);
    format!("trade,{id},5,100\n")
}

#[test]
fn both_builds_agree_on_trades_and_a_released_peer_or_reader_gets_no_label() {
    let mut cluster = release::create(Layout(THREE.0, MATCHING));
    release::start_all(&mut cluster, "");
    let mut trades = trade(&cluster, 1);
    cluster.run("tail --topic trades/").exits(1).says("release 0.1.0");
    cluster.kill("a3");
    for name in ["a1", "a2"] {
        cluster.stop(name, Signal::TERM).exits(0);
        cluster.start(name);
    }
    trades += &trade(&cluster, 2);
    // The released node can now catch up only by copying outputs.
    cluster.operate_until_done("snapshot init");
    cluster.start_with("a3", release::command(&cluster, "node a3 a3"));
    trades += &trade(&cluster, 3);
    cluster.assert_outputs(&trades);
    for name in cluster.names() {
        let read = release::run(&cluster, &format!("tail client --node {name}"));
        assert_eq!(read.exits(0).bodies(), trades.as_bytes());
    }
    let labelled = cluster.run("tail --node a1 --topic trades/").exits(0).bodies();
    assert!(labelled.ends_with(b"trade,2,5,100\ntrade,3,5,100\n"));
    cluster.await_steady(std::time::Duration::from_secs(1), |it| it["diverged"][0].is_null());
    assert!(!cluster.logs().contains("ERROR"), "{}", cluster.logs());
}

#[test]
fn a_released_stage_reads_an_upstream_that_has_topics() {
    let upstream = ONE.create_with(MATCHING).started();
    let mut stage = ONE.create_with(&["--upstream", upstream.client_folder().to_str().unwrap()]);
    release::start_all(&mut stage, "");
    let trade = trade(&upstream, 1);
    eventually("it is taken", || (stage.run("tail").bodies() == trade.as_bytes()).then_some(()));
}
