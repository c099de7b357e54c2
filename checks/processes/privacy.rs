//! No other user of a host can read its messages or its keys.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use crate::harness::{ONE, Process, eventually, private_address};

fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// It, and all that is under it.
fn tree(path: PathBuf) -> Vec<PathBuf> {
    let inner = fs::read_dir(&path).into_iter().flatten().flat_map(|it| tree(it.unwrap().path()));
    inner.chain([path]).collect()
}

#[track_caller]
fn assert_private(path: PathBuf) {
    for path in tree(path) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn all_that_holds_messages_or_keys_is_private_whatever_the_umask() {
    let root = tempfile::tempdir().unwrap();
    let spawn = |words: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", r#"umask 0 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_diarchy")]);
        command.args(words.split(' ')).current_dir(&root);
        Process::spawn(command)
    };
    let run = |words: &str| spawn(words).finish().exits(0);
    run(&format!("init prod --node a1=a@{}", private_address()));
    assert_private(root.path().join("prod/data/a1"));
    let mut node = spawn("node prod a1 --record");
    spawn("submit prod --timeout 60s").write("secret\n").finish().exits(0);
    run("backup prod backup");
    run(&format!("member add prod a2=a@{}", private_address()));
    run("key add prod client");
    node.signal(Signal::TERM);
    node.await_end().exits(0);
    run("restore prod backup --into new");
    fs::write(root.path().join("trace"), "an earlier one").unwrap();
    set_mode(root.path().join("trace"), 0o666);
    run("replay prod --trace-out trace");
    run("explore trace --export page");

    let in_each = ["data/a1", "data/a2", "node.key", "client.key"];
    let folders = ["prod", "new"].iter().flat_map(|dir| in_each.map(|it| format!("{dir}/{it}")));
    for name in folders.chain(["prod/record", "backup", "trace", "page"].map(String::from)) {
        assert_private(root.path().join(name));
    }
}

#[test]
fn a_data_folder_that_is_open_to_all_is_closed_at_the_start() {
    let mut cluster = ONE.start();
    cluster.run_with("submit", "secret\n").exits(0);
    cluster.kill("a1");
    tree(cluster.data("a1")).iter().for_each(|path| set_mode(path, 0o755));
    cluster.start_all();
    cluster.stop("a1", Signal::TERM).exits(0);
    assert_private(cluster.data("a1"));
    assert!(!cluster.logs().contains("copied or put back"));
}

#[test]
fn a_key_that_is_open_to_all_is_refused_and_one_that_a_group_reads_works() {
    let mut cluster = ONE.create();
    for key in ["node.key", "client.key"] {
        // As Kubernetes mounts a secret: behind a link, whose own mode says nothing.
        let (path, mounted) = (cluster.host("a1").join(key), cluster.path(key));
        fs::rename(&path, &mounted).unwrap();
        std::os::unix::fs::symlink(&mounted, &path).unwrap();
        set_mode(&mounted, 0o644);
        let refused = Process::spawn(cluster.node_command("a1")).await_end().exits(2);
        refused.says(key).says("open to every user").says("chmod");
        set_mode(&mounted, 0o440);
    }
    cluster.start("a1");
    eventually("it commits", || (cluster.operate("status a1").code == Some(0)).then_some(()));
    set_mode(cluster.client_folder().join("client.key"), 0o604);
    cluster.run("status").exits(2).says("client.key").says("open to every user");
}
