//! Paths that carry only packets of some size, and peers that stay down.

use std::time::Duration;

use diarchy::wire::Class::Replication;
use diarchy::wire::Options;

use crate::network::{Network, Path, T, ms, node, numbered, peer};

fn jumbo_pair(seed: u64, path: Path) -> Network {
    let mut network = Network::new(seed, path);
    network.add(Options { max_packet: 9000, ..node(0) }, &[1]);
    network.add(Options { max_packet: 9000, ..node(1) }, &[0]);
    network.until(ms(5000), |network| network.are_linked(0, 1));
    network
}

/// The longest IP packet that arrives while node 0 streams to node 1.
fn longest_in_use(network: &mut Network) -> usize {
    (0..16).for_each(|_| _ = network.stream(&numbered(0, 100_000), 1));
    network.tape = Some(Vec::new());
    network.stream(&numbered(0, 9000), 1);
    network.tape.take().unwrap().iter().map(|datagram| datagram.bytes.len() + 48).max().unwrap()
}

#[test]
fn a_link_finds_the_largest_packet_that_its_path_carries_and_loses_nothing() {
    for (mtu, found) in [(1280, 1280), (1420, 1400), (1500, 1500), (8896, 8500), (65_536, 9000)] {
        let mut network = jumbo_pair(0, Path { longest: Some(mtu - 48), ..Path::of(ms(1)) });
        assert_eq!(longest_in_use(&mut network), found);
        assert_eq!(network.hosts[0].closes(), 0);

        network.path.longest = None;
        network.run(10 * T);
        assert_eq!(longest_in_use(&mut network), 9000, "a path that has been mended");
    }
}

#[test]
fn a_path_that_starts_to_drop_large_packets_is_noticed_within_the_timeout() {
    for length in [2000, 50_000, 3 << 20] {
        let mut network = jumbo_pair(0, Path::of(ms(10)));
        let message = numbered(0, length);
        assert_eq!(longest_in_use(&mut network), 9000);
        network.run(T);
        network.path.longest = Some(1472);
        network.at(0).send(peer(1), Replication, message.clone()).unwrap();
        network.until(T, |network| network.hosts[0].closes() == 1);
        assert_eq!(longest_in_use(&mut network), 1500);
        assert_eq!(network.hosts[0].closes(), 1);
    }
}

#[test]
fn loss_an_outage_or_a_pause_is_not_taken_for_a_narrow_path() {
    for seed in 0..10 {
        let mut network = jumbo_pair(seed, Path { loss: 0.1, ..Path::of(ms(5)) });
        let message = numbered(0, 5000);
        while longest_in_use(&mut network) < 5000 {
            assert!(network.now < ms(60_000));
        }
        (0..100).for_each(|_| _ = network.stream(&message, 1));
        network.path.loss = 1.0;
        network.at(0).send(peer(1), Replication, message).unwrap();
        network.run(2 * T);
        network.path.loss = 0.0;
        network.at(1).pause(peer(0));
        network.at(0).send(peer(1), Replication, numbered(1, 3 << 20)).unwrap();
        network.run(2 * T);
        network.at(1).resume(peer(0));
        network.until(4 * T, |network| network.hosts[1].messages.len() == 2);
        assert_eq!(network.hosts[0].closes(), 0);
    }
}

/// Two nodes that have been cut apart for a minute, and more by `offset`.
fn long_apart(is_relaxed: [bool; 2], offset: Duration) -> Network {
    let mut network = Network::pair(0, Path::of(ms(1)));
    (0..2).for_each(|host| network.at(host).set_relaxed(is_relaxed[host]));
    network.path.loss = 1.0;
    network.run(ms(60_000) + offset);
    network
}

#[test]
fn calls_back_off_to_one_in_two_seconds_or_four_a_second_while_the_link_is_needed() {
    let mut network = long_apart([true, false], ms(0));
    network.tape = Some(Vec::new());
    network.run(ms(20_000));
    let calls = |host| network.tape.iter().flatten().filter(|it| it.from == host).count();
    assert_eq!([calls(0), calls(1)], [10, 80]);
}

#[test]
fn after_a_long_outage_a_peer_that_restarts_or_is_needed_is_heard_at_once() {
    for offset in (0..2000).step_by(300).map(ms) {
        for host in 0..2 {
            let healed = |is_relaxed| {
                let mut network = long_apart(is_relaxed, offset);
                network.path.loss = 0.0;
                network
            };
            let is_linked = |network: &mut Network| network.are_linked(0, 1);
            let mut network = healed([true; 2]);
            network.restart(host, node(host), &[1 - host]);
            network.until(ms(10), is_linked);

            let mut network = healed([true; 2]);
            network.at(host).set_relaxed(false);
            network.until(ms(10), is_linked);

            healed([host == 0, host == 1]).until(T / 2 + ms(10), is_linked);
        }
    }
}
