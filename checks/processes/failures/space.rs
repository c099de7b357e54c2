//! Disks fill up.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;

use crate::harness::{Cluster, Layout, ONE, Process, Traffic, eventually};
use crate::needs;
use crate::operations::{THREE, bulky};

/// A tmpfs in a mount namespace of its own, which is reached through the process that holds it.
pub(super) struct SmallDisk {
    path: PathBuf,
    holder: Process,
}

impl SmallDisk {
    /// Moves the node's data folder onto it.
    pub(super) fn mount(cluster: &Cluster, name: &str) -> Option<Self> {
        needs::or_skip(super::output_of("unshare --mount true"))?;
        let (point, data) = (cluster.host(name).join("mount"), cluster.data(name));
        fs::create_dir(&point).unwrap();
        let script = r#"mount -t tmpfs -o size=96m none "$0" && echo && read -r _ && umount -l "$0" && echo && read -r _"#;
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", script]).arg(&point);
        let holder = Process::spawn(command);
        holder.await_lines(1);
        let path = PathBuf::from(format!("/proc/{}/root{}", holder.child.id(), point.display()));
        fs::create_dir(path.join("data")).unwrap();
        fs::copy(data.join("identity"), path.join("data/identity")).unwrap();
        fs::remove_dir_all(&data).unwrap();
        symlink(path.join("data"), data).unwrap();
        Some(Self { path, holder })
    }

    /// Lazily, since files are open. Its namespace stays.
    pub(super) fn unmount(&mut self) {
        self.holder.write("\n").await_lines(2);
    }

    /// Takes this much, or all that is free.
    fn occupy(&self, megabytes: u64) {
        let mut zeros = io::Read::take(io::repeat(0), megabytes << 20);
        let _ = io::copy(&mut zeros, &mut File::create(self.path.join("ballast")).unwrap());
    }
}

#[test]
fn short_of_space_everywhere_messages_are_refused_and_all_else_goes_on() {
    let mut cluster = THREE.create();
    let disks = cluster.names().into_iter().map(|name| SmallDisk::mount(&cluster, name));
    let Some(disks) = disks.collect::<Option<Vec<_>>>() else { return };
    disks.iter().for_each(|disk| disk.occupy(56));
    cluster.start_all();
    let lines = bulky(0..600);
    fs::write(cluster.path("input"), &lines).unwrap();
    let refused = cluster.operate("submit client input --session feed --timeout 3s").exits(1);
    let answered = refused.says("short of disk space").labels().len();
    cluster.run("status").exits(1).says("short of disk space");

    let read = cluster.run("tail").exits(0);
    assert!(read.labels().len() >= answered && lines.as_bytes().starts_with(&read.bodies()));
    cluster.operate("backup init file").exits(0);
    cluster.operate("member add init a4=a@127.0.0.1:9").exits(0);
    cluster.operate("member remove init a4").exits(0);

    disks.iter().for_each(|disk| disk.occupy(0));
    cluster.operate("submit client input --session feed").exits(0);
    cluster.assert_outputs(lines);
}

#[test]
fn one_disk_that_is_suddenly_full_stops_only_its_own_node() {
    let mut cluster = THREE.create();
    let Some(disk) = SmallDisk::mount(&cluster, "a1") else { return };
    cluster.start_all();
    let traffic = Traffic::start(&cluster);
    disk.occupy(96);
    cluster.await_nodes("in_sync", &["a2", "a3"]);
    traffic.await_commit();
    cluster.kill("a1");
    disk.occupy(0);
    cluster.start_all();
    cluster.await_nodes("in_sync", &["a1", "a2", "a3"]);
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn short_of_space_a_lower_retain_takes_effect_with_no_new_message() {
    let mut cluster = Layout(ONE.0, THREE.1).create();
    let Some(disk) = SmallDisk::mount(&cluster, "a1") else { return };
    cluster.set("retain", 8 << 20);
    cluster.start_all();
    // The last is so large that a snapshot follows it, and then no other is due.
    let lines = bulky(0..200) + &"x".repeat(1 << 20) + "\n";
    let last: u64 = cluster.run_with("submit", lines).exits(0).labels()[200].parse().unwrap();
    eventually("a snapshot covers every message", || {
        let index = |path: &PathBuf| path.file_stem()?.to_str()?.parse::<u64>().ok();
        (cluster.files("a1", ".snap").iter().filter_map(index).max()? >= last).then_some(())
    });
    cluster.stop("a1", Signal::TERM).exits(0);
    disk.occupy(78);
    cluster.edit_file("a1", "retain = 8388608", "retain = 2097152");
    cluster.start("a1");
    let kept = || cluster.run("tail --node a1").labels().len();
    eventually("the oldest outputs are dropped", || (1..150).contains(&kept()).then_some(()));
}
