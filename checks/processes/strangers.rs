//! Traffic that is not the cluster's own is counted and dropped.

use std::fs;
use std::net::UdpSocket;
use std::time::Instant;

use diarchy::client::{Client, Error, Pump};
use diarchy::config;
use diarchy::net::udp::Socket;
use diarchy::protocol::Order;
use diarchy::wire::{Endpoint, Identity, Options, Peer};

use crate::harness::{Cluster, ONE, PATIENCE, THREE, eventually};

/// The first node's count of drops whose cause has this word.
fn dropped(cluster: &Cluster, word: &str) -> u64 {
    let status = cluster.run("status --json").json();
    let counts = status["nodes"][0]["dropped"].as_object().into_iter().flatten();
    counts.filter(|(cause, _)| cause.contains(word)).filter_map(|(_, count)| count.as_u64()).sum()
}

#[test]
fn garbage_is_counted_and_does_no_harm() {
    let cluster = ONE.start();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    for length in [1, 7, 64, 1200, 9000] {
        socket.send_to(&vec![0xa5; length], cluster.address("a1")).unwrap();
    }
    eventually("all five are counted", || (dropped(&cluster, "") >= 5).then_some(()));
    cluster.run("status").exits(0).says("dropped by a1: ").says("garbage");
    cluster.run_with("submit", "one\n").exits(0);
    cluster.assert_outputs("one\n");
}

#[test]
fn another_clusters_client_and_a_wrong_key_get_nothing() {
    let (cluster, other) = (ONE.start(), ONE.create());
    let file = other.client_folder().join("cluster.toml");
    let (theirs, ours) = (other.address("a1").to_string(), cluster.address("a1").to_string());
    fs::write(&file, fs::read_to_string(&file).unwrap().replace(&theirs, &ours)).unwrap();
    other.run_with("submit --timeout 500ms", "one\n").exits(1).says("no node answers");
    eventually("it is counted", || (dropped(&cluster, "cluster") > 0).then_some(()));

    fs::copy(cluster.client_folder().join("cluster.toml"), file).unwrap();
    other.run_with("submit --timeout 500ms", "two\n").exits(1).says("no node answers");
    eventually("it is counted", || (dropped(&cluster, "key") > 0).then_some(()));
    cluster.assert_outputs("");
}

#[test]
fn the_client_key_cannot_pose_as_a_node() {
    let mut cluster = THREE.create();
    cluster.start("a1");
    let file = config::Cluster::load(cluster.client_folder()).unwrap();
    let Identity::Client { client_key, .. } = file.client_options().unwrap().identity else {
        panic!("a client's options are a client's");
    };
    let (victim, id) = (file.nodes[0].id, file.nodes[1].id);
    let (node_keys, client_keys) = (client_key.clone().into(), client_key.into());
    let identity = Identity::Node { id, node_keys, client_keys };
    let mut impostor = Endpoint::new(Options::new(file.id, identity, file.timeout));
    let mut pump = Pump::new(Socket::bind(cluster.address("a2")).unwrap());
    impostor.set_peer(victim, cluster.address("a1"));
    let since = Instant::now();
    eventually("its handshakes are counted as under a wrong key", || {
        pump.receive(since.elapsed(), &mut impostor);
        pump.transmit(since.elapsed(), &mut impostor);
        assert!(!impostor.is_open(Peer::Node(victim)));
        (dropped(&cluster, "key") > 0).then_some(())
    });
}

#[test]
fn only_the_node_key_may_give_orders() {
    let cluster = ONE.start();
    let order = || Order::Prefer("a".into());
    assert!(matches!(cluster.client().order(order(), None), Err(Error::Denied(_))));
    assert!(matches!(Client::connect_as_operator(cluster.client_folder()), Err(Error::Config(_))));
    let operator = Client::connect_as_operator(cluster.host("a1")).unwrap().with_timeout(PATIENCE);
    operator.order(order(), None).unwrap();
}

#[test]
fn no_name_makes_an_entry_too_large_to_replicate() {
    let cluster = crate::harness::THREE.start();
    let long = "n".repeat(1 << 20);
    let operator = Client::connect_as_operator(cluster.host("a1")).unwrap().with_timeout(PATIENCE);
    let (name, site, address) = (long.clone(), "a".into(), "127.0.0.1:1".into());
    let newcomer = diarchy::protocol::Newcomer { name, site, address, standby: false };
    assert!(matches!(operator.order(Order::Add(newcomer), None), Err(Error::Denied(_))));
    assert!(matches!(operator.detach(&long), Err(Error::Denied(_))));
    let refusal = cluster.client().named_session(&long).err().unwrap().to_string();
    assert!(refusal.contains("128 bytes"), "{refusal}");
    cluster.run_with("submit", "last\n").exits(0);
    for path in cluster.files(&cluster.holder("sequencer"), ".log") {
        let log = std::fs::read(path).unwrap();
        assert!(!log.windows(200).any(|it| it == &long.as_bytes()[..200]));
    }

    let alone = ONE.create();
    alone.edit_file("a1", "[app_settings]", &format!("[app_settings]\nnote = \"{long}\""));
    crate::harness::Process::spawn(alone.node_command("a1")).finish().exits(2).says("1 MiB");
}

#[test]
fn an_order_is_reported_done_only_if_it_has_committed() {
    let layout = crate::harness::Layout(
        &[("a1", "a"), ("a2", "a"), ("b1", "b")],
        &["--min-sites=1", "--timeout=2s"],
    );
    let mut cluster = layout.start();
    cluster.switch_over("a1");
    let operator =
        Client::connect_as_operator(cluster.path("init")).unwrap().with_timeout(PATIENCE);
    let a1 = Some(operator.cluster().node("a1").unwrap().id);
    let orders = |cluster: &crate::harness::Cluster| cluster.logs().matches("Prefer").count();
    ["a2", "b1"].into_iter().for_each(|name| cluster.kill(name));
    std::thread::scope(|scope| {
        let ordering = scope.spawn(|| operator.order(Order::Prefer("b".into()), a1));
        eventually("the order is given", || (orders(&cluster) > 0).then_some(()));
        // Its answer was sent before it answers this.
        cluster.run("status");
        cluster.kill("a1");
        ["a2", "b1"].into_iter().for_each(|name| cluster.start(name));
        let outcome = ordering.join().unwrap();
        assert!(matches!(outcome, Err(Error::Refused(_))), "{outcome:?}");
    });
    let index = operator.order(Order::Prefer("b".into()), None).unwrap();
    let report = operator.status().unwrap();
    assert!(report.commit() >= Some(index) && report.roster.preferred_site == "b");
}

#[test]
fn the_client_key_cannot_tell_a_client_that_its_cluster_is_superseded() {
    let mut cluster = crate::harness::THREE.start();
    cluster.kill("a3");
    let options = cluster.client().cluster().client_options().unwrap();
    let Identity::Client { client_key, .. } = &options.identity else { panic!() };
    let forged = diarchy::wire::SupersededProof::new(options.cluster, client_key, client_key);
    let other = ONE.create_at(|_| cluster.address("a3"));
    other.set("supersedes", format!("[\"{}\"]", hex::encode(forged.0)));
    let other = other.started();
    cluster.run_with("submit --timeout 60s", "first\n").exits(0);

    // With no node to answer first, the forger is all that a client hears.
    cluster.kill_all();
    assert!(!cluster.client().status().unwrap().superseded);
    assert!(dropped(&other, "cluster") > 0);
}
