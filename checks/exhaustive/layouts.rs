//! `diarchy check --cluster`, and what it says that a layout survives.

use std::fs;
use std::process::Command;

use diarchy::config::{self, Cluster, Loss, Spec, Survival};
use diarchy::models::{Bounds, Choosing, Control, Lane, LayoutModels, Property, Scope, Verdict};
use diarchy::protocol::Term;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::command::{check, lines};

/// A node's site is the first letter of its name.
fn create(nodes: &str, mut spec: Spec) -> (TempDir, Cluster) {
    for (port, name) in (7000..).zip(nodes.split(' ')) {
        spec.add_node(name, &name[..1], &format!("127.0.0.1:{port}"));
    }
    let root = TempDir::new().unwrap();
    let cluster = config::create(root.path().join("cluster"), &spec).unwrap();
    (root, cluster)
}

fn spanning(min_sites: u8) -> Spec {
    Spec { min_sites: Some(min_sites), ..Spec::default() }
}

fn run(cluster: &Cluster, arguments: &[&str]) -> (i32, String, String) {
    check(&[&["--cluster", cluster.dir.to_str().unwrap()], arguments].concat())
}

#[test]
fn each_site_and_the_failures_survived() {
    let fixed = Spec { resizing: false, ..spanning(1) };
    let cases = [
        ("a1", spanning(1), 0, json!({"a": "may-lose"})),
        ("a1 b1", spanning(1), 0, json!({"a": "stops", "b": "stops"})),
        ("a1 a2 a3", spanning(1), 1, json!({"a": "may-lose"})),
        ("a1 a2 b1", spanning(1), 1, json!({"a": "may-lose", "b": "goes-on"})),
        ("a1 a2 b1", spanning(2), 0, json!({"a": "stops", "b": "stops"})),
        ("a1 a2 b1 b2", spanning(2), 1, json!({"a": "stops", "b": "stops"})),
        ("a1 a2 b1 b2", fixed, 1, json!({"a": "stops", "b": "stops"})),
        // Once b2 has been retired, a1 and a2 are a quorum.
        ("a1 a2 b1 b2", spanning(1), 1, json!({"a": "may-lose", "b": "may-lose"})),
        ("a1 a2 b1 b2 c1", spanning(2), 2, json!({"a": "goes-on", "b": "goes-on", "c": "goes-on"})),
        ("a1 a2 a3 b1 c1", spanning(2), 1, json!({"a": "stops", "b": "goes-on", "c": "goes-on"})),
        ("a1 a2 b1 b2 c1", spanning(3), 0, json!({"a": "stops", "b": "stops", "c": "stops"})),
    ];
    for (nodes, spec, failures, sites) in cases {
        let survival = Survival::of(&create(nodes, spec).1);
        let said = (survival.survivable_failures(), json!(survival.sites()));
        assert_eq!(said, (Some(failures), sites), "{nodes}");
    }
}

#[test]
fn the_core_commits_without_a_site_exactly_where_it_is_said_to_go_on() {
    for (nodes, min_sites) in
        [("a1 a2 b1", 1), ("a1 a2 b1", 2), ("a1 a2 b1 c1", 2), ("a1 b1 c1", 3)]
    {
        let (_root, cluster) = create(nodes, spanning(min_sites));
        let (survival, layout) = (Survival::of(&cluster), cluster.layout());
        for (site, loss) in survival.sites() {
            let lanes = layout.members.iter().map(|it| Lane::new(&it.name, &it.site));
            let scope = Scope {
                settings: cluster.settings(),
                dead: layout.those(|member| member.site == site).iter().collect(),
                bounds: Bounds { terms: Term(2), endorse: Choosing::Agreed, ..Bounds::default() },
                ..Scope::new("lost-site", "", lanes.collect()).established()
            };
            let commits = scope.census().unwrap().found.contains(Property::SecondTermCommits);
            assert_eq!(commits, loss == Loss::GoesOn, "{nodes}, {min_sites}, {site}");
        }
    }
}

#[test]
fn the_file_alone_is_enough_and_the_last_line_has_the_answers() {
    let (root, cluster) = create("a.1 a-2 b_1", spanning(2));
    fs::copy(cluster.dir.join("cluster.toml"), root.path().join("cluster.toml")).unwrap();
    let (code, out, error) = run(&Cluster::load(root.path()).unwrap(), &["--json"]);
    assert_eq!(code, 0, "{out}{error}");
    let lines = lines(&out);
    let (last, models) = lines.split_last().unwrap();
    assert_eq!(last["models"], models.iter().map(|it| it["model"].clone()).collect::<Value>());
    assert!(models.len() == 5 && models.iter().all(|it| it["verdict"] == "holds"), "{out}");
    assert_eq!(last["survivable_failures"], 0);
    assert_eq!(last["sites"], json!({"a": "stops", "b": "stops"}));
    assert_eq!(last["fatal"], json!([["b_1"]]));
    assert_eq!(last["losses"][1], json!({"nodes": ["a-2", "a.1"], "loss": "stops"}));
    assert_eq!((&last["verdict"], &last["not_checked"]), (&json!("holds"), &json!([])));
    assert_eq!(last["simulation"], json!({"runs": 300, "failures": 0, "failed": []}));
}

#[test]
fn the_models_have_the_files_standbys_and_roles() {
    let spec = Spec { prefer_site: Some("b".into()), classic_layout: true, ..spanning(2) };
    let (_root, mut cluster) = create("a1 b1 c1", spec);
    cluster.nodes[2].standby = true;
    let models = LayoutModels::new(&cluster.layout(), &cluster.settings(), &[]).unwrap().models;
    let b1 = &models[0].start().nodes()[1];
    assert_eq!((b1.role, b1.processor), ("sequencer", true));
    assert!(models[0].about().nodes[2].standby);
    assert_eq!(models[0].check(&Control::default()).verdict, Verdict::Holds);
}

#[test]
fn a_layout_too_large_for_the_models_is_said_to_be() {
    let nodes = "a1 a2 a3 a4 a5 b1 b2 b3 b4 b5 c1 c2 c3 c4 c5";
    let (_root, cluster) = create(nodes, spanning(2));
    let (code, out, _) = run(&cluster, &[]);
    assert!(code == 0 && !out.contains("holds"), "{out}");
    assert!(out.contains("any 8 of the 15 nodes: commits stop, and some may be lost"), "{out}");
    assert!(out.contains("not checked exhaustively: an entry commits; 15 nodes are too"), "{out}");
    assert!(out.contains("simulation: 60 of 60 seeds pass"), "{out}");
}

#[test]
fn a_cut_off_is_3_and_bad_input_is_2() {
    let (root, cluster) = create("a1 b1", spanning(1));
    let (code, out, _) = run(&cluster, &["--json", "--bound", "entries=99", "--timeout", "50ms"]);
    assert_eq!((code, &lines(&out).pop().unwrap()["verdict"]), (3, &json!("cut-off")));
    let (code, out, error) = run(&cluster, &["--bound", "term=3"]);
    assert!(code == 2 && out.is_empty() && error.contains("no such key"), "{error}");
    let (code, _, error) = check(&["--cluster", root.path().to_str().unwrap()]);
    assert!(code == 2 && error.contains("cluster.toml"), "{error}");
}

#[test]
fn init_warns_of_a_layout_that_one_failure_stops() {
    let root = TempDir::new().unwrap();
    let nodes = ["a1=east@127.0.0.1:1", "a2=east@127.0.0.1:2", "b1=west@127.0.0.1:3"];
    let mut init = Command::new(env!("CARGO_BIN_EXE_diarchy"));
    init.current_dir(&root).args(["init", "prod", "--min-sites=2"]);
    let output = init.args(nodes.map(|node| format!("--node={node}"))).output().unwrap();
    let out = String::from_utf8(output.stdout).unwrap();
    assert!(out.contains("losing b1 alone stops commits"), "{out}");
    assert!(out.contains("losing site east: commits stop, and none is lost"), "{out}");
}
