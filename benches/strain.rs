//! Hard applications, large states and far replicas, on real nodes with the default timeout.
//!
//! `cargo bench --bench strain [-- WORD...]` runs the cases whose names have one of the words.

#[path = "../checks/processes/strain/awkward.rs"]
mod awkward;
#[allow(dead_code, unused_imports)]
#[path = "../checks/processes/harness/mod.rs"]
mod harness;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use awkward::{APP, counter, give_program, peak_megabytes, upsets};
use diarchy::client::Reading;
use harness::{Cluster, Layout, ONE, eventually};

const THREE: Layout = Layout(&[("a1", "a"), ("b1", "b"), ("c1", "c")], &[]);

type Case = (&'static str, fn() -> String);

fn main() {
    let cases: [Case; 7] = [
        ("accounts", eight_writers),
        ("slow", slow_messages),
        ("snapshot", || snapshots("snapshot-ms 3000\n")),
        ("200MB", || snapshots("grow 200\n")),
        ("2GB", || snapshots("grow 2000\n")),
        ("fetch", far_replica),
        ("tail", one_large_message),
    ];
    let words: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    for (name, case) in cases {
        if words.is_empty() || words.iter().any(|word| name.contains(word)) {
            println!("{name}: {}", case());
        }
    }
}

fn start(layout: Layout) -> Cluster {
    awkward::started(layout.create_with(&APP))
}

/// Says how long `work` took, and what it did to the cluster.
fn watching(cluster: &Cluster, work: impl FnOnce()) -> String {
    let (before, began) = (upsets(cluster), Instant::now());
    work();
    let (took, after) = (began.elapsed(), upsets(cluster));
    let (elections, drops, peak) =
        (after.0 - before.0, after.1 - before.1, peak_megabytes(cluster));
    format!("{took:.1?}, {elections} elections, {drops} drops, a peak of {peak} MB")
}

/// The longest that a message waited for its reply while `work` ran, with `in_flight` sent at once.
fn longest_wait(cluster: &Cluster, in_flight: usize, work: impl FnOnce()) -> Duration {
    let (session, is_done) = (cluster.client().session().unwrap(), AtomicBool::new(false));
    let write = || {
        let mut longest = Duration::ZERO;
        while !is_done.load(Relaxed) {
            let began = Instant::now();
            let tickets: Vec<_> =
                (0..in_flight).map(|_| session.submit(&[b'x'; 1000]).unwrap()).collect();
            tickets.into_iter().for_each(|mut ticket| drop(ticket.wait().unwrap()));
            longest = longest.max(began.elapsed());
            thread::sleep(Duration::from_millis(2));
        }
        longest
    };
    thread::scope(|scope| {
        let writer = scope.spawn(write);
        work();
        is_done.store(true, Relaxed);
        writer.join().unwrap()
    })
}

fn eight_writers() -> String {
    let mut cluster = THREE.create_with(&["--app", "accounts"]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/checks/examples/accounts.py");
    for name in cluster.names() {
        cluster.node_arguments.insert(name, ["--", "python3", script].map(String::from).into());
    }
    let cluster = cluster.started();
    let submit = || drop(cluster.run_with("submit", "alice 1\n".repeat(8000)).exits(0));
    watching(&cluster, || thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(submit)))))
}

fn slow_messages() -> String {
    let cluster = start(THREE);
    watching(&cluster, || drop(cluster.run_with("submit", "sleep 5\n".repeat(2000)).exits(0)))
}

fn snapshots(order: &str) -> String {
    let (cluster, mut longest) = (start(THREE), Duration::ZERO);
    cluster.run_with("submit", order).exits(0);
    let mut snapshot = harness::diarchy(["snapshot", "--timeout=10m"]);
    snapshot.arg(cluster.path("init"));
    let work = || assert!(snapshot.output().unwrap().status.success());
    let outcome = watching(&cluster, || longest = longest_wait(&cluster, 1, work));
    format!("{outcome}, a longest wait of {longest:.1?}")
}

fn far_replica() -> String {
    let fetch = |delay: u64, in_flight: usize| {
        let mut cluster = awkward::started(THREE.create_relayed(&APP));
        cluster.run_with("submit", "grow 200\n").exits(0);
        cluster.operate("snapshot init --timeout 60s").exits(0);
        cluster.kill("c1");
        cluster.operate_until_done("member replace init c1");
        let (listening, known) =
            (cluster.address("c1"), cluster.relay().front(cluster.address("c1")));
        cluster.deploy("c1", listening);
        cluster.edit_file("c1", &known.to_string(), &listening.to_string());
        give_program(&mut cluster, "c1");
        cluster.relay().delay(cluster.address("c1"), Duration::from_millis(delay));
        let began = Instant::now();
        cluster.start("c1");
        let is_voter = || cluster.logs().contains("c1 caught up and votes").then_some(());
        longest_wait(&cluster, in_flight, || eventually("it votes", is_voter));
        began.elapsed()
    };
    let [near, far, loaded] = [(0, 1), (20, 1), (20, 256)].map(|(delay, load)| fetch(delay, load));
    format!("{near:.1?} close by, {far:.1?} from 20 ms away, {loaded:.1?} from there under load")
}

fn one_large_message() -> String {
    let read = |messages: usize| {
        let cluster = start(ONE);
        cluster
            .run_with("submit", format!("emit {} 1000\n", 100_000 / messages).repeat(messages))
            .exits(0);
        let (before, began) = (counter(&cluster, "a1", "io", "rchar:"), Instant::now());
        let outputs = cluster.client().tail(Reading::default()).unwrap().map(Result::unwrap);
        assert_eq!(outputs.count(), 100_000 + messages);
        let read = (counter(&cluster, "a1", "io", "rchar:") - before) / 1_000_000;
        format!("{:.1?} and {read} MB read", began.elapsed())
    };
    format!("{} from one message, {} from a hundred", read(1), read(100))
}
