//! Each mistake in the cluster file is reported with its line, its cause and a remedy.

use diarchy::config::Cluster;
use tempfile::TempDir;

use crate::folder::{SAMPLE, edited, load, with_setting};

#[track_caller]
fn assert_mistake(text: &str, line: usize, words: &str) {
    let error = load(text).unwrap_err().to_string();
    assert!(error.contains(&format!("cluster.toml, line {line}: ")), "{error}");
    assert!(error.contains(words) && error.contains("\n  remedy: "), "{error}");
}

#[test]
fn mistakes_in_settings() {
    for (line, words) in [
        ("timeuot = '1s'", "unknown key `timeuot`"),
        ("timeout = 500", "a number and a unit"),
        ("timeout = '500'", "not a duration"),
        ("timeout = '-1s'", "not a duration"),
        ("timeout = '0s'", "from 10ms to 1h"),
        ("timeout = 500ms", "double quotes"),
        ("recovery_time = '5M'", "not a duration"),
        ("session_expiry = '1ms'", "out of range"),
        ("min_sites = 4", "from 1 to 3"),
        ("min_sites = 0", "from 1 to 3"),
        ("prefer_site = 'East'", "east, west, north"),
        ("fault_growth = 0", "above 0"),
        ("fault_growth = nan", "above 0"),
        ("max_packet = 512", "from 1280 to 9000"),
        ("retain = 0", "or remove the line"),
        ("retain = '10GB'", "number of bytes"),
        ("resizing = 'no'", "boolean"),
        ("app = ''", "cannot be a name"),
        ("format = 1", "duplicate key"),
    ] {
        assert_mistake(&with_setting(line), 4, words);
    }
}

#[test]
fn addresses_that_cannot_be_listened_on() {
    for (listen, words) in [("0.0.0.0", "has no port"), ("[::1]:7001", "another IP version")] {
        assert_mistake(&edited("id = 1", &format!("id = 1\nlisten = '{listen}'")), 7, words);
    }
}

#[test]
fn mistakes_in_the_rest() {
    for (from, to, line, words) in [
        ("format = 1", "format = 2\nnew_key = 1", 1, "upgrade"),
        ("format = 1", "", 1, "`format` is missing"),
        ("0e0f", "0e", 2, "32 hexadecimal digits"),
        ("standby", "stand_by", 20, "unknown key `stand_by`"),
        ("standby = true", "min_sites = 2", 20, "above the first"),
        ("site = \"west\"\n", "", 10, "missing key `site`"),
        ("id = 2", "id = 1", 11, "a1 and b1 have the same id"),
        ("id = 2", "id = 64", 11, "0 to 63"),
        ("\"b1\"", "\"A1\"", 12, "same name"),
        ("\"west\"", "\"East\"", 13, "differ only in case"),
        ("\"north\"", "\"west\"", 13, "two sites, and min_sites is not set"),
        ("b1.test:7002", "127.0.0.1:7001", 14, "same address"),
        ("b1.test:7002", "LocalHost:7001", 14, "same address"),
        ("b1.test:7002", "[::1]:7002", 14, "one IP version"),
    ] {
        assert_mistake(&edited(from, to), line, words);
    }
    let standbys =
        SAMPLE.replace("standby = true\n", "").replace("address", "standby = true\naddress");
    assert_mistake(&standbys, 7, "every node is a standby");
    assert_mistake(&SAMPLE.replace("address", "founding = false\naddress"), 7, "no founding node");
}

#[test]
fn addresses_that_cannot_work() {
    for (address, words) in [
        ("0.0.0.0:7000", "wildcard"),
        ("[::]:7000", "wildcard"),
        ("224.0.0.1:7000", "many hosts"),
        ("b1.test", "no port"),
        ("b1.test:0", "no port"),
        ("b1.test:70000", "no port"),
        (":7000", "neither"),
        ("0:7000", "neither"),
        ("*:7000", "neither"),
        ("10.0.0.256:7000", "neither"),
        ("fd00::1:7000", "[fd00::1]:7000"),
        ("udp://b1.test:7000", "neither"),
    ] {
        assert_mistake(&edited("b1.test:7002", address), 14, words);
    }
}

#[test]
fn names_that_are_unsafe_as_folders() {
    for name in ["", ".", "..", "../b", "a/b", "/b", "-b", "b 1", "b\\n", &"b".repeat(65)] {
        assert_mistake(&edited("\"b1\"", &format!("\"{name}\"")), 12, "cannot be a node name");
    }
}

#[test]
fn fifteen_nodes_are_the_most() {
    let table =
        |n| format!("[[node]]\nid = {n}\nname = 'n{n}'\nsite = 'east'\naddress = 'n.test:{n}'\n");
    let with = |count| SAMPLE.to_owned() + &(4..=count).map(table).collect::<String>();
    assert_eq!(load(with(15)).unwrap().nodes.len(), 15);
    assert_mistake(&with(16), 83, "more than 15 nodes");
}

#[test]
fn a_file_that_is_missing_empty_or_not_text() {
    assert!(Cluster::load(TempDir::new().unwrap()).unwrap_err().remedy.contains("diarchy init"));
    assert!(load(b"\xff\xfef\0o\0").unwrap_err().remedy.contains("UTF-8"));
    assert_mistake("", 1, "`format` is missing");
    let no_nodes = SAMPLE.split("[[node]]").next().unwrap();
    assert!(load(no_nodes).unwrap_err().remedy.contains("[[node]]"));
}
