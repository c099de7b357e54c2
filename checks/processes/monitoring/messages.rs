//! Submitting and tailing over HTTP.

use std::{fs, thread};

use diarchy::service::MAX_MESSAGE;
use rustix::process::Signal;
use serde_json::json;

use super::web::{Answer, TOKEN};
use crate::harness::{Cluster, ONE, THREE, eventually};

fn submit_once(cluster: &Cluster, node: &str, key: &str, message: &str) -> Answer {
    let header = format!("Idempotency-Key: {key}\r\n");
    cluster.call_with(node, "POST /submit", &header, message.as_bytes())
}

#[test]
fn a_key_commits_once_through_any_node_a_failover_and_a_restart() {
    let mut cluster = THREE.create().with_http().started();
    let answers = thread::scope(|scope| {
        let cluster = &cluster;
        let send = |node| scope.spawn(move || submit_once(cluster, node, "k1", "buy 10").json());
        ["a1", "a2", "a3", "a1"].map(send).map(|sending| sending.join().unwrap())
    });
    let first = &answers[0];
    assert_eq!(first["reply"], "ok");
    assert!(answers.iter().all(|answer| answer == first), "{answers:?}");

    let sequencer = cluster.holder("sequencer");
    let other = cluster.other_than(&sequencer);
    cluster.kill(&sequencer);
    let second = submit_once(&cluster, other, "k2", "sell 5").json();
    assert_eq!(&submit_once(&cluster, other, "k1", "buy 10").json(), first);
    submit_once(&cluster, other, "k1", "buy 11").fails(422, "another message");

    cluster.kill_all();
    cluster.start_all();
    assert_eq!(submit_once(&cluster, &sequencer, "k2", "sell 5").json(), second);
    cluster.assert_outputs("buy 10\nsell 5\n");
}

#[test]
fn outputs_come_in_pages_and_a_reader_may_wait_for_the_next() {
    let cluster = ONE.create().with_http().started();
    assert_eq!(cluster.call("a1", "GET /tail", "").json(), json!({"outputs": [], "next": null}));
    let position = |message: &[u8]| {
        format!("{}.0", cluster.call_with("a1", "POST /submit", "", message).json()["index"])
    };
    let (text, binary) = (position(b"two\nlines"), position(b"\xff\x00"));
    assert_eq!(
        cluster.call("a1", "GET /tail?limit=1", "").json(),
        json!({"outputs": [{"position": text, "output": "two\nlines"}], "next": text})
    );
    assert_eq!(
        cluster.call("a1", &format!("GET /tail?after={text}"), "").json(),
        json!({"outputs": [{"position": binary, "output": null, "hex": "ff00"}], "next": binary})
    );
    let wait =
        |ms| cluster.call("a1", &format!("GET /tail?after={binary}&wait_ms={ms}"), "").json();
    assert_eq!(wait(50), json!({"outputs": [], "next": binary}));
    thread::scope(|scope| {
        let waiting = scope.spawn(|| wait(30_000));
        let third = position(b"three");
        assert_eq!(waiting.join().unwrap()["next"], third);
    });
}

#[test]
fn bad_requests_are_explained_and_the_log_keeps_no_secret() {
    let mut cluster = ONE.create().with_http().started();
    let guarded =
        ["POST /submit", "GET /tail", "GET /leases", "POST /leases/x", "DELETE /leases/x"];
    let wrong = format!("Authorization: Bearer {}\r\n", TOKEN.replace("73", "74"));
    for request in guarded {
        for header in ["", &wrong, "Authorization: Bearer \r\n"] {
            cluster.http("a1", request, header, b"").fails(401, "http.token");
        }
    }
    cluster.call("a1", "POST /submit", &"x".repeat(MAX_MESSAGE + 1)).fails(413, "split it");
    submit_once(&cluster, "a1", &"k".repeat(257), "x").fails(400, "1 to 256");
    cluster.call("a1", "GET /tail?after=7", "").fails(400, "INDEX.ORDINAL");
    cluster.call("a1", "GET /tail?aftr=7.0", "").fails(400, "aftr");
    cluster.call("a1", "GET /tail?limit=0", "").fails(400, "limit");
    let largest = "x".repeat(MAX_MESSAGE);
    submit_once(&cluster, "a1", "large", &largest).json();

    // Only a machine so busy that a flush is late may add a line.
    eventually("a message commits with nothing logged", || {
        let before = cluster.node("a1").stderr();
        submit_once(&cluster, "a1", "private key", "private words").json();
        (cluster.node("a1").stderr() == before).then_some(())
    });
    cluster.assert_outputs(largest + "\nprivate words\n");
    let log = cluster.stop("a1", Signal::TERM).exits(0).stderr;
    let keys = ["node.key", "client.key"].map(|it| fs::read_to_string(cluster.host("a1").join(it)));
    let keys = keys.iter().map(|text| text.as_ref().unwrap().lines().last().unwrap());
    assert!(keys.chain([TOKEN, "private"]).all(|secret| !log.contains(secret)), "{log}");

    fs::remove_file(cluster.host("a1").join("http.token")).unwrap();
    cluster.start("a1");
    guarded.iter().for_each(|request| cluster.call("a1", request, "").fails(403, "no http.token"));
    cluster.get("a1", "/health").json();
}

#[test]
fn a_key_is_the_same_bare_and_in_quotes() {
    let cluster = ONE.create().with_http().started();
    let longest = "k".repeat(256);
    let keys =
        [("k1", r#""k1""#), (r#"a"b\c"#, r#""a\"b\\c""#), (&longest, &format!("\"{longest}\""))];
    for (bare, quoted) in keys {
        let first = submit_once(&cluster, "a1", bare, "buy").json();
        assert_eq!(submit_once(&cluster, "a1", quoted, "buy").json(), first);
    }
    submit_once(&cluster, "a1", r#""""#, "buy").fails(400, "1 to 256 bytes");
    cluster.assert_outputs("buy\n".repeat(3));
}
