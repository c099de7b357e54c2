//! The blocking API against real nodes.

use std::thread;
use std::time::Duration;

use diarchy::client::{Error, NotTaken, Reading};
use diarchy::service::{Digest, MAX_MESSAGE, SessionRefusal};

use crate::harness::{ONE, eventually, numbered};

#[test]
fn threads_share_a_client_and_each_session_keeps_its_order() {
    let cluster = ONE.start();
    let client = cluster.client();
    let send = |name: u8| {
        let session = client.session().unwrap();
        let submit = |number: u16| session.submit(&[&[name][..], &number.to_be_bytes()].concat());
        // More than may be in flight, with no reply taken meanwhile.
        (0..5_999).for_each(|number| drop(submit(number).unwrap()));
        let mut last = submit(5_999).unwrap();
        drop(session);
        last.wait().unwrap();
    };
    thread::scope(|scope| (0..3).for_each(|name| drop(scope.spawn(move || send(name)))));

    let mut next = [0_u16; 3];
    for output in client.tail(Reading::default()).unwrap() {
        let bytes = output.unwrap().bytes;
        let expected = &mut next[usize::from(bytes[0])];
        assert_eq!(bytes[1..], expected.to_be_bytes());
        *expected += 1;
    }
    assert_eq!(next, [6_000; 3]);
}

#[test]
fn a_session_that_is_held_outlives_its_expiry_and_one_that_is_left_does_not() {
    let cluster = ONE.start();
    let client = cluster.client().with_expiry(Duration::from_secs(4));
    let held = client.session().unwrap();
    drop(client.named_session("left").unwrap());
    eventually("the one that was left has expired", || {
        let report = client.status().unwrap();
        report.nodes.values().any(|node| node.sessions == 1).then_some(())
    });
    assert_eq!(held.submit(b"late").unwrap().wait().unwrap().bytes, "ok");
    let refusal = client.named_session("left").err();
    assert!(matches!(refusal, Some(Error::Ended(ended)) if ended.why == SessionRefusal::Expired));
}

#[test]
fn a_name_is_held_once_and_then_resumed() {
    let cluster = ONE.start();
    let client = cluster.client();
    let session = client.named_session("day").unwrap();
    assert!(matches!(client.named_session("day"), Err(Error::Ended(_))));
    assert!(matches!(client.named_session(&"n".repeat(200)), Err(Error::Ended(_))));
    let too_large = session.submit(&vec![0; MAX_MESSAGE + 1]);
    assert!(matches!(too_large, Err(Error::NotTaken(NotTaken::TooLarge(_)))));
    session.submit(b"one").unwrap();
    drop(session);

    let opened = client.named_session("day").unwrap().opened();
    assert_eq!((opened.committed, opened.digest), (1, Digest::default().with(b"one")));
}

#[test]
fn a_tail_that_was_not_read_while_its_node_restarted_goes_on_from_its_position() {
    let mut cluster = ONE.start();
    cluster.run_with("submit", numbered(0..10)).exits(0);
    let tail = cluster.client().tail(Reading { follow: true, ..Reading::default() }).unwrap();
    let mut lines =
        tail.map(|output| String::from_utf8_lossy(&output.unwrap().bytes).into_owned() + "\n");
    assert_eq!(lines.by_ref().take(5).collect::<String>(), numbered(0..5));
    cluster.kill_all();
    cluster.start_all();
    cluster.run_with("submit", numbered(10..20)).exits(0);
    assert_eq!(lines.take(15).collect::<String>(), numbered(5..20));
}
