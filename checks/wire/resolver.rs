//! Names resolve off the caller's thread.

use std::io;
use std::net::SocketAddr;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use diarchy::net::resolver::Resolver;

const LIMIT: Duration = Duration::from_secs(60);

#[test]
fn an_ip_address_is_ready_at_once() {
    let mut resolver = Resolver::new(|| {});
    for name in ["127.0.0.1:7000", "[::1]:7000"] {
        resolver.watch("a", name);
        assert_eq!(resolver.poll().unwrap().1.unwrap(), name.parse().unwrap());
        resolver.watch("a", name);
        assert!(resolver.poll().is_none(), "nothing has changed");
    }
}

#[test]
fn the_system_resolves_localhost_and_the_caller_is_woken() {
    let (wake, woken) = mpsc::channel();
    let mut resolver = Resolver::new(move || wake.send(()).unwrap());
    resolver.watch(1, "localhost:7000");
    woken.recv_timeout(LIMIT).unwrap();
    assert_eq!(resolver.poll().unwrap().1.unwrap(), "127.0.0.1:7000".parse().unwrap());
}

#[test]
fn failures_are_retried_and_a_move_is_noticed() {
    let [first, moved] = [1, 2].map(|port| Some(SocketAddr::from(([127, 0, 0, 1], port))));
    let (answer, answers) = mpsc::channel::<Option<SocketAddr>>();
    let answers = Mutex::new(answers);
    let lookup = move |_: &str| {
        let answer = answers.lock().unwrap().recv().ok().flatten();
        answer.ok_or(io::ErrorKind::NotFound.into())
    };
    let (wake, woken) = mpsc::channel();
    let mut resolver = Resolver::with_lookup(lookup, move || _ = wake.send(()));
    resolver.watch("a", "a.test:1");
    assert!(resolver.poll().is_none(), "the lookup hangs, and the caller does not");
    for (lookups, news) in [(vec![None], None), (vec![None, first], first), (vec![moved], moved)] {
        lookups.into_iter().for_each(|outcome| answer.send(outcome).unwrap());
        woken.recv_timeout(LIMIT).unwrap();
        assert_eq!(resolver.poll().unwrap().1.ok(), news);
    }
}
