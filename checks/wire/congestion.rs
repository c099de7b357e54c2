//! A link fills its path, without flooding it. Times are virtual.

use std::time::Duration;

use diarchy::wire::Class;
use diarchy::wire::Class::Replication;

use crate::network::{Network, Path, ms, node, numbered, peer};

/// The part of a datagram that is message.
const EFFICIENCY: f64 = 1172.0 / 1232.0;

#[test]
fn a_link_fills_a_path_of_any_rate_distance_and_buffer_with_little_loss() {
    for rate in [125_000, 1_250_000, 5_000_000] {
        for (delay, buffer) in [(0, 20), (0, 1000), (5, 20), (20, 20), (20, 100), (60, 1000)] {
            let path = Path { bottleneck: Some((rate, ms(buffer))), ..Path::of(ms(delay)) };
            let mut network = Network::pair(0, path);
            let took = network.stream(&numbered(0, rate as usize / 8), 40);
            let used = 5.0 / EFFICIENCY / took.as_secs_f64();
            let lost = network.overflowed as f64 / network.sent as f64;
            // The least window, of two segments, is all that the smallest of these buffers holds.
            let most_lost = if rate == 125_000 { 0.2 } else { 0.02 };
            assert!(used > 0.85 && lost < most_lost, "{rate}, {delay}, {buffer}: {used}, {lost}");
        }
    }
}

#[test]
fn a_link_that_starts_late_gets_its_share() {
    for (delay, buffer) in [(0, 15), (5, 50), (20, 400)] {
        let path = Path { bottleneck: Some((1_250_000, ms(buffer))), ..Path::of(ms(delay)) };
        let mut network = Network::pair(0, path);
        network.add(node(2), &[0]);
        let message = numbered(0, 10_000);
        network.fill(Class::Bulk, &message);
        network.run(ms(2000));
        while network.at(0).send(peer(2), Class::Bulk, message.clone()).is_ok() {}
        network.hosts[1].messages.clear();
        network.run(ms(10_000));
        let [first, second] = [1, 2].map(|host| network.hosts[host].messages.len());
        assert!(first < 3 * second && second < 3 * first, "{delay}, {buffer}: {first}, {second}");
    }
}

#[test]
fn links_that_share_a_deep_buffer_keep_its_queue_short() {
    for (rate, links, most) in [(125_000, 2, 600), (1_250_000, 2, 60), (1_250_000, 8, 300)] {
        let path = Path { bottleneck: Some((rate, ms(5000))), ..Path::of(ms(1)) };
        let mut network = Network::new(0, path);
        network.add(node(0), &[]);
        (1..=links).for_each(|host| _ = network.add(node(host), &[0]));
        network.run(ms(1000));
        let (message, mut longest) = (numbered(0, 1 << 20), Duration::ZERO);
        for host in 1..=links {
            while network.at(0).send(peer(host), Class::Bulk, message.clone()).is_ok() {}
        }
        for _ in 0..150 {
            network.run(ms(100));
            longest = longest.max(network.queueing());
        }
        assert!(longest < ms(most), "{rate}, {links}: {longest:?}");
    }
}

#[test]
fn bulk_crosses_a_round_trip_of_40_ms_at_over_150_megabytes_a_second_from_a_cold_start() {
    let mut network = Network::pair(0, Path::of(ms(20)));
    let (message, mut received) = (numbered(0, 1_000_000), 0);
    let took = network.until(ms(5000), |network| {
        network.fill(Class::Bulk, &message);
        received += network.hosts[1].messages.drain(..).count();
        received >= 200
    });
    assert!(took < Duration::from_secs(200) / 150, "{took:?}");
}

#[test]
fn a_large_window_leaves_in_small_bursts() {
    let mut network = Network::pair(0, Path::of(ms(20)));
    network.stream(&numbered(0, 1 << 20), 2);
    network.run(ms(1000));
    network.at(0).send(peer(1), Replication, numbered(0, 1 << 20)).unwrap();
    let before = network.sent;
    network.run(ms(1));
    assert!(network.sent - before < 250, "{} of 895", network.sent - before);
    network.until(ms(60), |network| network.hosts[1].messages.len() == 1);
}
