//! Hard applications, large states and far replicas, on real nodes with the default timeout.
//!
//! `cargo bench --bench strain [-- CASE…]`. A run of all the cases rewrites the table in the docs.

#[path = "../checks/processes/strain/awkward.rs"]
mod awkward;
#[allow(dead_code, unused_imports)]
#[path = "../checks/processes/harness/mod.rs"]
mod harness;
#[path = "support/interfaces.rs"]
mod support;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use awkward::{APP, counter, give_program, peak_megabytes, upsets};
use diarchy::client::Reading;
use harness::{Cluster, Layout, ONE, eventually};
use support::report::Table;
use support::run::{self, full_or_quick};

const THREE: Layout = Layout(&[("a1", "a"), ("b1", "b"), ("c1", "c")], &[]);

/// What it does, and a function that does it and says what came of it.
type Case = (&'static str, fn() -> String);

const CASES: [(&str, Case); 8] = [
    ("accounts", ("eight `submit`s of 8,000 messages each to `accounts.py`", eight_writers)),
    ("slow", ("2,000 messages that take 5 ms each", slow_messages)),
    ("snapshot", ("a snapshot that takes 3 s", || snapshots("snapshot-ms", 3000))),
    ("200MB", ("a snapshot of 200 MB", || snapshots("grow", 200))),
    ("2GB", ("a snapshot of 2 GB", || snapshots("grow", 2000))),
    ("fetch", ("a new node fetches 200 MB, until it votes", far_replica)),
    ("backup", ("`backup` and `restore`", backups)),
    ("tail", ("`tail` of 100,000 outputs of 1,000 B", one_large_message)),
];

fn main() -> anyhow::Result<()> {
    if !run::is_wanted() {
        return Ok(());
    }
    let (mut table, chosen) = (Table::new(&["case", "work", "outcome"]), run::chosen(&CASES)?);
    for (name, (work, case)) in &chosen {
        table.row(&format!("`{name}`"), [work.to_string(), case()]);
    }
    table.publish_if(chosen.len() == CASES.len(), "strain")
}

/// A size, which a quick run makes smaller.
fn size(full: usize) -> usize {
    full / full_or_quick(1, 100)
}

fn order(cluster: &Cluster, word: &str, amount: usize) {
    cluster.run_with("submit", format!("{word} {}\n", size(amount))).exits(0);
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
    let submit = || drop(cluster.run_with("submit", "alice 1\n".repeat(size(8000))).exits(0));
    watching(&cluster, || thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(submit)))))
}

fn slow_messages() -> String {
    let cluster = start(THREE);
    watching(&cluster, || drop(cluster.run_with("submit", "sleep 5\n".repeat(size(2000))).exits(0)))
}

fn snapshots(word: &str, amount: usize) -> String {
    let (cluster, mut longest) = (start(THREE), Duration::ZERO);
    order(&cluster, word, amount);
    let mut snapshot = harness::diarchy(["snapshot", "--timeout=10m"]);
    snapshot.arg(cluster.path("init"));
    let work = || assert!(snapshot.output().unwrap().status.success());
    let outcome = watching(&cluster, || longest = longest_wait(&cluster, 1, work));
    format!("{outcome}, a longest wait of {longest:.1?}")
}

fn far_replica() -> String {
    let fetch = |delay: u64, in_flight: usize| {
        let mut cluster = awkward::started(THREE.create_relayed(&APP));
        order(&cluster, "grow", 200);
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

fn backups() -> String {
    let both = |megabytes: usize| {
        let mut cluster = start(THREE);
        order(&cluster, "grow", megabytes);
        let time = |cluster: &Cluster, words: &str| {
            let began = Instant::now();
            cluster.operate(words).exits(0);
            began.elapsed()
        };
        let backup = time(&cluster, "backup init file");
        cluster.kill_all();
        let restore = time(&cluster, "restore init file --into new");
        format!("{backup:.1?} and {restore:.1?} for {megabytes} MB")
    };
    [1, 200].map(both).join(", ")
}

fn one_large_message() -> String {
    let read = |messages: usize| {
        let cluster = start(ONE);
        cluster
            .run_with(
                "submit",
                format!("emit {} 1000\n", size(100_000) / messages).repeat(messages),
            )
            .exits(0);
        let (before, began) = (counter(&cluster, "a1", "io", "rchar:"), Instant::now());
        let outputs = cluster.client().tail(Reading::default()).unwrap().map(Result::unwrap);
        assert_eq!(outputs.count(), size(100_000) + messages);
        let read = (counter(&cluster, "a1", "io", "rchar:") - before) / 1_000_000;
        format!("{:.1?} and {read} MB read", began.elapsed())
    };
    format!("{} from one message, {} from a hundred", read(1), read(100))
}
