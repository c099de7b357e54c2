//! Leases over HTTP, as the guide tells a caller to hold them.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Cluster, ONE, THREE, eventually};

struct Contender {
    request: Value,
    /// Until when it may act.
    until: Instant,
}

impl Contender {
    fn new(id: &str, ttl_ms: u64) -> Self {
        Self { request: json!({ "id": id, "ttl_ms": ttl_ms }), until: Instant::now() }
    }

    fn renew(&mut self, cluster: &Cluster, node: &str) -> Option<u64> {
        let before = Instant::now();
        let answer =
            cluster.call(node, "POST /leases/grid%2Fwest", &self.request.to_string()).json();
        self.request["instance"] = answer["instance"].clone();
        self.until = before + Duration::from_millis(answer["valid_for_ms"].as_u64().unwrap());
        assert_eq!(answer["state"] == "holding", answer["token"].is_u64());
        answer["token"].as_u64()
    }

    fn gain(&mut self, cluster: &Cluster, node: &str) -> u64 {
        eventually("the lease is gained", || self.renew(cluster, node))
    }
}

#[test]
fn a_lease_outlives_a_failover_and_passes_on_when_released() {
    let mut cluster = THREE.create().with_http().started();
    let (mut first, mut second) = (Contender::new("one", 600_000), Contender::new("two", 600_000));
    let token = first.gain(&cluster, "a1");
    assert_eq!(second.renew(&cluster, "a2"), None);

    let sequencer = cluster.holder("sequencer");
    let node = cluster.other_than(&sequencer);
    cluster.kill(&sequencer);
    assert_eq!(first.renew(&cluster, node), Some(token));
    let lease = cluster.call(node, "GET /leases", "").json()["leases"][0].take();
    assert_eq!(
        [&lease["name"], &lease["token"], &lease["holder"]["id"], &lease["waiting"][0]["id"]],
        [&json!("grid/west"), &json!(token), &json!("one"), &json!("two")]
    );

    let spent = first.request["instance"].as_str().unwrap().to_owned();
    cluster.call(node, &format!("DELETE /leases/grid%2Fwest?instance={spent}"), "").json();
    assert!(second.gain(&cluster, node) > token);
    assert_eq!(first.renew(&cluster, node), None);
    assert_ne!(first.request["instance"], spent);

    first.request["ttl_ms"] = json!(1000);
    let bad = [
        (first.request.to_string(), 409, "keeps its id"),
        (r#"{"id": "a", "ttl_ms": 5}"#.into(), 400, "100ms to 1h"),
        (r#"{"id": "a", "ttl": 5}"#.into(), 400, "unknown field `ttl`"),
        (r#"{"id": "a", "instance": "1"}"#.into(), 400, "as the last answer gave"),
    ];
    for (body, status, words) in bad {
        cluster.call(node, "POST /leases/grid%2Fwest", &body).fails(status, words);
    }
}

#[test]
fn nobody_gains_a_lease_before_the_deadline_of_its_last_renewal() {
    let cluster = THREE.create().with_http().started();
    let (mut first, mut second) = (Contender::new("one", 2000), Contender::new("two", 600_000));
    first.gain(&cluster, "a1");
    // The same request again and again, as retries are, for most of a ttl.
    let (since, mut nodes) = (Instant::now(), cluster.names().into_iter().cycle());
    let token = eventually("it has renewed for a while", || {
        let token = first.renew(&cluster, nodes.next().unwrap());
        token.filter(|_| since.elapsed() > Duration::from_millis(1500))
    });
    assert!(second.gain(&cluster, "a2") > token);
    assert!(Instant::now() > first.until);
}

#[test]
fn retries_with_a_spent_instance_register_one_successor() {
    let cluster = ONE.create().with_http().started();
    let mut only = Contender::new("one", 600_000);
    only.gain(&cluster, "a1");
    let spent = only.request["instance"].as_str().unwrap();
    cluster.call("a1", &format!("DELETE /leases/grid%2Fwest?instance={spent}"), "").json();
    for _ in 0..3 {
        cluster.call("a1", "POST /leases/grid%2Fwest", &only.request.to_string()).json();
    }
    let lease = cluster.call("a1", "GET /leases", "").json()["leases"][0].take();
    let waiting = lease["waiting"].as_array().unwrap().len();
    assert_eq!(usize::from(!lease["holder"].is_null()) + waiting, 1, "{lease}");
}

#[test]
fn a_restored_cluster_never_gives_out_a_token_of_the_backup_again() {
    let mut cluster = ONE.create().with_http().started();
    let mut holder = Contender::new("one", 3000);
    let old = holder.gain(&cluster, "a1");
    cluster.operate("backup init file").exits(0);
    cluster.kill_all();
    cluster.operate("restore init file --into new").exits(0);
    cluster.adopt("new");
    let cluster = cluster.with_http().started();
    assert!(holder.gain(&cluster, "a1") > old + (1 << 40));
}
