//! `access revoke`.

use std::fs;

use diarchy::client::Error;
use diarchy::service::access::Forbidden;

use crate::harness::{ONE, THREE, eventually};

#[test]
fn revoking_ends_all_that_the_client_has_open_and_disturbs_no_other() {
    let cluster = ONE.create().with_http().started();
    for name in ["ann", "bob"] {
        cluster.grant(name, "read,submit,lease");
    }
    let session = cluster.client_as("ann").session().unwrap();
    let mut running = [
        "submit DIR",
        "tail DIR --follow",
        "leases DIR --follow",
        "kv list DIR --follow",
        "elect DIR grid --ttl 2s -- sleep 600",
    ]
    .map(|words| cluster.spawn_as("ann", words));
    let other = cluster.spawn_as("bob", "tail DIR --follow");
    cluster.run_as("bob", "kv put DIR early 1").exits(0);
    running[0].write("before\n");
    running[..4].iter().for_each(|process| process.await_lines(1));
    cluster.call_as("ann", "GET /leases", "", "").json();

    std::thread::scope(|scope| {
        let request = "GET /tail?after=99999.0&wait_ms=30000";
        let waiting = scope.spawn(|| cluster.call_as("ann", request, "", ""));
        cluster.revoke("ann");
        waiting.join().unwrap().fails(401, "revoked");
    });
    running[0].write("after\n");
    let late = session.submit(b"after").and_then(|mut ticket| ticket.wait());
    assert!(matches!(late, Err(Error::Forbidden(Forbidden::Revoked))), "{late:?}");
    cluster.submit_as("bob", "later\n").exits(0);
    cluster.run_as("bob", "kv put DIR later 1").exits(0);
    for process in &mut running {
        assert!(!process.finish().exits(1).says("revoked").text().contains("later"));
    }
    other.await_lines(2);
    cluster.call_as("ann", "POST /submit", "", "after").fails(401, "revoked");
    cluster.run_as("ann", "status DIR").exits(1).says("revoked");
    cluster.assert_outputs("before\nlater\n");

    cluster.revoke("ann");
    cluster.operate("access grant init ann --may read --into ann").exits(1).says("been revoked");
}

#[test]
fn with_default_revoked_the_operator_and_the_gateway_still_work() {
    let cluster = ONE.create().with_http().started();
    cluster.grant("ann", "read,submit");
    cluster.revoke("default");
    cluster.submit_as("client", "a\n").exits(1).says("revoked").says("access grant");
    cluster.run("status").exits(1).says("revoked");
    cluster.call("a1", "POST /submit", "a").fails(401, "revoked");

    cluster.call_as("ann", "POST /submit", "", "b").json();
    assert_eq!(cluster.get("a1", "/status").json()["can_commit"], true);
    for words in ["status init", "history init", "snapshot init", "backup init file"] {
        cluster.operate(words).exits(0);
    }
    assert_eq!(cluster.operate("tail init --node a1").exits(0).bodies(), b"b\n");
    assert!(!cluster.operate("access list init").exits(0).text().contains("default"));
}

#[test]
fn a_node_that_has_missed_a_revocation_serves_no_reader_but_an_operator() {
    let mut cluster = THREE.start();
    for name in ["ann", "bob"] {
        cluster.grant(name, "read,submit");
    }
    cluster.submit_as("ann", "a\n").exits(0);
    cluster.operate_until_done("snapshot init");
    cluster.kill("a3");
    cluster.revoke("ann");
    cluster.kill_all();

    cluster.start("a3");
    assert_eq!(cluster.operate_until_done("tail init --node a3").bodies(), b"a\n");
    eventually("it says why", || {
        let refused = cluster.run_as("ann", "tail DIR --node a3 --timeout 1s").exits(1);
        assert_eq!(refused.text(), "");
        refused.stderr.contains("out of touch").then_some(())
    });
    let [mut revoked, other] =
        ["ann", "bob"].map(|it| cluster.spawn_as(it, "tail DIR --node a3 --follow"));
    cluster.start("a2");
    cluster.start("a1");
    other.await_lines(1);
    revoked.await_end().exits(1).says("revoked");
}

#[test]
fn a_stage_reads_as_a_named_client_and_says_when_that_is_revoked() {
    let first = ONE.start();
    first.grant("stage", "read");
    first.grant("ann", "submit");
    first.revoke("default");
    let mut second =
        ONE.create_with(&["--upstream", first.path("stage").to_str().unwrap()]).started();
    let tail = second.spawn("tail --follow");
    first.submit_as("ann", "a\n").exits(0);
    tail.await_lines(1);

    first.revoke("stage");
    first.submit_as("ann", "b\n").exits(0);
    second.await_status("it says why", |status| status.to_string().contains("revoked"));
    second.assert_outputs("a\n");
    // Were it given only some topics, it would pass over the rest for good.
    first.grant("some", "read --topics x");
    fs::copy(first.path("some/client.key"), second.host("a1").join("upstream.key")).unwrap();
    second.kill("a1");
    second.start("a1");
    second.await_status("it says why", |status| status.to_string().contains("topic"));
    first.grant("again", "read");
    fs::copy(first.path("again/client.key"), second.host("a1").join("upstream.key")).unwrap();
    second.kill("a1");
    second.start("a1");
    tail.await_lines(2);
}
