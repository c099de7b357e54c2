//! Who may use whom. `protocol_alone.rs` keeps `std` out of the core, but would not notice another
//! crate that reads a clock or draws a random number.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Each folder may use those listed, and whatever they may use.
const ARROWS: &[(&str, &[&str])] = &[
    ("protocol", &[]),
    ("net", &[]),
    ("service", &["protocol"]),
    ("storage", &["protocol"]),
    ("wire", &["protocol"]),
    ("models", &["client"]),
    ("apps", &["service"]),
    ("config", &["service", "storage", "wire"]),
    ("client", &["config", "net", "service"]),
    ("python", &["client"]),
    ("json", &["service"]),
    ("gateway", &["client", "json"]),
    ("zookeeper", &["config"]),
    ("server", &["client", "gateway", "zookeeper"]),
    ("operations", &["client"]),
    ("simulation", &["apps", "models", "server"]),
    ("explorer", &["models", "net"]),
    ("process", &["server"]),
    ("cli", &["explorer", "operations", "process", "simulation"]),
];

const CRATES_OF_THE_CORE: [&str; 2] = ["bytes", "serde"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// Each Rust file under `path`, with how many modules below the crate's root it is.
fn sources(path: PathBuf, depth: usize) -> Vec<(PathBuf, usize)> {
    // The proof is a crate of its own.
    if path.ends_with("models/proof") {
        Vec::new()
    } else if path.is_dir() {
        paths_in(&path).flat_map(|inner| sources(inner, depth + 1)).collect()
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let depth = depth - usize::from(path.ends_with("mod.rs"));
        vec![(path, depth)]
    } else {
        Vec::new()
    }
}

fn sources_of(folder: &str) -> Vec<(PathBuf, usize)> {
    let parent = if folder == "models" { root().into() } else { root().join("src") };
    let found = sources(parent.join(folder), 1);
    assert!(!found.is_empty(), "{folder} has no source");
    found
}

fn code(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// The first word of the path that `code` begins with, or of each path in its braces.
fn heads(code: &str) -> Vec<&str> {
    let (mut depth, mut starts) = (0, vec![0]);
    for (at, letter) in code.char_indices() {
        match letter {
            '{' => depth += 1,
            '}' => depth -= 1,
            ',' if depth == 1 => starts.push(at),
            _ => {}
        }
        if depth <= 0 {
            let end = if at == 0 { code.len() } else { at };
            return starts.iter().filter_map(|&start| words(&code[start..end]).next()).collect();
        }
    }
    Vec::new()
}

/// The top-level modules that a file names.
fn folders_used(code: &str, depth: usize) -> BTreeSet<&str> {
    let ways_to_the_root = ["crate::".into(), "diarchy::".into(), "super::".repeat(depth)];
    let paths = ways_to_the_root.iter().flat_map(|way: &String| {
        let paths = code.match_indices(way.as_str()).filter(|(at, _)| !code[..*at].ends_with('"'));
        paths.flat_map(|(at, way)| heads(&code[at + way.len()..]))
    });
    paths.collect()
}

fn may_use(folder: &str, other: &str) -> bool {
    let (_, arrows) = ARROWS.iter().find(|(name, _)| *name == folder).unwrap();
    folder == other || arrows.iter().any(|next| may_use(next, other))
}

#[test]
fn each_folder_uses_only_those_below_it() {
    for (folder, _) in ARROWS {
        for (path, depth) in sources_of(folder) {
            for used in folders_used(&code(&path), depth) {
                assert!(may_use(folder, used), "{} may not use `{used}`", path.display());
            }
        }
    }
}

#[test]
fn every_folder_has_its_arrows() {
    for folder in paths_in(&root().join("src")).filter(|path| path.is_dir()) {
        let is_listed = ARROWS.iter().any(|(name, _)| folder.ends_with(name));
        assert!(is_listed, "add {} to ARROWS", folder.display());
    }
}

#[test]
fn the_core_names_no_other_crate_and_has_no_switch() {
    let manifest = fs::read_to_string(root().join("Cargo.toml")).unwrap();
    let manifest: toml::Table = manifest.parse().unwrap();
    let crates = manifest["dependencies"].as_table().unwrap().keys();
    let others = crates.filter(|name| !CRATES_OF_THE_CORE.contains(&name.as_str()));
    let mut barred: BTreeSet<_> = others.map(|name| name.replace('-', "_")).collect();
    barred.extend(["std", "extern", "cfg", "cfg_attr", "option_env", "include"].map(String::from));

    for (path, _) in sources_of("protocol") {
        let code = code(&path);
        let found = words(&code).find(|word| barred.contains(*word));
        assert_eq!(found, None, "in {}", path.display());
    }
}

#[test]
fn a_use_is_found_however_it_is_written() {
    let code = "use crate::{a::{X, y}, b,\n}; crate::c::f(); super::super::d::g(); super::e::h();";
    assert_eq!(Vec::from_iter(folders_used(code, 2)), ["a", "b", "c", "d"]);
    assert!(may_use("server", "protocol") && !may_use("protocol", "server"));
}
