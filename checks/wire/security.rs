//! Who is let in, and what is counted and dropped.

use diarchy::wire::Class::Replication;
use diarchy::wire::{Counters, Event, Identity, Key, LinkId, Options, Peer, SupersededProof};
use rand::RngExt;

use crate::network::{
    CLIENT_KEY, CLUSTER, Datagram, NODE_KEY, Network, Path, T, client, ms, node, node_with,
    options, peer,
};

const OTHER_KEY: Key = Key::from_bytes([3; 32]);

/// The counters of node 0 after `caller` has failed to reach it.
fn turned_away(caller: Options) -> Counters {
    let mut network = Network::new(0, Path::of(ms(1)));
    network.add(node(0), &[]);
    network.add(caller, &[0]);
    network.run(T);
    assert!(network.hosts.iter().all(|host| host.changes.is_empty()));
    assert_eq!(network.at(0).counters().datagrams_sent, 0, "a stranger gets no answer");
    network.at(0).counters()
}

/// Node 1 has called node 0 and sent it a secret, all on tape.
fn recorded() -> (Network, Vec<Datagram>) {
    let mut network = Network::new(0, Path::of(ms(1)));
    network.tape = Some(Vec::new());
    network.add(node(0), &[]);
    network.add(Options { hello: "a secret hello".into(), ..node(1) }, &[0]);
    network.at(1).send(peer(0), Replication, "a secret order".into()).unwrap();
    network.run(T);
    let tape = network.tape.take().unwrap();
    (network, tape)
}

#[track_caller]
fn assert_undisturbed(mut network: Network) {
    network.run(T);
    network.at(1).send(peer(0), Replication, "another".into()).unwrap();
    network.run(T);
    assert_eq!(network.hosts[0].messages.len(), 2);
    assert!(network.hosts.iter().all(|host| host.changes.len() == 1));
}

#[test]
fn wrong_keys_and_other_clusters_are_counted_apart() {
    let strangers = [
        node_with(1, &[OTHER_KEY], &[CLIENT_KEY]),
        options(Identity::Client { client_key: OTHER_KEY, nodes: NODE_KEY.public() }),
        options(Identity::Client { client_key: CLIENT_KEY, nodes: OTHER_KEY.public() }),
    ];
    for counters in strangers.map(turned_away) {
        assert_eq!(counters.wrong_key, counters.datagrams_received);
    }
    let counters = turned_away(Options { cluster: [7; 16], ..node(1) });
    assert_eq!(counters.other_cluster, counters.datagrams_received);
    let mut same_start = node(1);
    same_start.cluster[15] ^= 1;
    assert!(turned_away(same_start).garbage > 0, "the keys depend on all of the id");
}

#[test]
fn the_client_key_cannot_pose_as_a_node_or_an_operator() {
    turned_away(node_with(1, &[CLIENT_KEY], &[CLIENT_KEY]));
    turned_away(options(Identity::Operator { node_key: CLIENT_KEY }));
}

#[test]
fn the_client_key_cannot_answer_another_client() {
    let mut network = Network::new(0, Path::of(ms(1)));
    network.tape = Some(Vec::new());
    network.add(node_with(0, &[OTHER_KEY], &[CLIENT_KEY]), &[]);
    network.add(client(), &[0]);
    network.run(T);
    // It is the keys that stop it, and not only the label that says which is meant.
    let mut call = network.tape.take().unwrap().remove(0);
    call.bytes[12..16].copy_from_slice(&OTHER_KEY.public().0[..4]);
    network.inject(&call);
    network.run(T);
    assert_eq!(network.at(0).counters().garbage, 1);
    assert!(network.hosts.iter().all(|host| host.changes.is_empty()));
}

#[test]
fn a_node_can_tell_an_operator_from_a_client() {
    let mut network = Network::new(0, Path::of(ms(1)));
    network.add(node(0), &[]);
    network.add(client(), &[0]);
    network.add(options(Identity::Operator { node_key: NODE_KEY }), &[0]);
    network.run(T);
    let expected =
        [(1, false), (2, true)].map(|(number, operator)| Peer::Client(LinkId { number, operator }));
    assert_eq!(network.hosts[0].opened(), expected);
}

#[test]
fn a_node_answers_only_the_named_clients_that_it_knows_and_tells_which_one_has_called() {
    let key = OTHER_KEY.into_named();
    let mut same_id = key.public();
    same_id.0[31] ^= 1;
    for (known, is_heard) in
        [(vec![], false), (vec![same_id], false), (vec![same_id, key.public()], true)]
    {
        let mut network = Network::new(0, Path::of(ms(1)));
        network.add(node(0), &[]);
        network.at(0).set_named_clients(known);
        let identity = Identity::Client { client_key: key.clone(), nodes: NODE_KEY.public() };
        network.add(options(identity), &[0]);
        network.run(T);
        let (counters, heard) = (network.at(0).counters(), &network.hosts[0].changes);
        let is_named = |it: &Event| matches!(it, Event::Opened { peer: Peer::Client(LinkId { operator: false, .. }), key: Some(it), .. } if *it == key.public());
        assert_eq!(heard.iter().any(is_named), is_heard);
        assert_eq!(counters.wrong_key == counters.datagrams_received, !is_heard);
    }
}

#[test]
fn nothing_is_sent_in_the_clear_and_every_datagram_names_its_format() {
    for Datagram { bytes, .. } in recorded().1 {
        assert!(!bytes.windows(6).any(|window| window == b"secret"));
        assert_eq!(bytes[..7], *b"\xd1\xac\x01a cl");
    }
}

#[test]
fn replays_are_counted_and_displace_nothing() {
    let (mut network, tape) = recorded();
    tape.iter().for_each(|datagram| network.inject(datagram));
    assert_eq!(
        network.at(0).counters().replays + network.at(1).counters().replays,
        tape.len() as u64
    );
    assert_undisturbed(network);
}

#[test]
fn a_replay_from_before_a_restart_displaces_nothing() {
    let (_, old_tape) = recorded();
    let (mut network, _) = recorded();
    for datagram in &old_tape {
        network.inject(datagram);
        network.run(ms(10));
    }
    assert_undisturbed(network);
}

#[test]
fn a_replay_is_refused_long_after_the_window_has_moved_on() {
    let (mut network, tape) = recorded();
    for _ in 0..3000 {
        network.at(1).send(peer(0), Replication, "filler".into()).unwrap();
        network.run(ms(1));
        let before = network.at(0).counters().replays;
        network.inject(&tape[2]);
        assert_eq!(network.at(0).counters().replays, before + 1);
    }
}

#[test]
fn a_false_claim_that_the_session_is_unknown_displaces_nothing() {
    let (mut network, tape) = recorded();
    let mut bytes = tape[2].bytes[..16].to_vec();
    bytes[7] = 4;
    let before = network.sent;
    network.inject(&Datagram { from: 0, to: 1, bytes });
    network.run(ms(10));
    assert_eq!(network.sent - before, 3, "a call, a test of the link, and the answer to the test");
    assert_undisturbed(network);
}

#[test]
fn altered_and_random_datagrams_are_counted_and_change_nothing() {
    let (mut network, tape) = recorded();
    for datagram in &tape {
        for place in 0..datagram.bytes.len() {
            let mut flipped = datagram.clone();
            flipped.bytes[place] ^= 1 << (place % 8);
            network.inject(&flipped);
            flipped.bytes.truncate(place);
            network.inject(&flipped);
            flipped.bytes.resize(place * 700, network.random.random());
            network.inject(&flipped);
        }
    }
    let counters = network.at(0).counters();
    assert!(counters.garbage > 100 && counters.other_version > 0 && counters.other_cluster > 0);
    assert_undisturbed(network);
}

#[test]
fn keys_change_one_node_at_a_time_with_every_link_able_to_open() {
    let (old, new) = ([NODE_KEY, CLIENT_KEY], [OTHER_KEY, Key::from_bytes([4; 32])]);
    let holding = |host, sets: &[&[Key; 2]]| {
        let [nodes, clients] =
            [0, 1].map(|kind| Vec::from_iter(sets.iter().map(|set| set[kind].clone())));
        node_with(host, &nodes, &clients)
    };
    let client_of = |[node, client]: &[Key; 2]| {
        options(Identity::Client { client_key: client.clone(), nodes: node.public() })
    };
    let mut network = Network::pair(0, Path::of(ms(1)));
    let user = network.add(client(), &[]);
    for (sets, clients) in [(vec![&old, &new], &old), (vec![&new, &old], &new), (vec![&new], &new)]
    {
        for host in [0, 1] {
            network.restart(host, holding(host, &sets), &[1 - host]);
            network.restart(user, client_of(clients), &[0, 1]);
            network.run(ms(4));
            assert!(network.are_linked(0, 1));
            assert_eq!(network.hosts[user].opened().len(), 2);
        }
    }
    network.restart(user, client_of(&old), &[0, 1]);
    network.run(T);
    assert_eq!(network.hosts[user].opened(), []);
}

#[test]
fn only_a_holder_of_the_node_key_can_supersede_a_cluster() {
    let is_believed = |hearer: Options, speaker: &Key, proof: SupersededProof| {
        let (node_keys, client_keys) = (speaker.clone().into(), CLIENT_KEY.into());
        let identity =
            Identity::Node { id: diarchy::protocol::NodeId::new(0), node_keys, client_keys };
        let mut network = Network::new(0, Path::of(ms(1)));
        network
            .add(Options { cluster: [7; 16], supersedes: vec![proof], identity, ..node(0) }, &[]);
        network.add(hearer, &[0]);
        network.run(T);
        assert!(network.at(1).counters().datagrams_received > 0 && !network.at(0).is_superseded());
        network.at(1).is_superseded()
    };
    let under = |node_key: &Key| SupersededProof::new(CLUSTER, node_key, &CLIENT_KEY);
    let mut alike = CLUSTER;
    alike[15] ^= 1;
    for hearer in [node(1), client()] {
        assert!(is_believed(hearer.clone(), &NODE_KEY, under(&NODE_KEY)));
        assert!(!is_believed(hearer.clone(), &OTHER_KEY, under(&OTHER_KEY)));
        assert!(!is_believed(hearer.clone(), &CLIENT_KEY, under(&CLIENT_KEY)));
        assert!(!is_believed(
            hearer,
            &NODE_KEY,
            SupersededProof::new(alike, &NODE_KEY, &CLIENT_KEY)
        ));
    }
}
