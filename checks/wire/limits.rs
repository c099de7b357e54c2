//! Every queue has a bound, and overload pushes back.

use std::ops::ControlFlow;

use bytes::Bytes;
use diarchy::wire::Class::Replication;
use diarchy::wire::{Endpoint, Identity, MAX_MESSAGE, Options, Peer, SendError};

use crate::network::{
    NODE_KEY, Network, Path, T, address, client, id, ms, node, numbered, options, peer,
};

/// Node 0 and its clients, with the node's names for them.
fn with_clients(node: Options, count: usize, path: Path) -> (Network, Vec<Peer>) {
    let mut network = Network::new(0, path);
    network.add(node, &[]);
    for _ in 0..count {
        network.add(client(), &[0]);
    }
    network.run(2 * T);
    let clients = network.hosts[0].opened();
    (network, clients)
}

#[test]
fn send_takes_exactly_what_room_promises() {
    let mut network = Network::pair(0, Path::of(ms(1)));
    let long = Bytes::from(vec![0; MAX_MESSAGE + 1]);
    assert_eq!(network.at(0).send(peer(1), Replication, long.clone()), Err(SendError::TooLong));
    while let room @ 1.. = network.at(0).room(peer(1), Replication) {
        if room < MAX_MESSAGE {
            assert_eq!(
                network.at(0).send(peer(1), Replication, long.slice(..=room)),
                Err(SendError::Full)
            );
        }
        network.at(0).send(peer(1), Replication, long.slice(..room)).unwrap();
    }
    assert_eq!(network.at(0).send(peer(1), Replication, Bytes::new()), Err(SendError::Full));
    assert_eq!(network.at(0).queued(peer(1)), 12 << 20);
    network.until(T, |network| network.at(0).room(peer(1), Replication) == MAX_MESSAGE);
}

#[test]
fn a_pause_stops_the_sender_for_as_long_as_it_lasts_and_loses_nothing() {
    for loss in [0.0, 0.2] {
        let (mut network, clients) = with_clients(node(0), 1, Path { loss, ..Path::of(ms(2)) });
        network.at(0).pause(clients[0]);
        let mut sent = 0;
        for _ in 0..200 {
            while network.at(1).send(peer(0), Replication, numbered(sent, 4000)).is_ok() {
                sent += 1;
            }
            network.run(ms(300));
        }
        assert!(network.hosts[0].messages.is_empty() && network.at(0).client_bytes() < 1 << 20);
        network.at(0).send(clients[0], Replication, "still flows".into()).unwrap();
        network.until(T, |network| network.hosts[1].messages.len() == 1);

        network.at(0).resume(clients[0]);
        network.until(4 * T, |network| network.hosts[0].messages.len() == sent);
        assert!(
            network.hosts[0]
                .messages
                .iter()
                .zip(0..)
                .all(|((_, bytes), n)| *bytes == numbered(n, 4000))
        );
        assert_eq!((network.hosts[1].closes(), network.at(0).client_bytes()), (0, 0));
    }
}

#[test]
fn long_messages_from_many_clients_all_arrive_within_a_small_budget() {
    let (budget, length, count) = (256 << 10, 300 << 10, 40);
    let path = Path { loss: 0.01, ..Path::of(ms(1)) };
    let (mut network, _) = with_clients(Options { client_buffers: budget, ..node(0) }, count, path);
    for host in 1..=count {
        network.at(host).send(peer(0), Replication, numbered(0, length)).unwrap();
    }
    network.until(ms(10_000), |network| {
        assert!(network.at(0).client_bytes() <= budget + length + count * 4096);
        network.hosts[0].messages.len() == count
    });
    assert_eq!(network.hosts[0].closes(), 0);
}

#[test]
fn readers_that_take_nothing_cannot_starve_one_that_does() {
    let budget = 2 << 20;
    let (mut network, clients) =
        with_clients(Options { client_buffers: budget, ..node(0) }, 5, Path::of(ms(1)));
    let (healthy, stuck) = clients.split_last().unwrap();
    (1..=stuck.len()).for_each(|host| network.at(host).pause(peer(0)));
    for _ in 0..10 {
        for &reader in stuck {
            while network.at(0).send(reader, Replication, numbered(0, 1000)).is_ok() {}
        }
        network.run(ms(10));
    }
    assert!((budget / 2..budget + 5 * 4096).contains(&network.at(0).client_bytes()));
    network.at(0).send(*healthy, Replication, numbered(0, 1000)).unwrap();
    network.until(ms(15_000), |network| network.at(0).room(*healthy, Replication) > budget / 3);
    assert!(network.at(0).is_open(*healthy));
}

#[test]
fn a_full_node_refuses_clients_but_not_operators_or_nodes() {
    let (mut network, clients) =
        with_clients(Options { max_clients: 2, ..node(0) }, 3, Path::of(ms(1)));
    assert_eq!(clients.len(), 2);
    assert!(network.at(0).counters().refused > 0);
    network.add(options(Identity::Operator { node_key: NODE_KEY }), &[0]);
    network.add(node(1), &[0]);
    network.run(T);
    assert_eq!(network.hosts[0].opened().len(), 4);
}

#[test]
fn messages_held_by_a_pause_ask_for_a_turn_only_once_it_ends() {
    let (mut network, clients) = with_clients(node(0), 1, Path::of(ms(1)));
    network.at(0).pause(clients[0]);
    network.at(1).send(peer(0), Replication, "held".into()).unwrap();
    network.run(T);
    let now = network.now;
    assert!(network.at(0).next_deadline() > Some(now));
    network.at(0).resume(clients[0]);
    network.at(0).transmit(now, |_| ControlFlow::Continue(()));
    assert!(network.at(0).next_deadline() <= Some(now));
}

fn carry(from: &mut Endpoint, source: usize, to: &mut Endpoint) {
    from.transmit(ms(0), |run| {
        run.datagrams().for_each(|datagram| to.receive(ms(0), address(source), datagram));
        ControlFlow::Continue(())
    });
}

#[test]
fn ten_thousand_idle_clients_hold_no_buffers_and_ask_for_no_turn() {
    let (mut server, client) = (Endpoint::new(node(0)), client());
    for host in 1..=10_000 {
        let mut client = Endpoint::new(client.clone());
        client.set_peer(id(0), address(0));
        client.send(peer(0), Replication, "hello".into()).unwrap();
        for _ in 0..2 {
            carry(&mut client, host, &mut server);
            while server.poll_event().is_some() {}
            carry(&mut server, 0, &mut client);
        }
    }
    assert_eq!((server.clients(), server.client_bytes()), (10_000, 0));
    assert!(server.next_deadline() > Some(ms(30_000)));
}

#[test]
fn a_sink_that_is_full_loses_nothing() {
    let mut network = Network::pair(0, Path::of(ms(0)));
    network.stream(&numbered(0, 1 << 20), 1);
    network.run(T);
    let ([sender, receiver], now) = (network.hosts.get_disjoint_mut([0, 1]).unwrap(), network.now);
    sender.endpoint.send(peer(1), Replication, numbered(0, 140_000)).unwrap();
    let mut calls = 0;
    while sender.endpoint.next_deadline() <= Some(now) {
        calls += 1;
        sender.endpoint.transmit(now, |run| {
            run.datagrams()
                .for_each(|datagram| receiver.endpoint.receive(now, address(0), datagram));
            ControlFlow::Break(())
        });
    }
    assert!(calls >= 3);
    assert!(receiver.endpoint.poll_event().is_some());
}
