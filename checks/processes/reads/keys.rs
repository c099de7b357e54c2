//! Keys and values, through each interface.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use diarchy::client::{Change, Error, KeyEvent, Keys};
use diarchy::service::kv::{Conditions, MAX_VALUE, Rejection, address_key};
use diarchy::service::leases::Terms;
use rustix::process::Signal;
use serde_json::json;

use super::queries::counter;
use crate::harness::{Cluster, FIVE, Finished, ONE, PATIENCE, Process, THREE, diarchy, eventually};

fn spawn_kv(cluster: &Cluster, words: &str) -> Process {
    let mut words = words.split(' ');
    let mut command = diarchy(["kv"].into_iter().chain(words.next()));
    command.arg(cluster.client_folder()).args(words);
    Process::spawn(command)
}

#[track_caller]
fn kv(cluster: &Cluster, words: &str) -> Finished {
    spawn_kv(cluster, words).finish()
}

#[track_caller]
fn put(cluster: &Cluster, words: &str) -> u64 {
    kv(cluster, &format!("put {words}")).exits(0).text().trim().parse().unwrap()
}

#[test]
fn the_commands_put_get_compare_list_and_delete() {
    let mut cluster = ONE.start();
    assert_eq!(kv(&cluster, "get a/1").exits(1).text(), "");
    let first = put(&cluster, "a/1 -5 --if-version 0");
    assert_eq!(kv(&cluster, "get a/1").exits(0).text(), "-5\n");
    kv(&cluster, "put a/1 x --if-version 0").exits(1).says(&format!("has version {first}"));
    let follower = spawn_kv(&cluster, "list a/ --follow");
    follower.await_lines(1);
    let second = put(&cluster, &format!("a/1 two\nlines --if-version {first}"));
    put(&cluster, "b other");
    let record = json!({ "key": "a/1", "version": second, "value": "two\nlines" });
    assert_eq!(kv(&cluster, "get a/1 --json").exits(0).json(), record);
    assert_eq!(kv(&cluster, "list a/").exits(0).text(), format!("a/1\t{second}\ttwo\\nlines\n"));
    assert_eq!(kv(&cluster, "list").exits(0).labels(), ["a/1", "b"]);
    kv(&cluster, &format!("delete a/1 --if-version {first}")).exits(1);
    kv(&cluster, "delete a/1").exits(0);
    kv(&cluster, "delete a/1").exits(0).says("there was no key");
    follower.await_lines(3);
    let followed = format!("a/1\t{first}\t-5\na/1\t{second}\ttwo\\nlines\na/1\tdeleted\n");
    assert_eq!(follower.stdout(), followed.as_bytes());

    kv(&cluster, "put a\x1b x").exits(2).says("no control character");
    kv(&cluster, &format!("put a {}", "x".repeat(MAX_VALUE + 1))).exits(2).says("at most 65536");
    kv(&cluster, "put a x --token 7").exits(2).says("--lease");
    kv(&cluster, "put _address/grid x").exits(2).says("only from the holder");
    cluster.kill("a1");
    kv(&cluster, "get b --timeout 200ms").exits(3);
    kv(&cluster, "put b x --timeout 200ms").exits(3).says("may or may not");
}

#[test]
fn only_the_holder_writes_under_its_lease_and_its_address_goes_with_it() {
    let cluster = ONE.start();
    let client = cluster.client();
    let (keys, key) = (client.keys().unwrap(), address_key("grid"));
    let address = || keys.get(&key).unwrap().map(|item| item.value);
    let lease = client.contend(Terms::new("grid", "one")).unwrap();
    lease.publish("10.0.0.1:80").unwrap();
    let Some(Change::Gained(old)) = lease.next_change(PATIENCE) else { panic!("no lease") };
    assert_eq!(eventually("it is published", address), "10.0.0.1:80");
    kv(&cluster, &format!("put p 1 --lease grid --token {}", old + 1000)).exits(1).says("not hold");
    kv(&cluster, &format!("put p 1 --lease other --token {old}")).exits(1).says("not hold");
    put(&cluster, &format!("p 2 --lease grid --token {old}"));

    let mut next = cluster.spawn("elect grid --as two --address 10.0.0.2:80 -- sleep 600");
    drop(lease);
    eventually("the next is published", || address().filter(|it| it == "10.0.0.2:80"));
    let late = keys.put("p", b"3", Conditions::fenced("grid", old));
    assert!(matches!(late, Err(Error::Rejected(Rejection::NotHolder))), "{late:?}");
    assert_eq!(keys.get("p").unwrap().unwrap().value, "2");
    next.signal(Signal::TERM);
    next.finish();
    assert_eq!(address(), None);
}

fn increment(keys: &Keys) {
    loop {
        let item = keys.get("count").unwrap().unwrap();
        let next = str::from_utf8(&item.value).unwrap().parse::<u32>().unwrap() + 1;
        match keys.put("count", next.to_string().as_bytes(), Conditions::version(item.version)) {
            Err(Error::Rejected(Rejection::OtherVersion(_))) => {}
            outcome => return outcome.map(drop).unwrap(),
        }
    }
}

#[test]
fn compare_and_set_counts_exactly_and_a_follower_misses_nothing_through_failovers() {
    let mut cluster = FIVE.start();
    let keys = [(); 3].map(|()| cluster.client().keys().unwrap());
    keys[0].put("count", b"0", Conditions::default()).unwrap();
    let mut watch = cluster.client().keys().unwrap().follow("cou").unwrap();
    assert!(matches!(watch.next_event().unwrap(), KeyEvent::Listed(items) if items.len() == 1));
    thread::scope(|scope| {
        keys.iter().for_each(|keys| drop(scope.spawn(|| (0..60).for_each(|_| increment(keys)))));
        for count in 1..=180 {
            let KeyEvent::Changed(change) = watch.next_event().unwrap() else { panic!("a gap") };
            assert_eq!(change.value.unwrap(), count.to_string());
            if count == 10 || count == 80 {
                cluster.kill(&cluster.holder(if count == 10 { "processor" } else { "sequencer" }));
            }
        }
    });
    assert_eq!(keys[0].get("count").unwrap().unwrap().value, "180");
}

#[test]
fn a_list_of_many_pages_is_of_one_moment() {
    let cluster = ONE.start();
    let (keys, is_done) = (cluster.client().keys().unwrap(), AtomicBool::new(false));
    let put =
        |key: &str, value: &[u8]| keys.put(key, value, Conditions::default()).map(drop).unwrap();
    (0..40).for_each(|number| put(&format!("m{number:02}"), &[b'x'; MAX_VALUE]));
    ["a", "z"].iter().for_each(|key| put(key, &[0; 4]));
    thread::scope(|scope| {
        scope.spawn(|| {
            for count in (1u32..).take_while(|_| !is_done.load(Relaxed)) {
                ["a", "z"].iter().for_each(|key| put(key, &count.to_be_bytes()));
            }
        });
        let lists: Vec<_> = (0..10).map(|_| keys.list("")).collect();
        is_done.store(true, Relaxed);
        for items in lists.into_iter().map(Result::unwrap) {
            let count = |at: usize| u32::from_be_bytes(items[at].value[..].try_into().unwrap());
            assert_eq!(items.len(), 42);
            assert!([count(41), count(41) + 1].contains(&count(0)), "{} {}", count(0), count(41));
        }
    });
}

#[test]
fn a_follower_that_falls_too_far_behind_is_told() {
    let cluster = ONE.start();
    let keys = cluster.client().keys().unwrap();
    put(&cluster, "gone x");
    let follower = spawn_kv(&cluster, "list g --follow --json");
    follower.await_lines(1);
    follower.signal(Signal::STOP);
    // The first change answers the request that the follower has left.
    put(&cluster, "other x");
    kv(&cluster, "delete gone").exits(0);
    // All at once, which is more than the log takes, so they wait their turn.
    thread::scope(|scope| {
        for _ in 0..260 {
            scope.spawn(|| keys.put("other", &[0; MAX_VALUE], Conditions::default()).unwrap());
        }
    });
    follower.signal(Signal::CONT);
    follower.await_lines(3);
    let rest = r#"{"missed":true}
{"key":"gone","version":null,"value":null,"deleted":true}
"#;
    assert!(follower.stdout().ends_with(rest.as_bytes()), "{}", follower.stdout().escape_ascii());
}

#[test]
fn keys_work_while_the_application_has_failed_everywhere() {
    let cluster = counter(THREE).started();
    cluster.run_with("submit --timeout 500ms", "poison\n").exits(1);
    eventually("queries are refused", || {
        Some(cluster.run("query count").exits(1)).filter(|it| it.stderr.contains("failed at entry"))
    });
    put(&cluster, "k v");
    assert_eq!(kv(&cluster, "get k").exits(0).text(), "v\n");
}

#[test]
fn keys_outlast_a_snapshot_a_restart_a_backup_and_a_restore() {
    let mut cluster = ONE.start();
    put(&cluster, "before 1");
    cluster.operate("snapshot init").exits(0);
    let version = put(&cluster, "after 2");
    let listed = kv(&cluster, "list").exits(0).text();
    cluster.kill_all();
    cluster.start_all();
    assert_eq!(kv(&cluster, "list").exits(0).text(), listed);
    cluster.operate("backup init file").exits(0);
    cluster.kill_all();
    cluster.operate("restore init file --into new").exits(0);
    cluster.adopt("new");
    cluster.start_all();
    assert_eq!(kv(&cluster, "list").exits(0).text(), listed);
    assert!(put(&cluster, &format!("after 3 --if-version {version}")) > version);
}

#[test]
fn a_restore_ends_old_cursors_and_old_tokens() {
    let mut cluster = ONE.create().with_http().started();
    let terms = Terms { ttl: std::time::Duration::from_secs(60), ..Terms::new("grid", "one") };
    let lease = cluster.client().contend(terms).unwrap();
    let token = lease.next_grant(None, crate::harness::PATIENCE).unwrap().token;
    let fenced = format!("limit 40 --lease grid --token {token}");
    put(&cluster, &fenced);
    cluster.operate("backup init file").exits(0);
    let lost = put(&cluster, "limit 45");
    cluster.kill_all();
    cluster.operate("restore init file --into new").exits(0);
    cluster.adopt("new");
    let cluster = cluster.with_http().started();
    kv(&cluster, &format!("put {fenced}")).exits(1);
    cluster.call("a1", &format!("GET /changes?after={lost}"), "").fails(410, "");
}

#[test]
fn http_reads_writes_and_follows() {
    let cluster = THREE.create().with_http().started();
    let call = |request: &str, body| cluster.call("a2", request, body);
    call("GET /keys/a/1", "").fails(404, "no such key");
    let once = |node| {
        cluster
            .call_with(node, "PUT /keys/a/1?if_version=0", "Idempotency-Key: 1\r\n", b"\xff")
            .json()
    };
    let version = once("a1")["version"].take();
    assert_eq!(once("a3")["version"], version);
    let item = json!({ "key": "a/1", "version": version, "value": null, "hex": "ff" });
    assert_eq!(call("GET /keys/a/1", "").json(), item);
    let page = json!({ "keys": [item], "next": null, "version": version });
    assert_eq!(call("GET /keys?prefix=a/", "").json(), page);
    call("PUT /keys/a/1?if_version=0", "x").fails(412, "has version");
    call("PUT /keys/a/1?lease=grid&token=1", "x").fails(412, "does not hold");
    call("PUT /keys/a/1?lease=grid", "x").fails(400, "both lease and token");
    call("PUT /keys/a/1?ifversion=1", "x").fails(400, "unknown field");
    call("PUT /keys/a%0A", "x").fails(400, "control character");
    let long = "x".repeat(MAX_VALUE + 1);
    call("PUT /keys/a", &long).fails(413, "at most");
    assert_eq!(call("DELETE /keys/a/1", "").json(), json!({ "deleted": true }));
    let changes = call(&format!("GET /changes?prefix=a/&after={version}"), "").json();
    let deleted =
        json!({ "key": "a/1", "version": changes["next"], "value": null, "deleted": true });
    assert_eq!(changes["changes"], json!([deleted]));
    for request in ["GET /keys", "GET /keys/a", "PUT /keys/a", "DELETE /keys/a", "GET /changes"] {
        assert_eq!(cluster.http("a1", request, "", b"").status, 401, "{request}");
    }
}
