//! Each right is enough for its requests, and its absence is refused, on every interface.

use std::fs;

use diarchy::client::{Client, Error, Reading};
use diarchy::service::access::{Forbidden, Need};
use diarchy::service::leases::Terms;
use diarchy::service::{Request, Response};
use futures_lite::future::block_on;

use crate::harness::{Cluster, ONE, PATIENCE};

/// A client that has only this right, and one that has the other two.
fn with_and_without(right: &str) -> Cluster {
    let cluster = ONE.create().with_http().started();
    let others: Vec<_> =
        ["read", "submit", "lease"].into_iter().filter(|it| *it != right).collect();
    cluster.grant("with", right);
    cluster.grant("without", &others.join(","));
    cluster
}

impl Cluster {
    #[track_caller]
    fn only_with(&self, need: Need, call: impl Fn(&Client) -> Result<(), Error>) {
        call(&self.client_as("with")).unwrap();
        let refused = call(&self.client_as("without"));
        assert!(
            matches!(refused, Err(Error::Forbidden(Forbidden::Lacks(it))) if it == need),
            "{refused:?}"
        );
    }

    #[track_caller]
    fn command_only_with(&self, right: &str, words: &str) {
        let run = |name| self.spawn_as(name, words).write("line\n").finish();
        run("with").exits(0);
        run("without").exits(1).says(&format!("lacks the right `{right}`"));
    }

    #[track_caller]
    fn route_only_with(&self, right: &str, request: &str, headers: &str, body: &str) {
        self.call_as("with", request, headers, body).json();
        let refused = self.call_as("without", request, headers, body);
        refused.fails(403, &format!("lacks the right `{right}`"));
    }
}

#[test]
fn submitting_needs_submit() {
    let cluster = with_and_without("submit");
    cluster.only_with(Need::Submit, |it| it.session()?.submit(b"a")?.wait().map(drop));
    cluster.only_with(Need::Submit, |it| it.caller()?.submit_once(b"k", b"b").map(drop));
    cluster.only_with(Need::Submit, |it| block_on(it.named_session_async("s")).map(drop));
    cluster.command_only_with("submit", "submit DIR");
    cluster.route_only_with("submit", "POST /submit", "", "c");
    cluster.route_only_with("submit", "POST /submit", "Idempotency-Key: j\r\n", "d");
    cluster.assert_outputs("a\nb\nline\nc\nd\n");
}

#[test]
fn reading_needs_read() {
    let cluster = with_and_without("read");
    cluster.submit_as("client", "a\n").exits(0);
    let tail = |client: &Client| client.tail(Reading::default()).unwrap();
    cluster.only_with(Need::Read, |it| tail(it).next().unwrap().map(drop));
    cluster.only_with(Need::Read, |it| block_on(tail(it).next_async()).unwrap().map(drop));
    for words in ["tail DIR", "tail DIR --node a1", "tail DIR --topic a"] {
        cluster.command_only_with("read", words);
    }
    cluster.route_only_with("read", "GET /tail", "", "");
    cluster.run_as("without", "tail DIR --follow").exits(1).says("lacks the right `read`");
}

#[test]
fn holding_a_lease_needs_lease() {
    let cluster = with_and_without("lease");
    cluster
        .only_with(Need::Lease, |it| it.caller()?.renew(&Terms::new("a", "x"), None, 0).map(drop));
    cluster.only_with(Need::Lease, |it| it.caller()?.release("a", 7, false));
    cluster.only_with(Need::Lease, |it| {
        let lease = block_on(it.contend_async(Terms::new("b", "x")))?;
        block_on(lease.try_next_change_async(PATIENCE)).map(|change| assert!(change.is_some()))
    });
    cluster.command_only_with("lease", "elect DIR c -- true");
    cluster.route_only_with("lease", "POST /leases/d", "", r#"{"id": "x"}"#);

    // A refusal ends only the calls that need the right, though they share a connection.
    let caller = cluster.client_as("without").caller().unwrap();
    assert!(caller.release("a", 7, false).is_err() && caller.submit_once(b"k", b"m").is_ok());

    cluster.grant("neither", "submit");
    for name in ["with", "without"] {
        cluster.run_as(name, "leases DIR").exits(0);
    }
    cluster.run_as("neither", "leases DIR").exits(1).says("lacks the right `lease`");
    cluster.call_as("neither", "GET /leases", "", "").fails(403, "lacks the right");
}

#[test]
fn a_lease_instance_is_of_no_use_to_another_client() {
    let cluster = with_and_without("lease");
    cluster.grant("other", "lease");
    let held = cluster.call_as("with", "POST /leases/d", "", r#"{"id":"x","ttl_ms":60000}"#).json();
    let instance = held["instance"].as_str().unwrap();
    let renewal = format!(r#"{{"id": "x", "ttl_ms": 60000, "instance": "{instance}"}}"#);
    assert_eq!(cluster.call_as("other", "POST /leases/d", "", &renewal).status, 409);
    let publish = format!("kv put DIR _address/d here --lease d --token {}", held["token"]);
    cluster.run_as("other", &publish).exits(1).says("does not hold the lease");
    cluster.run_as("with", &publish).exits(0);
    let release = format!("DELETE /leases/d?instance={instance}");
    cluster.call_as("other", &release, "", "").fails(403, "another client's");
    assert_eq!(
        cluster.call_as("with", "POST /leases/d", "", &renewal).json()["token"],
        held["token"]
    );
}

#[test]
fn a_client_with_topics_gets_those_alone_and_no_settings() {
    let mut cluster = ONE.create_with(&["--app=own"]).with_http();
    for folder in ["init", "a1"] {
        cluster.edit_file(folder, "[app_settings]", "[app_settings]\nlimit = \"hush\"");
    }
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/checks/processes/access/echo.py");
    cluster.node_arguments.insert("a1", ["--", "python3", program].map(String::from).into());
    cluster.start_all();
    cluster.grant("ann", "read,submit --topics ann,news");
    cluster.grant("bob", "read,submit");
    for (name, line) in [("ann", "1\n"), ("bob", "2\n"), ("client", "3\n")] {
        cluster.submit_as(name, line).exits(0);
    }
    cluster.call_as("ann", "POST /submit", "", "4").json();

    let read = |name, words| cluster.run_as(name, words).exits(0).bodies();
    assert_eq!(read("bob", "tail DIR"), b"ann 1\nbob 2\ndefault 3\nann 4\n");
    for words in ["tail DIR", "tail DIR --topic a", "tail DIR --topic ann", "tail DIR --node a1"] {
        assert_eq!(read("ann", words), b"ann 1\nann 4\n", "{words}");
    }
    cluster.run_as("ann", "tail DIR --topic bob").exits(1).says("for those topics");
    let page = cluster.call_as("ann", "GET /tail", "", "").json();
    assert_eq!(page["outputs"].as_array().unwrap().len(), 2);
    cluster.call_as("ann", "GET /tail?topic=bob", "", "").fails(403, "for those topics");

    cluster.run_as("bob", "status DIR --json").says("hush");
    let report = cluster.client_as("ann").status().unwrap();
    let file = fs::read_to_string(cluster.path("ann/cluster.toml")).unwrap();
    let open = ["/status", "/metrics", "/ready"].map(|path| cluster.get("a1", path).body);
    assert!(!format!("{report:?}{file}{open:?}").contains("hush"));
}

#[test]
fn no_right_stands_in_for_the_node_key() {
    let cluster = ONE.start();
    cluster.grant("all", "read,submit,lease");
    cluster.run_as("all", "access list DIR").exits(2).says("node.key");
    assert!(matches!(cluster.client_as("all").detach("stage"), Err(Error::Denied(_))));
    let revoke = diarchy::service::access::AccessChange::Revoke("default".into());
    for request in [Request::ListAccess, Request::ChangeAccess(revoke)] {
        let answer = super::ask(&cluster.path("all"), request);
        assert_eq!(answer, Response::Denied("changing the cluster needs the node key".into()));
    }
}

#[test]
fn a_query_needs_read_for_all_topics() {
    let cluster = ONE.create_with(&["--app", "matching"]).with_http().started();
    cluster.grant("with", "read");
    cluster.grant("without", "submit,lease,read --topics own/");
    cluster.only_with(Need::ReadAll, |it| it.query(b"best").map(drop));
    cluster.command_only_with("read", "query DIR best");
    cluster.route_only_with("read", "POST /query", "", "best");
}

#[test]
fn writing_keys_needs_lease_and_reading_them_read_for_all_topics() {
    let cluster = with_and_without("lease");
    cluster.only_with(Need::Lease, |it| it.keys()?.put("k", b"v", <_>::default()).map(drop));
    cluster.command_only_with("lease", "kv put DIR k v");
    cluster.command_only_with("lease", "kv delete DIR other");
    cluster.route_only_with("lease", "PUT /keys/k", "", "v");
    cluster.route_only_with("lease", "DELETE /keys/other", "", "");
    assert_eq!(cluster.run_as("without", "kv get DIR k").exits(0).text(), "v\n");

    cluster.grant("with", "read");
    cluster.grant("without", "submit,lease,read --topics k");
    cluster.only_with(Need::ReadAll, |it| it.keys()?.get("k").map(drop));
    cluster.only_with(Need::ReadAll, |it| block_on(it.keys()?.list_async("k")).map(drop));
    cluster.only_with(Need::ReadAll, |it| it.keys()?.follow("")?.next_event().map(drop));
    cluster.command_only_with("read", "kv get DIR k");
    cluster.command_only_with("read", "kv list DIR");
    for request in ["GET /keys/k", "GET /keys", "GET /changes?after=0"] {
        cluster.route_only_with("read", request, "", "");
    }
}
