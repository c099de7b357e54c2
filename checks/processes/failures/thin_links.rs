//! Two sites with 10 Mbit/s between them.

use std::io::{self, Read};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::network::Sites;
use crate::harness::{Cluster, Layout, ONE, eventually};
use crate::needs;

const MEBIBYTE: usize = 1 << 20;

/// An entry takes 1.7 s to reach both of the second site's nodes.
const THREE_AND_TWO: Layout = Layout(
    &[("a1", "a"), ("a2", "a"), ("a3", "a"), ("b1", "b"), ("b2", "b")],
    &["--timeout=1s", "--min-sites=2", "--prefer-site=a"],
);

fn thin_sites() -> Option<Sites> {
    let sites = Sites::new(2, 3, Duration::from_millis(5));
    let bucket = "rate 10mbit burst 16kb latency 50ms";
    needs::or_skip(sites.and_then(|sites| sites.throttle(bucket).map(|()| sites)))
}

/// The test's own commands then run in the first site.
fn start(sites: &Sites, layout: Layout) -> Cluster {
    let site_of = |name: &str| usize::from(name.starts_with('b'));
    let host_of = |name: &str| name[1..].parse::<usize>().unwrap() - 1;
    let mut cluster =
        layout.create_at(|name| (Sites::address(site_of(name), host_of(name)), 7000).into());
    for name in cluster.names() {
        sites.site(site_of(name)).join().unwrap();
        cluster.start(name);
    }
    sites.site(0).join().unwrap();
    cluster.started()
}

fn lines(count: usize) -> String {
    ("x".repeat(MEBIBYTE) + "\n").repeat(count)
}

/// Every election, and every change to who is in sync, is a line.
fn history(cluster: &Cluster) -> String {
    cluster.run("history --json").exits(0).text()
}

#[test]
fn long_messages_cross_once_for_each_node_with_no_election_and_nobody_dropped() {
    let Some(sites) = thin_sites() else { return };
    let cluster = start(&sites, THREE_AND_TWO);
    cluster.switch_over("a1");
    cluster.await_nodes("in_sync", &cluster.names());
    let (changes, bytes, began) = (history(&cluster), sites.bytes_crossed(), Instant::now());
    cluster.run_with("submit --timeout 60s", lines(4)).exits(0);
    let needed = 2 * 4 * MEBIBYTE;
    let share = needed as f64 / 1_250_000.0 / began.elapsed().as_secs_f64();
    println!("they took {share:.2} of the link's rate");

    // This waits behind any copy that is still to cross.
    cluster.run_with("submit --timeout 60s", "last\n").exits(0);
    assert_eq!(history(&cluster).lines().count(), changes.lines().count(), "{}", history(&cluster));
    // Headers and acknowledgements add about a tenth, and each needless copy would add an eighth.
    let bytes = (sites.bytes_crossed() - bytes) as usize;
    assert!(bytes < needed * 5 / 4, "{bytes} bytes");
}

#[test]
fn a_new_sequencer_keeps_its_role_while_it_sends_what_the_old_one_had_not() {
    let Some(sites) = thin_sites() else { return };
    let mut cluster = start(&sites, THREE_AND_TWO);
    cluster.switch_over("a1");
    let term = cluster.await_nodes("in_sync", &cluster.names())["term"].as_u64().unwrap();
    let mut submit = cluster.spawn("submit --timeout 60s");
    submit.write(lines(1));
    cluster.await_in_journal("a2", &"x".repeat(1000));
    cluster.stop("a1", Signal::KILL);
    submit.finish().exits(0);
    assert_eq!(cluster.await_nodes("in_sync", &["a2", "a3", "b1", "b2"])["term"], term + 1);
}

#[test]
fn a_far_client_submits_a_long_message_once_and_its_tail_shares_the_link_with_tcp() {
    let Some(sites) = thin_sites() else { return };
    let cluster = start(&sites, ONE);
    cluster.run_with("submit", lines(1)).exits(0);
    let listener = TcpListener::bind((Sites::address(0, 0), 7001)).unwrap();
    sites.site(1).join().unwrap();
    cluster.run_with("submit", lines(2)).exits(0);
    // A second copy of either message would add a half.
    assert!((sites.bytes_crossed() as usize) < 2 * MEBIBYTE * 3 / 2, "{}", sites.bytes_crossed());

    let mut receiver = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (mut sender, closer) = (listener.accept().unwrap().0, receiver.try_clone().unwrap());
    let received = AtomicUsize::new(0);
    thread::spawn(move || io::copy(&mut io::repeat(0).take(100 * MEBIBYTE as u64), &mut sender));
    let (tail, by_tcp) = thread::scope(|scope| {
        scope.spawn(|| {
            while let Ok(count @ 1..) = receiver.read(&mut [0; 1 << 16]) {
                received.fetch_add(count, Relaxed);
            }
        });
        let before = eventually("TCP is under way", || {
            Some(received.load(Relaxed)).filter(|&bytes| bytes > MEBIBYTE / 4)
        });
        let tail = cluster.run("tail --timeout 60s");
        closer.shutdown(std::net::Shutdown::Both).unwrap();
        (tail, received.load(Relaxed) - before)
    });
    assert!(tail.exits(0).bodies() == lines(3).as_bytes());
    let share = 3.0 / (3.0 + by_tcp as f64 / MEBIBYTE as f64);
    println!("the tail took {share:.2} of the link");
    // The share varies widely from run to run, but neither flow may starve the other.
    assert!((0.1..0.9).contains(&share), "{share}");
}
