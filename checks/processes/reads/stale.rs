//! A node that has lost its role unawares answers no read.

use std::time::Duration;
use std::{fs, thread};

use diarchy::client::{Client, Error};
use diarchy::service::kv::Conditions;

use crate::harness::{Layout, eventually, private_address};

/// The node is frozen, so that it takes the reads before any timer tells it that it is alone.
fn is_silent_once_deposed(layout: Layout) {
    let cluster = layout.start_relayed();
    let (deposed, client) = (cluster.holder("processor"), cluster.client());
    let keys = client.keys().unwrap();
    keys.put("k", b"old", Conditions::default()).unwrap();

    let (folder, others) = (cluster.path("beside"), cluster.names().into_iter());
    let others: Vec<_> = others.filter(|name| *name != deposed).collect();
    let mut file = fs::read_to_string(cluster.client_folder().join("cluster.toml")).unwrap();
    for name in &others {
        let address = cluster.relay().front(cluster.address(name));
        file = file.replace(&address.to_string(), &private_address().to_string());
    }
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("cluster.toml"), file).unwrap();
    fs::copy(cluster.client_folder().join("client.key"), folder.join("client.key")).unwrap();
    let beside = Client::connect(folder).unwrap().with_timeout(Duration::from_secs(2));
    let seen = eventually("it is read", || beside.keys().unwrap().get("k").ok());
    assert_eq!(seen.unwrap().value, "old");

    cluster.freeze(&deposed);
    others
        .iter()
        .for_each(|it| cluster.relay().cut(cluster.address(it), cluster.address(&deposed)));
    keys.put("k", b"new", Conditions::default()).unwrap();
    client.session().unwrap().submit(b"1,1,1,10,5000,1").unwrap().wait().unwrap();
    thread::scope(|scope| {
        let get = scope.spawn(|| beside.keys().unwrap().get("k").map(|it| format!("{it:?}")));
        let list = scope.spawn(|| beside.keys().unwrap().list("").map(|it| format!("{it:?}")));
        let query = scope.spawn(|| beside.query(b"best").map(|it| format!("{it:?}")));
        // Only the test's strength rests on this wait: the requests should be there when it wakes.
        thread::sleep(Duration::from_millis(100));
        cluster.thaw(&deposed);
        for outcome in [get, list, query].map(|it| it.join().unwrap()) {
            assert!(matches!(outcome, Err(Error::TimedOut(_))), "{outcome:?}");
        }
    });
    assert_eq!(keys.get("k").unwrap().unwrap().value, "new");
    assert_eq!(client.query(b"best").unwrap().bytes, "bid,10,5000,ask,,");
}

#[test]
fn a_deposed_sequencer_answers_nothing() {
    is_silent_once_deposed(Layout(
        &[("a1", "a"), ("a2", "a"), ("a3", "a")],
        &["--app", "matching"],
    ));
}

#[test]
fn a_deposed_processor_answers_nothing() {
    is_silent_once_deposed(Layout(
        &[("a1", "a"), ("b1", "b"), ("c1", "c")],
        &["--app", "matching"],
    ));
}
