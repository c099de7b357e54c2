//! Reading some topics alone.

use diarchy::client::Reading;
use diarchy::service::Topics;
use serde_json::json;

use crate::harness::{ONE, THREE, eventually, private_address};
use crate::timers::{EXAMPLE, running};

#[test]
fn each_interface_filters_by_prefix_and_keeps_the_positions_of_the_whole_log() {
    let cluster = running(EXAMPLE, ONE, &[]).with_http().started();
    cluster
        .run_with("submit", "say a/1 one\nsay b two\nsay  three\nsay a/é four\nsay c 5\n")
        .exits(0);
    let at = cluster.run("tail").exits(0).labels();
    assert_eq!(cluster.run("tail --topic a/").exits(0).labels(), [&*at[0], &at[3]]);
    assert_eq!(cluster.run("tail --topic b --topic a/1").exits(0).bodies(), b"one\ntwo\n");
    assert_eq!(cluster.run("tail --topic=").exits(0).labels(), at);
    assert_eq!(cluster.run("tail --topic none").exits(0).text(), "");
    let four = json!({"position": at[3], "topic": "a/é", "output": "four"});
    assert_eq!(cluster.run(&format!("tail --json --topic a --after {}", at[0])).json(), four);
    cluster.run(&format!("tail --topic {}", "x".repeat(256))).exits(2).says("255 bytes");

    let page = cluster.call("a1", "GET /tail?topic=a/%C3%A9,none", "").json();
    assert_eq!(page["outputs"], json!([four]));
    assert_eq!(page["next"], *at[3]);
    let page = cluster.call("a1", &format!("GET /tail?topic=a/&after={}", at[3]), "").json();
    let next = page["next"].as_str().unwrap();
    assert_eq!(cluster.run(&format!("tail --after {next}")).exits(0).text(), "");
    let first = cluster.call("a1", "GET /tail?topic=a&limit=1", "").json();
    assert_eq!(first["next"], *at[0]);
    let waited = cluster.call("a1", "GET /tail?topic=none&wait_ms=500", "").json();
    assert_eq!((&waited["outputs"], &waited["next"]), (&json!([]), &page["next"]));
}

#[test]
fn a_reader_that_matches_nothing_moves_on_and_outlasts_retain_and_a_failover() {
    let cluster = running(EXAMPLE, THREE, &[]);
    cluster.set("retain", 1 << 20);
    let mut cluster = cluster.started();
    let follower = cluster.spawn("tail --follow --topic mine");
    let start = cluster.run_with("submit", "say mine first\n").exits(0).labels().remove(0);
    follower.await_lines(1);
    eventually("its last output is no longer kept", || {
        cluster.run_with("submit", format!("say other {:x<65000}\n", "").repeat(64)).exits(0);
        cluster.operate_until_done("snapshot init");
        let is_gone = |name: &&str| {
            cluster.run(&format!("tail --topic none --node {name} --after {start}.0")).code
                == Some(1)
        };
        cluster.names().iter().all(is_gone).then_some(())
    });
    let mut tail = cluster
        .client()
        .tail(Reading::default())
        .unwrap()
        .with_topics(Topics::new(["mine"]).unwrap());
    assert!(tail.next().is_none());

    cluster.kill(&cluster.holder("processor"));
    cluster.run_with("submit --timeout 60s", "say mine second\n").exits(0);
    follower.await_lines(2);
    let resumed = cluster.run(&format!("tail --topic mine --after {}", tail.position().unwrap()));
    assert_eq!(resumed.exits(0).bodies(), b"second\n");
}

#[test]
fn a_newcomer_copies_the_topics_with_the_outputs() {
    let mut cluster = running(EXAMPLE, ONE, &[]).started();
    cluster.run_with("submit", "say a one\nsay b two\n").exits(0);
    cluster.operate_until_done("snapshot init");
    let address = private_address();
    cluster.operate(&format!("member add init a2=a@{address}")).exits(0);
    cluster.deploy("a2", address);
    cluster.node_arguments.insert("a2", cluster.node_arguments["a1"].clone());
    cluster.start_all();
    cluster.await_nodes("voters", &["a1", "a2"]);
    cluster.send_files_to_clients();
    cluster.assert_outputs("one\ntwo\n");
    assert!(cluster.node("a2").stderr().contains("restored a peer's snapshot"));
    assert_eq!(cluster.run("tail --node a2 --topic b").exits(0).bodies(), b"two\n");
}
