//! Settings, the position consumed upstream, and what is kept for stages downstream.

use diarchy::apps::Risk;
use diarchy::protocol::{Entry, Index, Kind};
use diarchy::service::{Consumers, Digest, Internal, MAX_STAGES, Outputs, Position, Service};

const ORDER: &str = "1,4,7,100,500,1";

fn at(index: Index) -> Position {
    Position { index, ordinal: 0 }
}

struct Stage(Service);

impl Stage {
    fn new() -> Self {
        let mut stage = Self(Service::new(Box::new(Risk::default())));
        stage.apply(Internal::Begin { upstream: 5, after: at(1) }, "");
        stage
    }

    /// Whether anything came out.
    fn apply(&mut self, command: Internal, payload: &str) -> bool {
        let entry =
            Entry { term: 1, time: 0, kind: Kind::Command(command.encode(payload.as_bytes())) };
        let mut outputs = Outputs::default();
        assert_eq!(self.0.apply(9, &entry, &mut outputs).unwrap(), None);
        outputs.size() > 0
    }

    fn take(&mut self, after: Index, next: Index) -> bool {
        self.apply(Internal::Take { after: at(after), at: at(next) }, ORDER)
    }

    fn restore_from(&mut self, other: &mut Self) {
        self.0.restore(&other.0.snapshot().unwrap().encode().unwrap()).unwrap();
    }
}

#[test]
fn only_the_next_output_is_taken() {
    let (mut stage, mut copy) = (Stage::new(), Stage::new());
    assert!(!stage.take(3, 4), "a gap");
    assert!(stage.take(1, 3));
    copy.restore_from(&mut stage);
    copy.apply(Internal::Begin { upstream: 6, after: at(1) }, "");
    assert!(!copy.take(1, 3), "a repeat");
    assert!(copy.take(3, 4));
    assert_eq!(copy.0.processing().intake.upstream(), Some(5));
}

#[test]
fn settings_change_at_their_entry_and_travel_with_a_snapshot() {
    let (mut stage, mut copy, strict) = (Stage::new(), Stage::new(), r#"{"max_shares":1}"#);
    assert!(stage.take(1, 2) && copy.take(1, 2));
    stage.apply(Internal::Configure { replaces: None }, strict);
    assert!(stage.take(2, 3), "a late first setting replaces nothing");
    stage.apply(Internal::Configure { replaces: Some(Digest::of("{}")) }, strict);
    assert!(!stage.take(3, 4));
    assert_ne!(stage.0.processing().checksum, copy.0.processing().checksum);

    copy.restore_from(&mut stage);
    assert!(!copy.take(4, 5) && !stage.take(4, 5));
    assert_eq!(copy.0.processing(), stage.0.processing());
}

#[test]
fn the_slowest_stage_decides_what_is_kept() {
    const SIZE: u64 = 64 << 10;
    let mut consumers = Consumers::default();
    let note = |stage, index| Internal::Consumed { stage, through: at(index) };
    assert_eq!((consumers.keep_after(), consumers.backlog()), (Index::MAX, 0));
    consumers.apply(note("slow", 0));
    (1..=10).for_each(|index| consumers.on_outputs(at(index), SIZE));
    for (command, keep_after, behind) in [
        (note("fast", 8), 0, 10),
        (note("slow", 4), 3, 6),
        (note("slow", 2), 3, 6),
        (Internal::Detach("slow"), 7, 2),
        (note("fast", 10), 9, 0),
        (Internal::Detach("fast"), Index::MAX, 0),
    ] {
        consumers.apply(command);
        assert_eq!((consumers.keep_after(), consumers.backlog()), (keep_after, behind * SIZE));
    }
}

#[test]
fn the_stages_are_bounded() {
    let mut consumers = Consumers::default();
    for number in 0..2 * MAX_STAGES {
        consumers.apply(Internal::Consumed { stage: &number.to_string(), through: at(1) });
    }
    assert_eq!(consumers.stages().len(), MAX_STAGES);
}

#[test]
fn the_commands_are_pinned() {
    for (command, pinned) in [
        (Internal::Configure { replaces: None }, &[0, 0][..]),
        (Internal::Begin { upstream: 5, after: at(1) }, &[1, 5, 1, 0]),
        (Internal::Take { after: at(1), at: at(3) }, &[2, 1, 0, 3, 0]),
        (Internal::Followed("b"), b"\x03\x01b"),
        (Internal::Consumed { stage: "m", through: at(3) }, b"\x04\x01m\x03\0"),
        (Internal::Detach("m"), b"\x05\x01m"),
    ] {
        assert_eq!(command.encode(b"hi"), [&[0; 8][..], &[5], pinned, b"hi"].concat());
    }
}
