//! A cluster folder to edit.

use std::fs;
use std::path::Path;

use diarchy::config::{Cluster, Error, Spec, create};
use tempfile::TempDir;

/// A file of format 1, which every later release must read.
pub const SAMPLE: &str = r#"format = 1
id = "000102030405060708090a0b0c0d0e0f"
public_key = "1111111111111111111111111111111111111111111111111111111111111111"
timeout = "100ms"
[[node]]
id = 1
name = "a1"
site = "east"
address = "127.0.0.1:7001"
[[node]]
id = 2
name = "b1"
site = "west"
address = "b1.test:7002"
[[node]]
id = 3
name = "c1"
site = "north"
address = "127.0.0.1:7003"
standby = true
"#;

pub fn load(text: impl AsRef<[u8]>) -> Result<Cluster, Error> {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("cluster.toml"), text).unwrap();
    Cluster::load(&dir).map(|cluster| Cluster { dir: "prod".into(), ..cluster })
}

#[track_caller]
pub fn edited(from: &str, to: &str) -> String {
    assert!(SAMPLE.contains(from));
    SAMPLE.replacen(from, to, 1)
}

/// The sample with `line` as its line 4.
pub fn with_setting(line: &str) -> String {
    edited("timeout = \"100ms\"", line)
}

pub fn spec() -> Spec {
    let mut spec = Spec::default();
    spec.add_node("a", "east", "127.0.0.1:7001");
    spec.add_node("b", "east", "127.0.0.1:7002");
    spec
}

pub fn created() -> (TempDir, Cluster) {
    let dir = TempDir::new().unwrap();
    let cluster = create(&dir, &spec()).unwrap();
    (dir, cluster)
}

pub fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
