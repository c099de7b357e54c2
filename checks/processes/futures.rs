//! The async API against real nodes, under two executors that know nothing of it.

use std::sync::Arc;
use std::time::Duration;

use diarchy::client::{Change, Error, Reading, Stall};
use diarchy::service::leases::Terms;
use diarchy::service::{KeyedOutcome, MAX_IN_FLIGHT, MAX_KEYS};
use futures_lite::StreamExt;
use futures_lite::future::{block_on, poll_once, zip};

use crate::harness::{ONE, PATIENCE, THREE, numbered, submit_with_keys};

#[test]
fn tasks_on_one_thread_submit_and_read_through_a_failover() {
    let mut cluster = THREE.start();
    let (client, victim) = (Arc::new(cluster.client()), cluster.holder("sequencer"));
    let outputs = client.tail(Reading { follow: true, ..Reading::default() }).unwrap();
    // It has neither a reactor nor timers.
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let writers = [0, 1].map(|name: u8| {
        let client = Arc::clone(&client);
        runtime.spawn(async move {
            let (session, mut tickets) = (client.session_async().await.unwrap(), Vec::new());
            for number in 0..10_000_u16 {
                let message = [&[name][..], &number.to_be_bytes()].concat();
                tickets.push(session.submit_async(&message).await.unwrap());
            }
            let mut indexes = Vec::new();
            for ticket in tickets {
                indexes.push(ticket.await.unwrap().index);
            }
            indexes
        })
    });
    runtime.block_on(async {
        let (mut outputs, mut read) = (outputs.into_stream().take(20_000), [vec![], vec![]]);
        while let Some(output) = outputs.try_next().await.unwrap() {
            let indexes = &mut read[usize::from(output.bytes[0])];
            assert_eq!(output.bytes[1..], (indexes.len() as u16).to_be_bytes());
            indexes.push(output.position.index);
            if read[0].len() + read[1].len() == 1 {
                cluster.kill(&victim);
            }
        }
        for (writer, read) in writers.into_iter().zip(read) {
            assert_eq!(writer.await.unwrap(), read);
        }
    });
}

#[test]
fn a_ticket_outlasts_a_timeout_and_a_dropped_submit_sends_nothing() {
    let cluster = ONE.start();
    let client = cluster.client().with_timeout(Duration::from_secs(2));
    block_on(async {
        let session = client.named_session_async("day").await.unwrap();
        cluster.freeze("a1");
        let mut tickets = Vec::new();
        for line in numbered(0..MAX_IN_FLIGHT as usize).lines() {
            tickets.push(session.submit_async(line.as_bytes()).await.unwrap());
        }
        assert!(poll_once(session.submit_async(b"dropped")).await.is_none());
        let mut last = tickets.pop().unwrap();
        let (reply, room) = zip(&mut last, session.submit_async(b"too late")).await;
        assert!(matches!((reply, room), (Err(Error::TimedOut(_)), Err(Error::TimedOut(_)))));
        cluster.thaw("a1");
        while let Err(error) = (&mut last).await {
            assert!(matches!(error, Error::TimedOut(_)), "{error}");
        }
    });
    let reopened = cluster.client().named_session("day").unwrap().opened();
    assert_eq!(reopened.committed, MAX_IN_FLIGHT);
    cluster.assert_outputs(numbered(0..MAX_IN_FLIGHT as usize));
}

#[test]
fn with_no_node_up_each_wait_ends_and_says_so() {
    let client = ONE.create().client().with_timeout(Duration::from_millis(50));
    let errors = block_on(async {
        [
            client.session_async().await.err(),
            client.tail(Reading::default()).unwrap().next_async().await.unwrap().err(),
            client.leases(None).unwrap().next_list_async().await.err(),
            client.caller().unwrap().submit_once_async(b"key", b"message").await.err(),
        ]
    });
    for error in errors {
        assert!(matches!(error, Some(Error::TimedOut(Stall::NoNode))), "{error:?}");
    }
}

#[test]
fn calls_with_one_key_at_once_commit_one_message() {
    let cluster = ONE.start();
    let caller = cluster.client().caller().unwrap();
    let call = || caller.submit_once_async(b"key", b"once");
    let (first, second) = block_on(zip(call(), call()));
    assert!(matches!(first, Ok(KeyedOutcome::Committed { .. })));
    assert_eq!(first.unwrap(), second.unwrap());
    cluster.assert_outputs("once\n");
}

#[test]
fn a_lease_passes_on_when_it_is_released_or_dropped() {
    let cluster = ONE.start();
    let client = cluster.client();
    // So long that it cannot run out within the test.
    let terms = |id| Terms { ttl: 10 * PATIENCE, ..Terms::new("grid", id) };
    block_on(async {
        let mut watch = client.leases(Some("grid")).unwrap();
        let first = client.contend_async(terms("first")).await.unwrap();
        let Some(Change::Gained(old)) = first.next_change_async(PATIENCE).await else { panic!() };
        let second = client.contend_async(terms("second")).await.unwrap();
        while watch.next_list_async().await.unwrap()[0].waiting.is_empty() {}
        first.release_async(false).await;
        assert_eq!(first.next_change_async(Duration::ZERO).await, Some(Change::Lost(old)));
        let gained = second.next_change_async(PATIENCE).await;
        assert!(matches!(gained, Some(Change::Gained(new)) if new > old));
        drop(second);
        while !watch.next_list_async().await.unwrap().is_empty() {}
    });
}

#[test]
fn more_keys_than_the_table_holds_commit_at_once_and_outlast_a_restart() {
    let mut cluster = ONE.start();
    let caller = cluster.client().caller().unwrap();
    let outcomes = submit_with_keys(&caller, 0..MAX_KEYS + 1000);
    assert!(outcomes.iter().all(|it| matches!(it, KeyedOutcome::Committed { .. })));
    cluster.operate("snapshot init").exits(0);
    cluster.kill_all();
    cluster.start_all();
    assert_eq!(submit_with_keys(&caller, 0..100), outcomes[..100]);
}
