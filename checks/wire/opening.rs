//! Links open, close and open again.

use bytes::Bytes;
use diarchy::wire::Class::Replication;
use diarchy::wire::{Event, Options, SendError};
use rand::RngExt;

use crate::network::{Network, Path, T, address, client, id, ms, node, numbered, peer};

#[test]
fn both_sides_learn_the_others_hello_and_early_messages_wait() {
    let mut network = Network::new(0, Path::of(ms(5)));
    network.add(Options { hello: "zero".into(), ..node(0) }, &[]);
    network.add(Options { hello: "one".into(), ..node(1) }, &[0]);
    assert_eq!(network.at(0).send(peer(1), Replication, Bytes::new()), Err(SendError::NoLink));
    network.at(1).send(peer(0), Replication, "early".into()).unwrap();
    assert_eq!(network.until(T, |network| !network.hosts[0].messages.is_empty()), ms(15));
    for (host, other, hello) in [(0, 1, "one"), (1, 0, "zero")] {
        let opened = Event::Opened {
            peer: peer(other),
            address: address(other),
            hello: hello.into(),
            key: None,
        };
        assert_eq!(network.hosts[host].changes, [opened]);
    }
    network.at(0).send(peer(1), Replication, "to a node that we were not told of".into()).unwrap();
    network.until(T, |network| !network.hosts[1].messages.is_empty());
    assert_eq!(network.at(0).round_trip(peer(1)), Some(ms(10)));
}

#[test]
fn crossed_calls_give_one_link_and_lose_nothing() {
    for seed in 0..200 {
        let path = Path {
            jitter: ms(20),
            loss: 0.1 * (seed % 4) as f64,
            duplication: 0.2,
            ..Path::of(ms(1))
        };
        let mut network = Network::new(seed, path);
        for (host, other) in [(0, 1), (1, 0)] {
            network.add(node(host), &[other]);
            network.at(host).send(peer(other), Replication, "first".into()).unwrap();
        }
        network.run(ms(2900));
        for host in &network.hosts {
            assert_eq!((host.changes.len(), host.messages.len()), (1, 1), "seed {seed}");
        }
    }
}

#[test]
fn links_settle_after_any_run_of_restarts_and_closes() {
    for seed in 0..150 {
        let path = Path { jitter: ms(30), loss: 0.1, duplication: 0.2, ..Path::of(ms(1)) };
        let mut network = Network::pair(seed, path);
        for _ in 0..6 {
            let (host, pause) =
                (network.random.random_range(0..2), network.random.random_range(0..60));
            match network.random.random_bool(0.7) {
                true => network.restart(host, node(host), &[1 - host]),
                false => network.at(host).close(peer(1 - host)),
            }
            network.run(ms(pause));
        }
        network.run(2 * node(0).keepalive);
        for host in [0, 1] {
            network.at(host).send(peer(1 - host), Replication, "settled".into()).unwrap();
        }
        network.run(ms(1000));
        assert!(network.hosts.iter().all(|host| host.messages.len() == 1), "seed {seed}");
    }
}

#[test]
fn a_restarted_node_is_heard_after_one_handshake() {
    for (host, other) in [(0, 1), (1, 0)] {
        let mut network = Network::pair(0, Path::of(ms(5)));
        network.restart(host, node(host), &[other]);
        network.at(host).send(peer(other), Replication, "again".into()).unwrap();
        assert_eq!(network.until(T, |network| !network.hosts[other].messages.is_empty()), ms(15));
        assert!(matches!(
            network.hosts[other].changes[1..],
            [Event::Closed { .. }, Event::Opened { .. }]
        ));
    }
}

#[test]
fn a_client_finds_that_its_node_has_restarted_within_two_round_trips() {
    let mut network = Network::new(0, Path::of(ms(5)));
    network.add(node(0), &[]);
    network.add(client(), &[0]);
    network.run(T);
    network.restart(0, node(0), &[]);
    network.at(1).send(peer(0), Replication, "lost".into()).unwrap();
    network.until(ms(21), |network| network.hosts[1].opened().len() == 2);
    assert_eq!(network.hosts[1].closes(), 1);
    network.run(T);
    assert_eq!(network.hosts[0].messages, [], "only the owner knows whether to send it again");
}

#[test]
fn a_link_with_no_progress_closes_and_returns_when_healed() {
    let mut network = Network::pair(0, Path::of(ms(5)));
    network.path.loss = 1.0;
    network.at(0).send(peer(1), Replication, "lost".into()).unwrap();
    let took = network.until(ms(4000), |network| network.hosts[0].closes() == 1);
    assert!(took >= node(0).give_up);
    network.at(0).send(peer(1), Replication, "stale by the time of the repair".into()).unwrap();
    network.run(ms(20_000));
    assert_eq!((network.hosts[0].closes(), network.hosts[1].closes()), (2, 1));
    network.path.loss = 0.0;
    network.until(T / 5, |network| network.are_linked(0, 1));
    network.run(T);
    assert_eq!(network.hosts[1].messages, []);
}

#[test]
fn nothing_is_sent_past_a_gap_that_the_owner_has_not_heard_of() {
    let mut network = Network::pair(0, Path::of(ms(5)));
    network.at(0).send(peer(1), Replication, numbered(0, 9)).unwrap();
    network.at(0).close(peer(1));
    assert_eq!(network.at(0).send(peer(1), Replication, numbered(1, 9)), Err(SendError::NoLink));
    assert_eq!(network.at(0).poll_event(), Some(Event::Closed { peer: peer(1) }));
    network.at(0).send(peer(1), Replication, numbered(2, 9)).unwrap();
    network.run(T);
    assert_eq!(network.hosts[1].messages, [(peer(0), numbered(2, 9))]);
}

#[test]
fn a_node_that_moves_is_reached_whichever_side_knows_the_way() {
    for (moved, stays) in [(0, 1), (1, 0)] {
        let mut network = Network::pair(0, Path::of(ms(5)));
        network.restart(moved, client(), &[]);
        network.run(ms(10_000));
        let new = network.add(node(moved), &[stays]);
        network.until(ms(26), |network| {
            network.at(new).is_open(peer(stays)) && network.at(stays).is_open(peer(moved))
        });

        network.restart(new, client(), &[]);
        let newer = network.add(node(moved), &[]);
        network.run(ms(10));
        network.at(stays).set_peer(id(moved), address(newer));
        network.until(T / 4, |network| network.at(newer).is_open(peer(stays)));
    }
}

#[test]
fn a_replacement_answers_clients_at_the_old_address_but_is_not_taken_for_the_old_node() {
    let mut network = Network::new(0, Path::of(ms(1)));
    network.add(node(9), &[]);
    network.add(node(1), &[0]);
    network.add(client(), &[0]);
    network.run(T);
    assert!(!network.at(1).is_open(peer(0)));
    assert!(network.at(0).counters().misdirected > 0);
    assert!(network.at(2).is_open(peer(0)));
}

#[test]
fn a_client_is_forgotten_when_it_leaves_or_vanishes_but_not_when_idle() {
    let mut network = Network::new(0, Path::of(ms(1)));
    network.add(node(0), &[]);
    let [leaves, forgets, vanishes, _idle] = [(); 4].map(|()| network.add(client(), &[0]));
    network.run(T);
    network.at(leaves).close_all();
    network.at(forgets).forget_peer(id(0));
    network.restart(vanishes, client(), &[]);
    network.run(ms(2));
    assert_eq!(network.at(0).clients(), 2);
    network.run(ms(120_000));
    assert_eq!((network.at(0).clients(), network.hosts[0].closes()), (1, 3));
    assert_eq!(network.at(leaves).next_deadline(), None);
}
