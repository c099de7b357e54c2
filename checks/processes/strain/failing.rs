use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use bytes::Bytes;
use diarchy::server::Server;
use diarchy::service::{Application, Failure, Image, Outputs};

use super::awkward::upsets;
use super::{CALM, assert_grants_a_lease, counts, set, start};
use crate::harness::{Cluster, Layout, ONE, Process, eventually};

/// Sends a message that fails between two that do not, and gives its index.
fn poisoned(cluster: &Cluster, first: &str) -> (Process, u64) {
    let mut submit = cluster.spawn("submit --timeout 60s");
    submit.write(format!("{first}\npoison\nlast\n")).await_lines(1);
    let status = cluster.await_status("the failure is the reason", |status| {
        status["reason"].as_str().is_some_and(|it| it.contains("failed at entry"))
    });
    let (_, rest) = status["reason"].as_str().unwrap().split_once("failed at entry ").unwrap();
    (submit, rest.split_once(':').unwrap().0.parse().unwrap())
}

#[test]
fn a_message_that_always_fails_stops_only_the_application_and_can_be_skipped() {
    let mut cluster = start(CALM);
    let before = upsets(&cluster);
    let (mut submit, index) = poisoned(&cluster, "sleep 700");
    let status = cluster.run("status").exits(1).says("said: cannot stomach  [31mthis");
    status.says("diarchy skip").says(&format!(" {index}`"));
    assert_grants_a_lease(&cluster, "grid");
    cluster.operate_until_done("access grant init ann --may submit --into ann");
    let limited = cluster.operate("status ann").says(&format!("failed at entry {index}"));
    assert!(!limited.text().contains("stomach"), "it may quote another client's message");
    cluster.assert_outputs("1\n");
    assert_eq!(upsets(&cluster), before);

    cluster.operate(&format!("skip init {}", index - 1)).exits(1).says("has applied that entry");
    cluster.operate(&format!("skip init {}", index + 1)).exits(1).says("has failed at entry");
    cluster.kill("a3");
    cluster.operate(&format!("skip init {index}")).exits(1).says("a3 may have applied");
    cluster.start("a3");
    cluster.operate_until_done(&format!("skip init {index}")).says("cannot stomach");
    cluster.operate(&format!("skip init {index}")).exits(0);
    submit.finish().exits(0).says("an operator skipped it").says("\t2");
    cluster.run("history").exits(0).says(&format!("skip: entry {index}")).says("cannot stomach");
    cluster.assert_outputs(counts(1..=2));

    eventually("each has a snapshot", || {
        cluster.names().iter().all(|name| !cluster.files(name, ".snap").is_empty()).then_some(())
    });

    // A program that could now take the message is never given it.
    cluster.kill_all();
    set(&cluster, &cluster.names(), "mended", true);
    cluster.start_all();
    cluster.run_with("submit", "next\n").exits(0);
    cluster.assert_outputs(counts(1..=3));
}

#[test]
fn a_message_whose_answer_died_with_the_program_is_not_blamed() {
    let cluster = start(ONE);
    let mut submit = cluster.spawn("submit --timeout 60s");
    submit.write("unflushed\nunflushed\ndie\n").await_lines(2);
    let logs = eventually("an entry is named", || {
        Some(cluster.logs()).filter(|logs| logs.contains("failed at entry "))
    });
    let mut named = logs.split("failed at entry ").skip(1).map(|it| it.split_once(':').unwrap().0);
    let first = named.next().unwrap();
    assert!(named.all(|index| index == first), "{logs}");
    cluster.operate_until_done(&format!("skip init {first}"));
    submit.finish().exits(0).says("an operator skipped it");
    cluster.assert_outputs(counts(1..=2));
}

#[test]
fn an_entry_that_one_node_has_applied_is_not_skipped_and_its_sequencer_answers() {
    let cluster = start(Layout(&[("a1", "a"), ("a2", "a"), ("b1", "b")], &["--min-sites", "2"]));
    assert_eq!(cluster.holder("processor"), "b1");
    set(&cluster, &["a1", "a2"], "mended", true);
    let answered = cluster.run_with("submit --timeout 60s", "first\npoison\n").exits(0);
    assert_eq!(cluster.run("tail --timeout 60s").exits(0).bodies(), counts(1..=2).as_bytes());
    let index = &answered.labels()[1];
    cluster
        .run("status")
        .exits(0)
        .says(&format!("b1 has an application that failed at entry {index}"));
    cluster.operate(&format!("skip init {index}")).exits(1).says("has applied that entry");
    set(&cluster, &["b1"], "mended", true);
    cluster.await_status("it is well", |status| status["warnings"] == serde_json::json!([]));
    cluster.assert_outputs(counts(1..=2));
}

#[test]
fn a_program_that_is_mended_must_still_give_what_it_gave() {
    let cluster = start(ONE);
    let (_submit, index) = poisoned(&cluster, "first");
    set(&cluster, &["a1"], "changed", true);
    let status = cluster.await_status("it is stopped", |it| it["diverged"][0]["outvoted"] == true);
    assert_eq!(status["diverged"][0]["first"], index - 1);
}

/// It panics once, after it has changed its state.
struct Fragile(u8, Arc<AtomicBool>);

impl Application for Fragile {
    fn apply(&mut self, _: &[u8], _: &mut Outputs) -> Result<Bytes, Failure> {
        self.0 += 1;
        assert!(self.0 < 3 || self.1.swap(true, SeqCst), "the third is hard");
        Ok(vec![self.0].into())
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(vec![self.0].into())
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        self.0 = image[0];
        Ok(())
    }
}

#[test]
fn an_application_in_rust_that_panics_is_restored_and_goes_on() {
    let (cluster, has_panicked) = (ONE.create(), Arc::new(AtomicBool::new(false)));
    let server = Server::open(cluster.host("a1"), "a1", Fragile(0, has_panicked.clone())).unwrap();
    let stopper = server.stopper();
    let node = thread::spawn(move || server.run());
    let session = cluster.client().session().unwrap();
    for count in 1..=4 {
        assert_eq!(session.submit(b"next").unwrap().wait().unwrap().bytes, [count][..]);
    }
    stopper.stop();
    node.join().unwrap().unwrap();
    assert!(has_panicked.load(SeqCst));
}
