//! The private networks that other tests and the benchmarks stand on.

use std::net::UdpSocket;
use std::time::{Duration, Instant};

use super::network::{Namespace, Sites};
use crate::needs;

fn socket(namespace: &Namespace, site: usize, host: usize) -> UdpSocket {
    let bind = || UdpSocket::bind((Sites::address(site, host), 7000));
    let socket = namespace.within(bind).unwrap().unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket
}

#[test]
fn packets_cross_between_sites_late_unless_a_rule_drops_them() {
    let delay = Duration::from_millis(40);
    let Some(sites) = needs::or_skip(Sites::new(2, 2, delay)) else { return };
    let [cut, sender, receiver] =
        [(0, 0), (0, 1), (1, 1)].map(|(site, host)| socket(sites.site(site), site, host));
    let pass = |first: &UdpSocket, second: &UdpSocket| {
        for from in [first, second] {
            from.send_to(b"x", receiver.local_addr().unwrap()).unwrap();
        }
        receiver.recv_from(&mut [0]).unwrap().1
    };

    sites.site(1).filter(&[format!("ip saddr {} drop", Sites::address(0, 0))]).unwrap();
    let sent = Instant::now();
    assert_eq!(pass(&cut, &sender), sender.local_addr().unwrap());
    assert!(sent.elapsed() >= delay);
    assert_eq!(sites.crossings(), 2);

    sites.site(1).filter(&[]).unwrap();
    assert_eq!(pass(&cut, &sender), cut.local_addr().unwrap());
}
