//! Sessions and stages, while the two builds run side by side.

use std::time::Duration;

use diarchy::service::{KeyedOutcome, MAX_KEYS};
use rustix::process::Signal;

use crate::harness::{ONE, THREE, eventually, submit_with_keys};
use crate::release;

#[test]
fn expired_names_begin_to_age_only_once_every_node_is_upgraded() {
    let mut cluster = release::create(THREE);
    release::start_all(&mut cluster, "");
    let client = cluster.client().with_expiry(Duration::from_millis(1));
    let spend = |name: &str| {
        drop(client.named_session(name));
        eventually("the name has expired", || {
            std::thread::sleep(Duration::from_millis(1100));
            client.named_session(name).err()
        })
    };
    spend("monday");
    for name in cluster.names() {
        // A released node would have stopped at an entry that it cannot read.
        cluster.stop(name, Signal::TERM).exits(0);
        cluster.start_all();
        cluster.switch_over(name);
        spend(name);
    }
    assert!(client.named_session("monday").is_err() && client.named_session("tuesday").is_ok());
    assert!(!cluster.logs().contains("ERROR"), "{}", cluster.logs());
    cluster.operate("backup init file").exits(0);
    cluster.kill_all();
    release::run(&cluster, "restore init file --into new").says("format 2");
}

#[test]
fn a_full_table_of_keys_is_sealed_only_once_every_node_is_upgraded() {
    let mut cluster = release::create(THREE);
    release::start_all(&mut cluster, "");
    let caller = cluster.client().caller().unwrap();
    let outcomes = submit_with_keys(&caller, 0..MAX_KEYS);
    let submit_another = || caller.submit_once(b"another", b"another").unwrap();
    for name in cluster.names() {
        assert_eq!(submit_another(), KeyedOutcome::Full);
        cluster.stop(name, Signal::TERM).exits(0);
        cluster.start_all();
        cluster.switch_over(name);
    }
    eventually("there is room", || (submit_another() != KeyedOutcome::Full).then_some(()));
    assert_eq!(submit_with_keys(&caller, 0..100), outcomes[..100]);
    cluster.assert_outputs("\n".repeat(MAX_KEYS) + "another\n");
    assert!(!cluster.logs().contains("ERROR"), "{}", cluster.logs());
}

#[test]
fn a_pipeline_is_upgraded_from_either_end() {
    for is_upstream_first in [true, false] {
        let mut upstream = release::create(ONE);
        release::start_all(&mut upstream, "");
        let mut stage =
            ONE.create_with(&["--upstream", upstream.client_folder().to_str().unwrap()]);
        release::start_all(&mut stage, "");
        for (step, is_upstream) in [is_upstream_first, !is_upstream_first].into_iter().enumerate() {
            let next = if is_upstream { &mut upstream } else { &mut stage };
            next.stop("a1", Signal::TERM).exits(0);
            next.start_all();
            upstream.run_with("submit", "order\n").exits(0);
            stage.spawn("tail --follow").await_lines(step + 1);
            let last = upstream.run("tail").labels().pop().unwrap();
            upstream.await_status("its progress is noted", |it| {
                it["downstream"][0]["consumed"] == *last && it["downstream"][1].is_null()
            });
        }
    }
}
