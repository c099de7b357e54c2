//! What a good cluster file gives.

use std::time::Duration;

use diarchy::config::{Cluster, Spec, create};
use diarchy::protocol::{NodeId, Settings};
use diarchy::storage::DataFolder;
use tempfile::TempDir;

use crate::folder::{SAMPLE, edited, load, spec, with_setting};

const LATER: &str =
    "[[node]]\nid = 4\nname = 'd1'\nsite = 'south'\naddress = 'd1.test:1'\nfounding = false\n";

#[test]
fn the_sample_gives_its_settings_and_roster() {
    let cluster = load(SAMPLE).unwrap();
    let timeout = Duration::from_millis(100);
    assert_eq!(cluster.settings(), Settings { timeout, min_sites: 2, ..Settings::default() });
    let roster = cluster.founding_roster();
    assert_eq!((roster.members.len(), &roster.preferred_site[..]), (3, "east"));
    assert_eq!(roster.standbys().first(), Some(NodeId::new(3)));
    assert_eq!((cluster.retain, cluster.max_packet, &cluster.app[..]), (None, 9000, "log"));
    assert!(cluster.node("a2").unwrap_err().remedy.contains("a1, b1, c1"));
}

#[test]
fn a_byte_order_mark_and_crlf_make_no_difference() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(load(saved(SAMPLE)).unwrap(), load(SAMPLE).unwrap());
    assert_eq!(load(saved(&edited("id = 2", "id = 1"))).unwrap_err().line, Some(11));
}

#[test]
fn later_and_removed_nodes_change_whom_to_contact_but_not_the_founding_roster() {
    let (before, after) =
        (load(SAMPLE).unwrap(), load(format!("{SAMPLE}removed = true\n{LATER}")).unwrap());
    assert_eq!(after.founding_roster(), before.founding_roster());
    assert_eq!(after.fingerprint(), before.fingerprint());
    assert!(after.contacts().map(|node| &node.name).eq(["a1", "b1", "d1"]));
}

#[test]
fn a_fingerprint_names_what_differs() {
    let differences = |a: &str, b: &str| {
        load(a).unwrap().fingerprint().differences(&load(b).unwrap().fingerprint())
    };
    let plain = with_setting("");
    for (key, value) in [
        ("min_sites", "3"),
        ("prefer_site", "'west'"),
        ("timeout", "'1s'"),
        ("recovery_time", "'5m'"),
        ("fault_growth", "2"),
        ("resizing", "false"),
        ("classic_layout", "true"),
        ("app", "'risk'"),
        ("app_settings", "{ limit = 1 }"),
    ] {
        assert_eq!(differences(&plain, &with_setting(&format!("{key} = {value}"))), [key]);
    }
    for (from, to) in [("\"west\"", "\"south\""), ("standby = true", ""), ("id = 3", "id = 4")] {
        assert_eq!(differences(SAMPLE, &edited(from, to)), ["the founding nodes"]);
    }
    let tables = ["{ a = 1, b = 2 }", "{ b = 2, a = 1 }"]
        .map(|table| with_setting(&format!("app_settings = {table}")));
    assert!(differences(&tables[0], &tables[1]).is_empty());
    assert!(differences(&plain, &with_setting("timeout = '0.5s'\nretain = 2_000_000")).is_empty());
    assert!(differences(SAMPLE, &edited("b1.test", "moved.test")).is_empty());
}

#[test]
fn every_setting_survives_being_written() {
    let dir = TempDir::new().unwrap();
    let mut spec = Spec {
        min_sites: Some(2),
        prefer_site: Some("Zürich".into()),
        timeout: Duration::from_micros(1_500_250),
        recovery_time: Duration::from_secs(5400),
        fault_growth: 2.5,
        resizing: false,
        classic_layout: true,
        max_packet: 1500,
        app: "risk".into(),
        app_settings: "shares = 5\n[node]\nnote = 'a \"b\"'".parse().unwrap(),
        retain: Some(5 << 30),
        session_expiry: Duration::from_secs(90),
        ..spec()
    };
    spec.add_node("c", "Zürich", "c.test:1").standby = true;
    spec.nodes[0].listen = Some("[::]:7000".into());
    let made = create(dir.path().join("new/prod"), &spec).unwrap();
    let cluster = Cluster::load(&made.dir).unwrap();
    assert_eq!(cluster, made);
    let folder = DataFolder::open(cluster.data_folder("c"), cluster.id, "c").unwrap();
    assert_eq!(folder.id, cluster.node("c").unwrap().id);
    let (min_sites, prefer_site) = (Some(cluster.min_sites), Some(cluster.prefer_site));
    let read = Spec {
        nodes: cluster.nodes,
        timeout: cluster.timeout,
        recovery_time: cluster.recovery_time,
        fault_growth: cluster.fault_growth,
        resizing: cluster.resizing,
        classic_layout: cluster.classic_layout,
        max_packet: cluster.max_packet,
        app: cluster.app,
        app_settings: cluster.app_settings,
        retain: cluster.retain,
        session_expiry: cluster.session_expiry,
        stage_backlog: cluster.stage_backlog,
        min_sites,
        prefer_site,
        upstream: None,
        zookeeper: None,
    };
    assert_eq!(read, spec);
}
