//! Data folders are taken away from under running nodes.

use std::fs;
use std::path::Path;

use rustix::process::Signal;

use super::space::SmallDisk;
use crate::harness::{Cluster, Layout, ONE, Traffic, eventually, numbered};
use crate::operations::{THREE, bulky, start_compacted};

const WHY: &str = "has been deleted, moved or unmounted";

fn await_notice(cluster: &Cluster, name: &str) {
    eventually("it says why", || cluster.node(name).stderr().contains(WHY).then_some(()));
}

/// The node may make a file meanwhile.
fn delete(cluster: &Cluster, name: &str) {
    eventually("it is deleted", || fs::remove_dir_all(cluster.data(name)).ok());
}

fn restore(cluster: &mut Cluster) {
    for name in cluster.names() {
        cluster.stop(name, Signal::TERM).exits(0);
    }
    cluster.operate("restore init file --into new").exits(0);
    cluster.adopt("new");
    cluster.start_all();
}

#[test]
fn nodes_whose_folders_are_deleted_acknowledge_nothing_more_and_can_be_backed_up() {
    let mut cluster = THREE.start();
    cluster.run_with("submit", numbered(0..100)).exits(0);
    cluster.names().iter().for_each(|name| delete(&cluster, name));
    cluster.names().iter().for_each(|name| await_notice(&cluster, name));
    assert!(cluster.run_with("submit --timeout 1s", "never\n").exits(1).stdout.is_empty());
    cluster.run("status").exits(1).says(WHY);
    cluster.operate("backup init file").exits(0);
    restore(&mut cluster);
    cluster.assert_outputs(numbered(0..100));
}

#[test]
fn a_folder_that_is_emptied_moved_or_swapped_for_a_copy_is_noticed_too() {
    fn each_file(data: &Path, act: impl Fn(&Path)) {
        fs::read_dir(data).unwrap().for_each(|file| act(&file.unwrap().path()));
    }
    let harms: [fn(&Path); 4] = [
        |data| each_file(data, |file| drop(fs::remove_file(file))),
        |data| fs::remove_file(data.join("identity")).unwrap(),
        |data| fs::rename(data, data.with_file_name("aside")).unwrap(),
        |data| {
            let aside = data.with_file_name("aside");
            fs::rename(data, &aside).and_then(|()| fs::create_dir(data)).unwrap();
            each_file(&aside, |file| drop(fs::copy(file, data.join(file.file_name().unwrap()))));
        },
    ];
    for harm in harms {
        let cluster = ONE.start();
        cluster.run_with("submit", "before\n").exits(0);
        harm(&cluster.data("a1"));
        await_notice(&cluster, "a1");
        assert!(cluster.run_with("submit --timeout 300ms", "never\n").exits(1).stdout.is_empty());
        cluster.operate("backup init file").exits(0);
    }
}

#[test]
fn the_rest_go_on_without_a_sequencer_whose_folder_is_moved() {
    let mut cluster = THREE.start();
    let traffic = Traffic::start(&cluster);
    let victim = cluster.holder("sequencer");
    fs::rename(cluster.data(&victim), cluster.path("aside")).unwrap();
    let rest: Vec<_> = cluster.names().into_iter().filter(|name| *name != victim).collect();
    cluster.await_nodes("in_sync", &rest);
    traffic.await_commit();
    cluster.stop(&victim, Signal::TERM).exits(0);
    fs::rename(cluster.path("aside"), cluster.data(&victim)).unwrap();
    cluster.start_all();
    traffic.assert_nothing_lost(&cluster);
    assert!(!cluster.logs().contains("copied or put back"));
}

#[test]
fn a_folder_that_is_unmounted_is_noticed() {
    let mut cluster = ONE.create();
    let Some(mut disk) = SmallDisk::mount(&cluster, "a1") else { return };
    cluster.start_all();
    cluster.run_with("submit", "before\n").exits(0);
    disk.unmount();
    await_notice(&cluster, "a1");
    assert!(cluster.run_with("submit --timeout 300ms", "never\n").exits(1).stdout.is_empty());
    cluster.operate("backup init file").exits(0);
}

#[test]
fn a_backup_of_a_deleted_folder_has_the_state_and_names_the_outputs_that_it_lacks() {
    let mut cluster = start_compacted(Layout(ONE.0, THREE.1));
    delete(&cluster, "a1");
    await_notice(&cluster, "a1");
    cluster.operate("backup init file").exits(0).says("no longer has the outputs up to");
    restore(&mut cluster);
    let kept = cluster.run("tail").exits(0).bodies();
    assert!(!kept.is_empty() && bulky(0..250).as_bytes().ends_with(&kept));
}
