//! `diarchy init` and `diarchy key`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use diarchy::config::Cluster;
use tempfile::TempDir;

use crate::folder::names_in;

const NODES: &str = "--node a=east@127.0.0.1:1 --node b=west@127.0.0.1:2";

/// The exit code, and standard output if that is 0 or else standard error.
fn diarchy(dir: &TempDir, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_diarchy"));
    let output = command.current_dir(dir).args(arguments.split(' ')).output().unwrap();
    let text = if output.status.success() { output.stdout } else { output.stderr };
    (output.status.code().unwrap(), String::from_utf8(text).unwrap())
}

#[test]
fn init_writes_the_folder_and_says_what_to_do_next() {
    let dir = TempDir::new().unwrap();
    let flags =
        "--node c=north@127.0.0.1:3 --standby c --prefer-site west --timeout 2s --recovery-time 5m";
    let (code, text) = diarchy(&dir, &format!("init prod {NODES} {flags}"));
    assert!(code == 0 && text.contains("  diarchy node prod b\n"), "{text}");
    let prod = dir.path().join("prod");
    assert_eq!(names_in(&prod.join("data")), ["a", "b", "c"]);
    for key in ["node.key", "client.key"] {
        assert_eq!(fs::metadata(prod.join(key)).unwrap().permissions().mode() & 0o777, 0o600);
    }
    let cluster = Cluster::load(&prod).unwrap();
    assert_eq!([cluster.timeout, cluster.recovery_time], [2, 300].map(Duration::from_secs));
    assert_eq!(
        (cluster.min_sites, &cluster.prefer_site[..], cluster.nodes[2].standby),
        (2, "west", true)
    );

    for step in ["add", "switch", "retire"] {
        assert_eq!(diarchy(&dir, &format!("key {step} prod node")).0, 0);
    }
    assert_ne!(Cluster::load(&prod).unwrap().public_key, cluster.public_key);
}

#[test]
fn bad_usage_exits_2_and_writes_nothing() {
    let dir = TempDir::new().unwrap();
    for (flags, words) in [
        ("--timeout 1s", "--min-sites"),
        ("--min-sites 3", "from 1 to 2"),
        ("--min-sites 1 --standby z", "choose one of a, b"),
        ("--min-sites 1 --standby a --standby b", "every node is a standby"),
        ("--min-sites 1 --prefer-site z", "east, west"),
        ("--min-sites 1 --timeout 500", "a number and a unit"),
        ("--node c", "NAME=SITE@HOST:PORT"),
        ("--node a=north@127.0.0.1:3", "same name"),
        ("--node ../c=north@127.0.0.1:3", "cannot be a node name"),
        ("--node c=\"\n'''@127.0.0.1:3", "cannot be a site"),
    ] {
        let (code, text) = diarchy(&dir, &format!("init new/prod {NODES} {flags}"));
        assert!(code == 2 && text.contains(words), "{flags}: {text}");
        assert!(names_in(dir.path()).is_empty());
    }
}

#[test]
fn init_overwrites_nothing_and_undoes_its_own_work() {
    for taken in ["cluster.toml", "node.key", "client.key", "data", "data/b"] {
        let dir = TempDir::new().unwrap();
        let path = dir.path().join(taken);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "mine").unwrap();
        let (code, text) = diarchy(&dir, &format!("init . {NODES} --min-sites 2"));
        assert!(code == 2 && text.contains(&format!("{taken}: it already exists")), "{text}");
        assert_eq!(fs::read_to_string(&path).unwrap(), "mine");
        assert_eq!([names_in(dir.path()).len(), names_in(path.parent().unwrap()).len()], [1, 1]);
    }
}
