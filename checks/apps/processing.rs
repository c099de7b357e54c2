//! Settings, the position consumed upstream, and what is kept for stages downstream.

use diarchy::apps::Risk;
use diarchy::protocol::{Entry, Index, Kind, Term, Time};
use diarchy::service::{Consumers, Digest, Internal, MAX_STAGES, Outputs, Position, Service};

const ORDER: &str = "1,4,7,100,500,1";

fn at(index: Index) -> Position {
    Position { index, ordinal: 0 }
}

struct Stage(Service);

impl Stage {
    fn new() -> Self {
        let mut stage = Self(Service::new(Box::new(Risk::default())));
        stage.apply(Internal::Begin { upstream: Time(5), after: at(Index(1)) }, "");
        stage
    }

    /// Whether anything came out.
    fn apply(&mut self, command: Internal, payload: &str) -> bool {
        let entry = Entry {
            term: Term(1),
            time: Time::ZERO,
            kind: Kind::Command(command.encode(payload.as_bytes())),
        };
        let mut outputs = Outputs::default();
        assert_eq!(self.0.apply(Index(9), &entry, &mut outputs).unwrap(), None);
        outputs.size() > 0
    }

    fn take(&mut self, after: Index, next: Index) -> bool {
        self.apply(Internal::Take { after: at(after), at: at(next) }, ORDER)
    }

    fn restore_from(&mut self, other: &mut Self) {
        self.0.restore(&other.0.snapshot().unwrap()).unwrap();
    }
}

#[test]
fn only_the_next_output_is_taken() {
    let (mut stage, mut copy) = (Stage::new(), Stage::new());
    assert!(!stage.take(Index(3), Index(4)), "a gap");
    assert!(stage.take(Index(1), Index(3)));
    copy.restore_from(&mut stage);
    copy.apply(Internal::Begin { upstream: Time(6), after: at(Index(1)) }, "");
    assert!(!copy.take(Index(1), Index(3)), "a repeat");
    assert!(copy.take(Index(3), Index(4)));
    assert_eq!(copy.0.coordination().intake().upstream(), Some(Time(5)));
}

#[test]
fn settings_change_at_their_entry_and_travel_with_a_snapshot() {
    let (mut stage, mut copy, strict) = (Stage::new(), Stage::new(), r#"{"max_shares":1}"#);
    assert!(stage.take(Index(1), Index(2)) && copy.take(Index(1), Index(2)));
    stage.apply(Internal::Configure { replaces: None }, strict);
    assert!(stage.take(Index(2), Index(3)), "a late first setting replaces nothing");
    stage.apply(Internal::Configure { replaces: Some(Digest::of("{}")) }, strict);
    assert!(!stage.take(Index(3), Index(4)));
    assert_ne!(stage.0.processing().checksum, copy.0.processing().checksum);

    copy.restore_from(&mut stage);
    assert!(!copy.take(Index(4), Index(5)) && !stage.take(Index(4), Index(5)));
    assert_eq!(copy.0.processing(), stage.0.processing());
}

#[test]
fn the_slowest_stage_decides_what_is_kept() {
    const SIZE: u64 = 64 << 10;
    let mut consumers = Consumers::default();
    let note = |stage, index| Internal::Consumed { stage, through: at(index) };
    assert_eq!((consumers.keep_after(), consumers.backlog()), (Index::MAX, 0));
    consumers.apply(note("slow", Index::ZERO));
    (1..=10).for_each(|index| consumers.on_outputs(at(Index(index)), SIZE));
    for (command, keep_after, behind) in [
        (note("fast", Index(8)), Index(0), 10),
        (note("slow", Index(4)), Index(3), 6),
        (note("slow", Index(2)), Index(3), 6),
        (Internal::Detach("slow"), Index(7), 2),
        (note("fast", Index(10)), Index(9), 0),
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
        consumers.apply(Internal::Consumed { stage: &number.to_string(), through: at(Index(1)) });
    }
    assert_eq!(consumers.stages().len(), MAX_STAGES);
}

#[test]
fn the_commands_are_pinned() {
    for (command, pinned) in [
        (Internal::Configure { replaces: None }, &[0, 0][..]),
        (Internal::Begin { upstream: Time(5), after: at(Index(1)) }, &[1, 5, 1, 0]),
        (Internal::Take { after: at(Index(1)), at: at(Index(3)) }, &[2, 1, 0, 3, 0]),
        (Internal::Followed("b"), b"\x03\x01b"),
        (Internal::Consumed { stage: "m", through: at(Index(3)) }, b"\x04\x01m\x03\0"),
        (Internal::Detach("m"), b"\x05\x01m"),
    ] {
        assert_eq!(command.encode(b"hi"), [&[0; 8][..], &[5], pinned, b"hi"].concat());
    }
}
