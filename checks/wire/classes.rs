//! Control passes replication, which passes bulk. Times are virtual.

use std::time::Duration;

use bytes::Bytes;
use diarchy::wire::Class::{self, Bulk, Control, Replication};
use diarchy::wire::{MAX_MESSAGE, Options};
use rand::RngExt;

use crate::network::{Network, Path, T, client, id, ms, node, numbered, peer};

const CLASSES: [Class; 3] = [Control, Replication, Bulk];

/// 10 Mbit/s and 5 ms each way, behind a buffer of a whole second.
fn thin() -> Path {
    Path { bottleneck: Some((1_250_000, ms(1000))), ..Path::of(ms(5)) }
}

/// How long a short message of this class takes from node 0 to node 1.
fn latency(network: &mut Network, class: Class) -> Duration {
    network.hosts[1].messages.clear();
    network.at(0).send(peer(1), class, "short".into()).unwrap();
    network.until(4 * T, |network| network.hosts[1].messages.drain(..).any(|it| it.1 == "short"))
}

#[test]
fn each_class_keeps_its_order_and_none_passes_control_on_a_bad_path() {
    for seed in 0..30 {
        let loss = 0.04 * (seed % 5) as f64;
        let path = Path { jitter: ms(seed % 8), loss, duplication: 0.1, ..Path::of(ms(seed % 21)) };
        let mut network = Network::new(seed, path);
        network.add(Options { max_packet: 9000, ..node(0) }, &[1]);
        network.add(node(1), &[0]);
        let mut sent = Vec::new();
        for number in 0..150_u8 {
            let class = CLASSES[network.random.random_range(0..3)];
            let longest = [10, 1500, 40_000][network.random.random_range(0..3)];
            let body = numbered(number.into(), network.random.random_range(0..longest));
            let message = Bytes::from([&[number], &body[..]].concat());
            network.at(0).send(peer(1), class, message.clone()).unwrap();
            sent.push((class, message));
            let pause = network.random.random_range(0..2);
            network.run(ms(pause));
        }
        network.until(ms(10_000), |network| network.hosts[1].messages.len() == sent.len());
        let mut has_come = vec![false; sent.len()];
        for (_, message) in &network.hosts[1].messages {
            let number = usize::from(message[0]);
            let (class, original) = &sent[number];
            assert!(message == original && !has_come[number], "seed {seed}");
            let mut ahead = (0..number).filter(|&it| [*class, Control].contains(&sent[it].0));
            assert!(ahead.all(|it| has_come[it]), "seed {seed}: {number} came early");
            has_come[number] = true;
        }
    }
}

#[test]
fn on_a_full_thin_link_an_urgent_message_waits_only_for_a_short_queue() {
    for (urgent, others) in [(Control, &[Replication, Bulk][..]), (Replication, &[Bulk])] {
        let mut network = Network::pair(0, thin());
        others.iter().for_each(|&class| network.fill(class, &numbered(0, 1 << 20)));
        for _ in 0..100 {
            network.run(ms(50));
            let took = latency(&mut network, urgent);
            assert!(took < T / 5, "{urgent:?} took {took:?}");
        }
    }
}

#[test]
fn control_waits_for_no_lost_segment_of_another_class() {
    let mut network = Network::pair(0, Path::of(ms(20)));
    network.path.loss = 1.0;
    network.at(0).send(peer(1), Replication, numbered(0, 1 << 20)).unwrap();
    network.run(ms(1));
    network.path.loss = 0.0;
    assert_eq!(latency(&mut network, Control), ms(20));
}

#[test]
fn bulk_gets_an_eighth_of_a_link_that_replication_would_fill() {
    let mut network = Network::pair(0, thin());
    network.fill(Replication, &numbered(0, 10_000));
    network.fill(Bulk, &numbered(0, 10_001));
    network.run(ms(4000));
    let messages = &network.hosts[1].messages;
    let bulk = messages.iter().filter(|(_, bytes)| bytes.len() == 10_001).count();
    assert!((messages.len() / 10..messages.len() / 7).contains(&bulk), "{bulk}");
}

#[test]
fn a_class_that_is_full_takes_no_room_from_the_others() {
    let mut network = Network::pair(0, thin());
    for class in [Bulk, Replication, Control] {
        assert_eq!(network.at(0).room(peer(1), class), MAX_MESSAGE);
        network.fill(class, &numbered(0, 1 << 20));
        assert!(network.at(0).room(peer(1), class) < 1 << 20);
    }
    assert!(network.at(0).queued(peer(1)) <= 37 << 20);
}

#[test]
fn a_clients_link_has_one_order() {
    let mut network = Network::new(0, Path::of(ms(1)));
    network.add(node(0), &[]);
    network.add(client(), &[0]);
    network.run(T);
    let (link, messages) = (network.hosts[0].opened()[0], [numbered(0, 500_000), numbered(1, 1)]);
    network.at(0).send(link, Bulk, messages[0].clone()).unwrap();
    network.at(0).send(link, Control, messages[1].clone()).unwrap();
    network.run(T);
    assert!(network.hosts[1].messages.iter().map(|(_, bytes)| bytes).eq(&messages));
}

#[test]
fn a_backlog_of_replication_is_reported_with_its_progress_until_it_has_arrived() {
    let mut network = Network::pair(0, thin());
    let poll = |network: &mut Network| {
        network.run(T / 4);
        network.at(0).poll_backlog(id(1))
    };
    network.at(0).send(peer(1), Replication, numbered(0, 60_000)).unwrap();
    assert_eq!(poll(&mut network), None, "a burst");
    network.fill(Bulk, &numbered(0, 1 << 20));
    assert_eq!(poll(&mut network), None, "bulk");

    network.at(0).send(peer(1), Replication, numbered(0, 1_000_001)).unwrap();
    assert_eq!(poll(&mut network), Some(0), "it has only begun");
    assert!(matches!(poll(&mut network), Some(100_000..160_000)));
    network.path.loss = 1.0;
    poll(&mut network);
    assert_eq!(poll(&mut network), Some(0), "an outage");
    network.path.loss = 0.0;
    network.until(4 * T, |network| !network.at(0).is_backlogged(id(1)));
    assert!(network.hosts[1].messages.iter().any(|(_, bytes)| bytes.len() == 1_000_001));
}
