//! `access grant` and `access list`, and what outlasts them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::{Cluster, ONE, THREE, private_address};

#[test]
fn a_folder_holds_nothing_of_another_clients_and_granting_again_changes_its_rights() {
    let cluster = ONE.create_with(&["--http=a1=localhost:1"]);
    cluster.edit_file("a1", "http = ", "# ");
    let cluster = cluster.started();
    cluster.grant("ann", "read --topics a,b");
    let read = |path: &str| fs::read_to_string(cluster.path(path)).unwrap();
    let mut files: Vec<_> = fs::read_dir(cluster.path("ann")).unwrap().flatten().collect();
    files.sort_by_key(|it| it.file_name());
    let names: Vec<_> = files.iter().map(|it| it.file_name()).collect();
    assert_eq!(names, ["ca.crt", "client.key", "cluster.toml", "http.token"]);
    let is_private = |it: &fs::DirEntry| it.metadata().unwrap().permissions().mode() & 0o77 == 0;
    assert!(is_private(&files[1]) && is_private(&files[3]));
    let whole: String = files.iter().map(|it| fs::read_to_string(it.path()).unwrap()).collect();
    for secret in ["node.key", "client.key", "http.token", "ca.key"] {
        let text = read(&format!("init/{secret}"));
        assert!(
            !whole.contains(text.lines().rfind(|it| !it.starts_with('-')).unwrap()),
            "{secret}"
        );
    }

    let list = || cluster.operate("access list init").exits(0).text();
    assert_eq!(list(), "client\tmay\ttopics\ndefault\tread,submit,lease\t-\nann\tread\ta,b\n");
    let (client, key) = (cluster.client_as("ann"), read("ann/client.key"));
    assert!(client.session().is_err());
    cluster.grant("ann", "submit");
    assert_eq!(read("ann/client.key"), key);
    crate::harness::eventually("the same client may submit", || client.session().ok());
    cluster
        .operate("access list init --json")
        .says(r#"{"may":["submit"],"name":"ann","topics":null}"#);

    for (words, code, why) in [
        ("grant init ann --may read --into new", 1, "another key has that name"),
        ("grant init bob --may read --into ann", 1, "another client's"),
        ("grant init bob --may read --into client", 2, "nothing is ever overwritten"),
        ("grant init default --may read --into new", 2, "stands for the shared"),
        ("grant init b/b --may read --into new", 2, "a client's name is"),
        ("grant init bob --may write --into new", 2, "read, submit, lease"),
        ("grant init bob --may submit --topics a --into new", 2, "limit the right to read"),
        ("grant init bob --may read --topics a, --into new", 2, "each of 1 to"),
        ("revoke init bob", 1, "no client named"),
    ] {
        cluster.operate(&format!("access {words}")).exits(code).says(why);
        assert!(!cluster.path("new").exists() && read("ann/client.key") == key, "{words}");
    }

    fs::copy(cluster.path("ann/client.key"), cluster.path("init/client.key")).unwrap();
    cluster.operate("node init a1").exits(2).says("a named client's key");
}

#[test]
fn grants_and_revocations_outlast_a_snapshot_a_change_of_keys_and_a_restore() {
    let mut cluster = ONE.start();
    cluster.grant("ann", "submit");
    cluster.grant("bob", "submit");
    cluster.revoke("bob");
    let holds = |cluster: &Cluster| {
        for name in ["ann", "bob"] {
            fs::copy(cluster.path("init/cluster.toml"), cluster.path(name).join("cluster.toml"))
                .unwrap();
        }
        cluster.submit_as("ann", "a\n").exits(0);
        cluster.submit_as("bob", "b\n").exits(1).says("revoked");
    };
    cluster.operate("snapshot init").exits(0);
    cluster.kill_all();
    for (key, step) in itertools::iproduct!(["node", "client"], ["add", "switch"]) {
        cluster.operate(&format!("key {step} init {key}")).exits(0);
    }
    for key in ["node", "client"] {
        cluster.operate(&format!("key retire init {key}")).exits(0);
    }
    cluster.send_files("a1");
    cluster.send_files_to_clients();
    cluster.start_all();
    holds(&cluster);

    cluster.operate("backup init file").exits(0);
    cluster.kill_all();
    cluster.operate("restore init file --into new").exits(0);
    cluster.adopt("new");
    cluster.start_all();
    holds(&cluster);
    cluster.assert_outputs("a\na\n");
}

#[test]
fn only_the_first_change_needs_every_member_and_a_newcomer_learns_them_all() {
    let mut cluster = THREE.start();
    cluster.grant("ann", "read,submit");
    cluster.kill_all();
    for name in ["a1", "a2"] {
        cluster.start(name);
    }
    cluster.grant("bob", "read");
    cluster.revoke("bob");
    cluster.submit_as("ann", "a\n").exits(0);
    cluster.operate_until_done("snapshot init");

    let address = private_address();
    cluster.operate_until_done(&format!("member replace init a3 --address {address}"));
    cluster.deploy("a3", address);
    cluster.start("a3");
    for name in ["ann", "bob"] {
        fs::copy(cluster.path("init/cluster.toml"), cluster.path(name).join("cluster.toml"))
            .unwrap();
    }
    cluster.spawn_as("ann", "tail DIR --node a3 --follow").await_lines(1);
    cluster.run_as("bob", "tail DIR --node a3").exits(1).says("revoked");
}
