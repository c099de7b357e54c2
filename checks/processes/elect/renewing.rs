//! Holders that use the library, while the cluster has its own troubles.

use std::fs;
use std::path::Path;
use std::time::Duration;

use diarchy::client::{Change, Lease};
use diarchy::service::leases::{MIN_TTL, Terms, Token};

use super::controller::await_grid;
use crate::harness::{Cluster, FIVE, ONE, PATIENCE, eventually};

/// The holder of `grid`, with a ttl that no failover outlasts.
fn hold(cluster: &Cluster) -> (Lease, Token) {
    let lease =
        cluster.client().contend(Terms { ttl: PATIENCE, ..Terms::new("grid", "x") }).unwrap();
    let Some(Change::Gained(token)) = lease.next_change(PATIENCE) else {
        panic!("it has no lease")
    };
    (lease, token)
}

#[track_caller]
fn await_renewal(lease: &Lease, token: Token) {
    let known = lease.grant().unwrap();
    let renewed = lease.next_grant(Some(known), PATIENCE).unwrap();
    assert!(renewed.token == token && renewed.until > known.until);
}

#[test]
fn no_failover_or_restart_disturbs_the_holder() {
    let mut cluster = FIVE.start();
    let (lease, token) = hold(&cluster);
    for role in ["sequencer", "processor"] {
        let frozen = cluster.holder(role);
        cluster.freeze(&frozen);
        cluster.await_status("another has the role", |it| {
            it["can_commit"] == true && it[role] != *frozen
        });
        await_renewal(&lease, token);
        cluster.kill(&frozen);
        cluster.start_all();
    }
    cluster.kill_all();
    cluster.start_all();
    await_renewal(&lease, token);
    assert_eq!(lease.next_change(Duration::ZERO), None);
    assert_eq!(await_grid(&cluster, "it is listed", |_| true)["holder"]["faults"], 0);
}

#[test]
fn a_holder_that_resigns_is_told_of_both_changes() {
    let cluster = ONE.start();
    let (lease, token) = hold(&cluster);
    lease.resign(token);
    let next = eventually("it holds the lease again", || lease.token());
    lease.resign(token);
    let changes = [(); 3].map(|()| lease.next_change(Duration::ZERO));
    assert_eq!(changes, [Some(Change::Lost(token)), Some(Change::Gained(next)), None]);
    assert!(next > token);
    drop(lease);
    await_grid(&cluster, "it has left", serde_json::Value::is_null);
}

#[test]
fn a_cluster_that_only_renews_does_not_fill_its_disk() {
    const RETAIN: u64 = 1 << 20;
    const ENTRIES: u64 = 20_000;
    let mut cluster = ONE.create();
    cluster.edit_file("a1", "# retain = 10_000_000_000", &format!("retain = {RETAIN}"));
    cluster.start_all();
    let (lease, token) = hold(&cluster);

    // The journal takes more than 200 bytes for each of their renewals.
    let client = cluster.client();
    let terms =
        |number| Terms { ttl: MIN_TTL, ..Terms::new(format!("{number:0128}"), "i".repeat(64)) };
    let eager: Vec<_> = (0..40).map(|number| client.contend(terms(number)).unwrap()).collect();
    for entries in (1..=10).map(|tenths| ENTRIES * tenths / 10) {
        cluster.await_status("renewals commit", |status| status["commit"].as_u64() > Some(entries));
    }
    drop(eager);
    eventually(&format!("under {} of {} bytes are kept", 2 * RETAIN, 200 * ENTRIES), || {
        (size_of(&cluster.data("a1")) < 2 * RETAIN).then_some(())
    });

    cluster.kill_all();
    cluster.start_all();
    await_renewal(&lease, token);
}

/// Files that go meanwhile count for nothing.
fn size_of(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size_of(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}
