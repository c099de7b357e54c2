//! Messages arrive once, in order, soon, and in few packets. Times are virtual.

use std::time::Duration;

use bytes::Bytes;
use diarchy::wire::Class::Replication;
use diarchy::wire::{Class, MAX_MESSAGE, Options};
use rand::RngExt;

use crate::network::{Network, Path, T, ms, node, numbered, peer};

const MEBIBYTE: usize = 1 << 20;

/// Returns the time taken and the datagrams sent.
fn exchange_on_a_bad_path(seed: u64) -> (Duration, u64) {
    let path = Path {
        jitter: ms(seed % 8),
        loss: 0.04 * (seed % 7) as f64,
        duplication: 0.1,
        ..Path::of(ms(seed % 21))
    };
    let mut network = Network::pair(seed, path);
    let lengths = [1, 8, 200, 1200, 5000, 100_000];
    let messages: Vec<Bytes> =
        (0..120).map(|n| numbered(n, network.random.random_range(0..lengths[n % 6]))).collect();
    for message in &messages {
        network.at(0).send(peer(1), Replication, message.clone()).unwrap();
        network.at(1).send(peer(0), Replication, message.clone()).unwrap();
        let pause = network.random.random_range(0..3);
        network.run(ms(pause));
    }
    let took = network.until(ms(10_000), |network| {
        network.at(0).queued(peer(1)) + network.at(1).queued(peer(0)) == 0
    });
    network.run(T);
    for host in &network.hosts {
        assert!(host.messages.iter().map(|(_, bytes)| bytes).eq(&messages), "seed {seed}");
        assert_eq!(host.closes(), 0, "seed {seed}");
    }
    (took, network.sent)
}

#[test]
fn messages_arrive_once_and_in_order_through_loss_duplication_and_reordering() {
    for seed in 0..60 {
        exchange_on_a_bad_path(seed);
    }
}

/// Each burst is over a hundred packets, so most lose one.
#[test]
fn parity_spares_most_bursts_on_a_lossy_path_a_second_round_trip() {
    let mut network = Network::pair(1, Path { loss: 0.01, ..Path::of(ms(5)) });
    let mut late = 0;
    for number in 0..220 {
        let took = network.stream(&numbered(number, 150_000), 1);
        late += usize::from(number >= 20 && took >= ms(15));
        network.run(ms(15));
    }
    assert!(late <= 40, "{late} of 200");

    // It stops once the losses have.
    network.path.loss = 0.0;
    network.run(ms(6000));
    let before = network.at(0).counters().bytes_sent;
    network.stream(&numbered(0, 150_000), 1);
    assert!(network.at(0).counters().bytes_sent - before < 165_000);
}

#[test]
fn a_run_depends_only_on_its_seed() {
    assert_eq!(exchange_on_a_bad_path(13), exchange_on_a_bad_path(13));
}

#[test]
fn messages_that_end_anywhere_near_the_end_of_a_datagram_are_whole() {
    let mut network = Network::pair(0, Path::of(ms(1)));
    for length in 1150..1200 {
        let messages = [numbered(0, length), Bytes::new(), numbered(1, 3)];
        messages
            .iter()
            .for_each(|message| network.at(0).send(peer(1), Replication, message.clone()).unwrap());
        network.run(ms(2));
        assert!(network.hosts[1].messages.drain(..).map(|(_, bytes)| bytes).eq(messages));
    }
}

#[test]
fn no_ip_packet_passes_the_limit() {
    for max_packet in [1280, 9000] {
        let mut network = Network::new(0, Path { loss: 0.1, ..Path::of(ms(1)) });
        network.tape = Some(Vec::new());
        network.add(Options { max_packet, ..node(0) }, &[1]);
        network.add(node(1), &[]);
        for _ in 0..3 {
            network.stream(&numbered(0, MAX_MESSAGE), 1);
            network.run(4 * T);
        }
        let longest = network.tape.unwrap().iter().map(|datagram| datagram.bytes.len()).max();
        assert_eq!(longest, Some(max_packet - 48), "IPv6 and UDP take 48 bytes");
    }
}

#[test]
fn small_messages_share_datagrams() {
    let mut network = Network::pair(0, Path::of(ms(1)));
    let before = network.sent;
    network.stream(&numbered(0, 128), 10_000);
    assert!(network.sent - before < 10_000 / 8, "{}", network.sent - before);
}

#[test]
fn requests_and_answers_carry_each_others_acknowledgements() {
    let mut network = Network::pair(0, Path::of(ms(5)));
    let before = network.sent;
    for _ in 0..50 {
        for (from, to) in [(0, 1), (1, 0)] {
            network.at(from).send(peer(to), Replication, numbered(0, 128)).unwrap();
            let took = network.until(T, |network| network.hosts[to].messages.pop().is_some());
            assert_eq!(took, ms(5));
            network.run(ms(3));
        }
    }
    assert_eq!(network.sent - before, 100);
    network.run(T);
    assert_eq!(
        network.sent - before,
        101,
        "only the last answer needs an acknowledgement of its own"
    );
}

#[test]
fn a_lingering_message_goes_with_the_next_or_alone_after_a_sixteenth_of_t() {
    let mut network = Network::pair(0, Path::of(ms(5)));
    let before = network.sent;
    network.at(0).send_lingering(peer(1), numbered(0, 8)).unwrap();
    network.run(ms(10));
    network.at(0).send(peer(1), Class::Control, numbered(1, 8)).unwrap();
    network.at(0).send_lingering(peer(1), numbered(2, 8)).unwrap();
    assert_eq!(network.until(T, |network| network.hosts[1].messages.len() == 3), ms(5));
    assert_eq!(network.sent - before, 1);

    network.at(0).send_lingering(peer(1), numbered(3, 8)).unwrap();
    assert_eq!(network.until(T, |network| network.hosts[1].messages.len() == 4), T / 16 + ms(5));
    let received = network.hosts[1].messages.iter().map(|(_, bytes)| bytes.clone());
    assert!(received.eq((0..4).map(|number| numbered(number, 8))));
}

#[test]
fn an_idle_link_stays_open_on_a_few_packets_a_second() {
    let mut network = Network::pair(0, Path::of(ms(5)));
    let before = network.sent;
    network.run(ms(60_000));
    assert!(network.sent - before <= 4 * 60);
    assert_eq!(network.hosts[0].closes() + network.hosts[1].closes(), 0);
}

/// Megabytes a second, once the window has opened.
fn throughput(seed: u64, path: Path) -> f64 {
    let mut network = Network::pair(seed, path);
    let message = numbered(0, 128 << 10);
    network.stream(&message, 100);
    (message.len() * 400) as f64 / 1e6 / network.stream(&message, 400).as_secs_f64()
}

#[test]
fn one_percent_loss_leaves_over_300_megabytes_a_second() {
    let path = Path::of(ms(5));
    let clean = throughput(0, path);
    assert!(clean > 600.0, "{clean}");
    for seed in 0..2 {
        for lossy in [Path { loss: 0.01, ..path }, Path { run_loss: 0.01, ..path }] {
            let lossy = throughput(seed, lossy);
            assert!(lossy > 300.0, "{lossy} of {clean}");
        }
    }
}

#[test]
fn sites_20_ms_apart_carry_half_a_million_small_messages_a_second() {
    let rate = throughput(0, Path::of(ms(20)));
    assert!(rate > 0.5 * 144.0, "{rate}");
}

#[test]
fn ten_percent_loss_moves_a_mebibyte_in_a_few_round_trips() {
    let path = Path::of(ms(5));
    for seed in 0..4 {
        for lossy in [Path { loss: 0.1, ..path }, Path { run_loss: 0.1, ..path }] {
            let each = Network::pair(seed, lossy).stream(&numbered(0, MEBIBYTE), 10) / 10;
            assert!(each < ms(80), "{each:?}");
        }
    }
}

#[test]
fn a_sender_backs_off_when_the_receivers_socket_overflows() {
    let each = Duration::from_micros(10);
    for (delay, capacity) in [(Duration::ZERO, 170), (ms(2), 500)] {
        let mut network =
            Network::pair(0, Path { socket: Some((each, capacity)), ..Path::of(delay) });
        let took = network.stream(&numbered(0, MEBIBYTE), 30);
        let (overflowed, needed) = (network.overflowed, 30 * MEBIBYTE as u64 / 1172);
        assert!((1..needed / 5).contains(&overflowed), "{overflowed} of {needed}");
        assert!(took < each * needed as u32 * 5 / 4, "the receiver was left idle: {took:?}");
    }
}

#[test]
fn a_lost_last_packet_is_repeated_and_the_next_loss_is_repaired_sooner() {
    let mut network = Network::pair(0, Path::of(ms(2)));
    for limit in [T / 8, ms(15)] {
        network.path.loss = 1.0;
        network.at(0).send(peer(1), Replication, numbered(0, 10)).unwrap();
        network.run(ms(1));
        network.path.loss = 0.0;
        network.until(limit, |network| network.hosts[1].messages.pop().is_some());
        network.run(ms(100));
    }
}

#[test]
fn a_healed_link_is_back_within_a_fraction_of_the_timeout() {
    for outage in [100, 777, 2500] {
        let mut network = Network::pair(0, Path::of(ms(5)));
        network.path.loss = 1.0;
        network.at(0).send(peer(1), Replication, numbered(0, 50_000)).unwrap();
        let before = network.sent;
        network.run(ms(outage));
        assert!(network.sent - before < 50 + outage / 20, "retries must back off");
        network.path.loss = 0.0;
        network.until(T / 5, |network| network.hosts[1].messages.len() == 1);
    }
}
