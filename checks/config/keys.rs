//! Key files stay secret, and can be changed.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use diarchy::config::{Cluster, KeyFile, Rotation, rotate_key};
use diarchy::protocol::NodeId;
use diarchy::wire::{Identity, Keys};

use crate::folder::{created, names_in};

const ID: NodeId = NodeId::new(1);

/// The node keys and the client keys that a node would now start with.
fn held(cluster: &Cluster) -> [Keys; 2] {
    match Cluster::load(&cluster.dir).unwrap().node_options(ID).unwrap().identity {
        Identity::Node { node_keys, client_keys, .. } => [node_keys, client_keys],
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_key_is_never_shown() {
    let (dir, cluster) = created();
    let shown = format!("{:?}", cluster.node_options(ID).unwrap().identity);
    assert_eq!(shown.matches("Key(secret)").count(), 2);
    let path = KeyFile::Node.path(dir.path());
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, &text[..text.len() - 2]).unwrap();
    let error = cluster.operator_options().unwrap_err();
    assert_eq!(error.line, Some(3));
    assert!(!error.to_string().contains(&text.lines().last().unwrap()[..12]));
}

#[test]
fn a_key_file_may_have_a_byte_order_mark_and_crlf() {
    let (dir, cluster) = created();
    let (path, before) = (KeyFile::Client.path(dir.path()), held(&cluster));
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, format!("\u{feff}{}\r\n", text.replace('\n', " \r\n"))).unwrap();
    assert_eq!(held(&cluster), before);
}

#[test]
fn a_client_needs_only_its_own_key_and_mixed_up_keys_are_refused() {
    let ((dir, cluster), (other, _)) = (created(), created());
    let [node_key, client_key] = [KeyFile::Node, KeyFile::Client].map(|kind| kind.path(dir.path()));
    fs::copy(&node_key, client_key).unwrap();
    assert!(cluster.node_options(ID).unwrap_err().cause.contains("holds the node key"));
    fs::copy(KeyFile::Node.path(other.path()), &node_key).unwrap();
    assert!(cluster.node_options(ID).unwrap_err().cause.contains("public_key"));
    fs::remove_file(node_key).unwrap();
    assert!(cluster.client_options().is_ok());
    assert!(
        cluster.operator_options().unwrap_err().remedy.contains("commands that change the cluster")
    );
}

#[test]
fn each_step_of_a_change_accepts_the_key_that_the_step_before_uses() {
    for (which, kind) in [KeyFile::Node, KeyFile::Client].into_iter().enumerate() {
        let (dir, cluster) = created();
        let old = held(&cluster)[which].clone();
        assert!(rotate_key(&dir, kind, Rotation::Switch).unwrap_err().remedy.contains("add"));
        for step in [Rotation::Add, Rotation::Switch, Rotation::Retire] {
            let before = held(&cluster)[which].clone();
            rotate_key(&dir, kind, step).unwrap();
            let after = &held(&cluster)[which];
            assert!(
                after.iter().any(|key| *key == before.first)
                    && before.iter().any(|key| *key == after.first)
            );
            assert_eq!(Cluster::load(&dir).unwrap().public_key, held(&cluster)[0].first.public());
            assert_eq!(
                fs::metadata(kind.path(dir.path())).unwrap().permissions().mode() & 0o777,
                0o600
            );
        }
        assert!(held(&cluster)[which].iter().all(|key| *key != old.first));
        assert_eq!(names_in(dir.path()), ["client.key", "cluster.toml", "data", "node.key"]);
    }
}
