//! `query`, through each interface.

use std::thread;

use diarchy::client::Error;

use crate::applications::accounts;
use crate::harness::{Cluster, FIVE, Layout, ONE, THREE};

const COUNTER: &str = include_str!("counter.py");

pub fn counter(layout: Layout) -> Cluster {
    let mut cluster = layout.create_with(&["--app", "counter"]);
    for name in cluster.names() {
        let words = ["--app-timeout", "3s", "--", "python3", "-c", COUNTER];
        cluster.node_arguments.insert(name, words.map(String::from).into());
    }
    cluster
}

#[test]
fn matching_gives_the_best_prices_and_logs_nothing() {
    let cluster = ONE.create_with(&["--app", "matching"]).with_http().started();
    assert_eq!(cluster.run("query best").exits(0).text(), "bid,,,ask,,\n");
    let rows =
        "1,1,1,10,5000,1\n1,1,2,7,5000,1\n1,1,3,9,4900,1\n1,1,4,3,5200,-1\n1,1,5,4,5000,-1\n";
    cluster.run_with("submit", rows).exits(0);
    let first = cluster.run("query best --json").exits(0).json();
    assert_eq!(first["reply"], "bid,13,5000,ask,3,5200");
    let second = cluster.call("a1", "POST /query", "best").json();
    assert_eq!(second, cluster.call("a1", "POST /query", "best").json());
    assert_eq!(second["reply"], first["reply"]);
    cluster.run("query worst").exits(1).says("matching answers `best`");
    cluster.call("a1", "POST /query", "worst").fails(422, "matching answers `best`");
    assert_eq!(cluster.http("a1", "POST /query", "", b"best").status, 401);
}

#[test]
fn an_application_that_takes_no_queries_is_sent_none() {
    ONE.start().run("query x").exits(1).says("answers no queries");
    let cluster = accounts(ONE, "10s").started();
    cluster.run("query x").exits(1).says("has the body `context`");
    cluster.run_with("submit", "alice 1\n").exits(0);
}

#[test]
fn a_bad_query_gives_its_asker_an_error_and_moves_no_role() {
    let cluster = counter(Layout(THREE.0, &["--timeout", "1s"])).started();
    let client = cluster.client();
    let session = client.session().unwrap();
    let roles = || ["term", "processor"].map(|it| cluster.run("status --json").json()[it].take());
    let before = roles();
    let cases = [
        ("refuse", "no such \\u{1b}[2J book"),
        ("huge", "longer than 1 MiB"),
        ("crash", "ended"),
        ("output", "wrote an output"),
        ("hang", "silent for 3s"),
    ];
    let mut sent = 0;
    for (query, why) in cases {
        thread::scope(|scope| {
            let asker = scope.spawn(|| cluster.run(&format!("query {query}")).exits(1).says(why));
            while !asker.is_finished() {
                session.submit(b"one").unwrap().wait().unwrap();
                sent += 1;
            }
        });
        assert_eq!(client.query(b"count").unwrap().bytes, sent.to_string());
    }
    assert_eq!(roles(), before);
    assert!(matches!(client.query(&vec![0; (1 << 20) + 1]), Err(Error::NotTaken(_))));
    // More than a node holds for its clients at once.
    thread::scope(|scope| {
        for _ in 0..24 {
            scope.spawn(|| assert_eq!(client.query(b"most").unwrap().bytes.len(), 1 << 20));
        }
    });
}

#[test]
fn each_query_sees_each_answered_message_through_failovers() {
    let mut cluster = counter(FIVE).started();
    let (writer, reader) = (cluster.client().session().unwrap(), cluster.client());
    for count in 1..=60 {
        if let Some(role) = [(20, "processor"), (40, "sequencer")].iter().find(|it| it.0 == count) {
            cluster.kill(&cluster.holder(role.1));
        }
        let index = writer.submit(b"one").unwrap().wait().unwrap().index;
        let answer = reader.query(b"count").unwrap();
        assert!(answer.bytes == count.to_string() && answer.index >= index, "{answer:?}");
    }
}
