//! `backup` and `restore`.

use std::fs;

use super::{THREE, bulky};
use crate::harness::{Cluster, Layout, ONE, Traffic, eventually, numbered, private_address};

const ALONE: Layout = Layout(ONE.0, THREE.1);

fn restore(cluster: &mut Cluster) {
    cluster.kill_all();
    cluster.operate("restore init file --into new").exits(0).says("diarchy node new a1");
    cluster.adopt("new");
    cluster.start_all();
}

fn submit_one(cluster: &Cluster) -> u64 {
    cluster.run_with("submit", "one more\n").exits(0).labels()[0].parse().unwrap()
}

#[test]
fn a_backup_under_traffic_is_a_prefix_that_holds_all_that_was_answered() {
    let mut cluster = THREE.start();
    let traffic = Traffic::start(&cluster);
    let before = cluster.run("tail").exits(0).stdout;
    cluster.operate("backup init file").exits(0);
    traffic.assert_nothing_lost(&cluster);
    let whole = cluster.run("tail").exits(0).stdout;

    cluster.operate("restore init file --into new").exits(1).says("still runs");
    restore(&mut cluster);
    let restored = cluster.run("tail").exits(0);
    assert!(restored.stdout.starts_with(&before) && whole.starts_with(&restored.stdout));
    assert!(restored.stdout.len() < whole.len());
    cluster.assert_outputs(restored.bodies());
}

#[test]
fn a_newcomer_to_a_restored_cluster_starts_without_its_checksums() {
    let mut cluster = ALONE.start();
    cluster.run_with("submit", numbered(0..5)).exits(0);
    cluster.operate("backup init file").exits(0);
    restore(&mut cluster);
    cluster.run_with("submit", bulky(5..30)).exits(0);
    let address = private_address();
    cluster.operate(&format!("member add init a2=a@{address}")).exits(0);
    cluster.deploy("a2", address);
    cluster.start_all();
    cluster.await_nodes("voters", &["a1", "a2"]);

    cluster.kill("a2");
    cluster.files("a2", ".sum").into_iter().for_each(|path| fs::remove_file(path).unwrap());
    cluster.start("a2");
    submit_one(&cluster);
    cluster.await_nodes("in_sync", &["a1", "a2"]);
}

#[test]
fn restoring_twice_reuses_no_position_and_keeps_the_sessions() {
    let mut cluster = ALONE.start();
    cluster.run_with("submit --session feed", numbered(0..10)).exits(0);
    cluster.operate("backup init file").exits(0);
    let mut used = vec![submit_one(&cluster)];
    for _ in 0..2 {
        restore(&mut cluster);
        for index in &used {
            cluster.run(&format!("tail --after {index}.0")).exits(1).says("abandoned");
        }
        let resumed = cluster.run_with("submit --session feed", numbered(0..12)).exits(0);
        assert_eq!(resumed.labels().len(), 2);
        cluster.assert_outputs(numbered(0..12));
        used.push(submit_one(&cluster));
    }
    assert!(used.is_sorted_by(|earlier, later| earlier + 1000 < *later), "{used:?}");
}

#[test]
fn a_restored_cluster_is_backed_up_in_turn_with_what_retain_has_left() {
    let mut cluster = ALONE.create();
    cluster.set("retain", 2 << 20);
    cluster.start_all();
    for part in [0..250, 250..260] {
        cluster.run_with("submit", bulky(part)).exits(0);
        eventually("the oldest outputs are dropped", || {
            (cluster.run("tail --after 1.0").code == Some(1)).then_some(())
        });
        let _ = fs::remove_file(cluster.path("file"));
        // Each fails if `retain` overtakes it.
        cluster.operate_until_done("backup init file");
        let kept = cluster.operate_until_done("tail client").stdout;
        restore(&mut cluster);
        let restored = cluster.run("tail").exits(0).stdout;
        let lengths = (kept.len(), restored.len());
        assert!(restored.ends_with(&kept) && kept.len() > 1 << 20, "{lengths:?}");
        cluster.run("tail --after 1.0").exits(1).says("no longer kept");
    }
}

#[test]
fn one_node_without_a_majority_can_be_backed_up_and_moved_to_other_hosts() {
    let mut cluster = THREE.start();
    cluster.run_with("submit", numbered(0..10)).exits(0);
    cluster.assert_outputs(numbered(0..10));
    cluster.kill("a1");
    cluster.kill("a2");
    cluster.await_status("there is no sequencer", |status| status["sequencer"].is_null());
    cluster.operate("backup init file").exits(0).says("may lack the latest commits");

    let mut other = ALONE.create();
    fs::copy(cluster.path("file"), other.path("file")).unwrap();
    restore(&mut other);
    other.assert_outputs(numbered(0..10));
}

#[test]
fn a_bad_file_is_refused_and_nothing_is_overwritten() {
    let mut cluster = ALONE.start();
    cluster.run_with("submit", numbered(0..10)).exits(0);
    cluster.operate("backup client file").exits(2).says("node.key");
    cluster.operate("backup init nowhere/file").exits(2).says("cannot write it");
    cluster.operate("backup init file").exits(0);
    cluster.operate("backup init file").exits(2).says("already exists");
    cluster.kill_all();
    cluster.operate("restore init file --into a1").exits(2).says("already exists");
    cluster.operate("restore init none --into new").exits(2).says("cannot read it");

    let good = fs::read(cluster.path("file")).unwrap();
    let flipped = |place: usize| {
        let mut bytes = good.clone();
        bytes[place] ^= 2;
        bytes
    };
    let end = good.len();
    let places = fs::read_dir(cluster.path(".")).unwrap().count();
    for (bytes, cause) in [
        (flipped(0), "not a backup"),
        (flipped(8), "has format 3"),
        (flipped(12), "damaged"),
        (flipped(end - 30), "damaged"),
        (good[..end - 9].to_vec(), "incomplete"),
        (Vec::new(), "incomplete"),
    ] {
        fs::write(cluster.path("file"), bytes).unwrap();
        cluster.operate("restore init file --into new").exits(2).says(cause);
        assert_eq!(fs::read_dir(cluster.path(".")).unwrap().count(), places, "it left something");
    }
}

#[test]
fn a_restored_stage_reads_on_and_one_beyond_its_restored_upstream_stops() {
    let mut upstream = ALONE.start();
    let mut stage = ALONE.create_with(&["--upstream", upstream.client_folder().to_str().unwrap()]);
    stage.start_all();
    let pass_on = |stage: &Cluster, lines: std::ops::Range<usize>| {
        upstream.run_with("submit", numbered(lines.clone())).exits(0);
        stage.spawn("tail --follow").await_lines(lines.end);
    };
    pass_on(&stage, 0..10);
    upstream.operate("backup init file").exits(0);
    stage.operate("backup init file").exits(0);
    pass_on(&stage, 10..20);
    restore(&mut stage);
    pass_on(&stage, 20..30);
    stage.assert_outputs(numbered(0..30));

    let id = |cluster: &Cluster| hex::encode(cluster.client().cluster().id);
    let old = id(&upstream);
    restore(&mut upstream);
    stage.await_status("it is told", |status| status.to_string().contains("out of date"));
    stage.kill_all();
    stage.edit_file("a1", &old, &id(&upstream));
    stage.start("a1");
    upstream.run_with("submit", "after the restore\n").exits(0);
    stage.await_status("it has stopped", |status| status.to_string().contains("abandoned"));
    stage.assert_outputs(numbered(0..30));
}

#[test]
fn a_backup_of_format_1_is_restored() {
    let mut cluster = ALONE.create();
    let sample: String = include_str!("backup-1.txt").split_whitespace().collect();
    fs::write(cluster.path("file"), hex::decode(sample).unwrap()).unwrap();
    restore(&mut cluster);
    cluster.run_with("submit --session feed", "one\ntwo\nthree\n").exits(0);
    cluster.assert_outputs("one\ntwo\nthree\n");
}
