//! The time, timers, topics and senders that an application sees.

use std::time::Duration;

use bytes::Bytes;
use diarchy::protocol::{Index, Term, Time};
use diarchy::service::{
    Application, Digest, Failure, Image, Internal, MAX_TIMERS, Outputs, Position, Selection,
    SessionId, Topics,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::replica::{ALICE, Replica};

/// Does what each word of a message says.
struct Obedient;

impl Application for Obedient {
    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        for word in str::from_utf8(message)?.split(' ') {
            match word.split(':').collect::<Vec<_>>()[..] {
                ["time"] => outputs.push(outputs.time().0.to_string()),
                ["sender"] => outputs.push(format!("{:?}", outputs.sender())),
                ["topic", topic] => outputs.set_topic(topic),
                ["timer", id, time] => outputs.set_timer(id, Time(time.parse()?)),
                ["cancel", id] => outputs.cancel_timer(id),
                _ => outputs.push(word),
            }
        }
        Ok("ok".into())
    }

    fn fire(&mut self, id: &str, outputs: &mut Outputs) -> Result<(), Failure> {
        self.apply(id.as_bytes(), outputs).map(drop)
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(Vec::new().into())
    }

    fn restore(&mut self, _: &[u8]) -> Result<(), Failure> {
        Ok(())
    }
}

struct Run(Replica, SessionId, u64);

impl Run {
    fn new() -> Self {
        let mut replica = Replica { clock: Duration::ZERO, ..Replica::running(Obedient) };
        let session = replica.session(ALICE);
        Self(replica, session, 0)
    }

    fn at(&mut self, micros: u64) -> &mut Self {
        self.0.clock = Duration::from_micros(micros);
        self
    }

    fn send(&mut self, message: &str) -> String {
        self.2 += 1;
        let (_, reply) = self.0.submit((ALICE, self.1), (self.2, 0), message).unwrap();
        String::from_utf8(reply.into()).unwrap()
    }

    fn fire(&mut self, entries: usize) -> Vec<Bytes> {
        (0..entries).for_each(|_| drop(self.0.apply_bytes(Internal::Fire.encode(&[])).unwrap()));
        self.0.outputs()
    }

    fn restart(&mut self) {
        let image = self.0.service.snapshot().unwrap();
        self.0.service = Replica::running(Obedient).service;
        self.0.service.restore(&image).unwrap();
    }
}

fn checksum(message: &str) -> Digest {
    let mut run = Run::new();
    run.send(message);
    run.0.service.processing().checksum
}

#[test]
fn the_time_never_goes_back_across_terms_and_snapshots() {
    let mut run = Run::new();
    run.at(500).send("time");
    run.at(600).send("unasked");
    run.0.term = Term(2);
    run.at(100).send("time");
    run.restart();
    run.at(200).send("time");
    run.at(700).send("time");
    assert_eq!(run.0.outputs(), ["500", "unasked", "600", "600", "700"]);
}

#[test]
fn an_application_that_uses_none_of_it_keeps_the_released_image() {
    let mut run = Run::new();
    run.at(500).send("sender");
    run.at(100).send("plain");
    assert_eq!(run.0.service.snapshot().unwrap()[0], 1);
}

#[test]
fn timers_fire_by_time_and_then_by_id_and_spare_entries_do_nothing() {
    let mut run = Run::new();
    run.send("timer:c:10 timer:b:20 timer:a:20 timer:gone:5 timer:moved:5 timer:sender:30");
    run.send("cancel:gone cancel:unknown timer:moved:21");
    assert_eq!(run.at(9).fire(3), [""; 0]);
    run.restart();
    assert_eq!(run.at(20).fire(1), ["c"]);
    let summary = run.0.service.summary();
    assert_eq!((summary.pending_timers, summary.timers.due), (4, 2));
    assert_eq!(run.fire(5), ["a", "b"]);
    run.restart();
    assert_eq!(run.at(99).fire(5), ["moved", "None"]);
}

#[test]
fn a_skipped_timer_is_gone() {
    let mut run = Run::new();
    run.send("timer:a:0 timer:b:0");
    run.0.service.pass_over(run.0.index + 1);
    assert_eq!(run.fire(3), ["b"]);
}

#[test]
fn a_topic_or_an_id_that_is_too_long_gets_a_reply() {
    let (mut run, text) = (Run::new(), |length| "x".repeat(length));
    assert_eq!(run.send(&format!("topic:{} timer:{}:9 fits", text(255), text(128))), "ok");
    assert!(run.send(&format!("lost topic:{} lost", text(256))).contains("255 bytes"));
    assert!(run.send(&format!("kept timer:{}:9", text(129))).contains("128 bytes"));
    assert_eq!(run.0.outputs(), ["fits", "kept"]);
    assert_eq!(run.0.service.timers().count(), 1);
}

#[test]
fn one_timer_too_many_is_refused_and_the_rest_can_still_change() {
    let mut run = Run::new();
    let mut next = 0..MAX_TIMERS;
    while !next.is_empty() {
        let words: Vec<_> =
            next.by_ref().take(50_000).map(|id| format!("timer:{id:07}:9")).collect();
        assert_eq!(run.send(&words.join(" ")), "ok");
    }
    assert!(run.send("timer:more:1").contains("4,000,000"));
    assert_eq!(run.send("timer:0000007:1 cancel:0000008 timer:room:2"), "ok");
    assert_eq!(run.at(5).fire(3), ["0000007", "room"]);
}

#[test]
fn topics_and_timers_count_in_the_checksum() {
    let messages =
        ["x", "topic:a x", "topic:b x", "x timer:a:1", "x timer:a:2", "x timer:b:1", "x cancel:a"];
    let checksums: std::collections::HashSet<_> = messages.map(checksum).into();
    assert_eq!(checksums.len(), messages.len());
}

#[test]
fn a_stage_passes_the_sender_on_but_no_filtered_reader_learns_it() {
    let senders = [Some("alice"), None, Some("default")];
    let take = |senders: [Option<&str>; 3], message: &[u8]| {
        let (mut stage, mut after) = (Replica::running(Obedient), Position::START);
        stage.apply_bytes(Internal::Begin { upstream: Time(1), after }.encode(&[])).unwrap();
        for sender in senders {
            let at = Position::end_of(after.index + 1);
            for _repeat in 0..2 {
                stage.apply_bytes(Internal::take(after, at, sender, message)).unwrap();
            }
            after = at;
        }
        (stage.outputs.take(stage.index), stage.service.processing().checksum)
    };
    let (page, _) = take(senders, b"topic:t sender");
    assert!(page.walk().map(|it| it.sender()).eq(senders));
    assert!(page.outputs().map(|it| it.bytes).eq(senders.map(|it| format!("{it:?}"))));
    let selection = Selection { topics: Topics::new([""]).ok(), has_labels: true };
    assert!(page.select(&selection).walk().all(|it| it.sender().is_none() && it.topic() == "t"));
    assert_eq!(take(senders, b"x").1, take([Some("default"); 3], b"x").1);
}

fn some_topics() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec("[abé]{0,3}", 0..6)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_reader_gets_what_it_asks_for_and_may_see(
        topics in some_topics(), asked in some_topics(), allowed in some_topics(), limit in 1..40_usize,
    ) {
        let (mut labelled, mut bare) = (Outputs::default(), Outputs::default());
        for (index, topic) in Index(1).onward().zip(&topics) {
            labelled.begin_with(index, Time::ZERO, Some("alice"));
            labelled.set_topic(topic);
            labelled.push(topic);
            bare.begin(index);
            bare.push(topic);
        }
        let page = labelled.take(Index(9));
        prop_assert_eq!(page.clone().select(&Selection::of_stream(1, None)), bare.take(Index(9)));

        let selection = Selection::of_stream(Selection::LABELLED, Topics::new(&asked).ok())
            .limited_to(&Topics::new(&allowed).unwrap());
        let front = page.clone().up_to(limit);
        let parts = [page.after(front.reached), front].map(|it| it.select(&selection));
        let read: Vec<_> = parts.iter().rev().flat_map(|it| it.outputs()).collect();
        let has = |prefixes: &[String], topic: &str| prefixes.iter().any(|it| topic.starts_with(it));
        let due = page.outputs().filter(|it| has(&asked, &it.topic) && has(&allowed, &it.topic));
        prop_assert_eq!(read, due.collect::<Vec<_>>());
    }
}
