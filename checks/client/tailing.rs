//! Where outputs are read from, and when the reading ends.

use std::iter;
use std::ops::RangeInclusive;
use std::time::Duration;

use diarchy::client::{Conversation, Reading, TailState, TailStep};
use diarchy::protocol::{Index, NodeId, Term};
use diarchy::service::{Outputs, Position, Request, Response, TailEnd, View};

use crate::nodes::{NODES, T, announce, requests, routes, view};

const A: NodeId = NODES[0];
const B: NodeId = NODES[1];
const C: NodeId = NODES[2];
const NOW: Duration = Duration::ZERO;
const GONE: TailEnd = TailEnd::Gone { through: Index(50) };

/// `B` is the processor.
fn reader(reading: Reading) -> TailState {
    let mut tail = TailState::new(routes(), T, reading);
    announce(&mut tail, NOW, &view((Term(1), Index(1)), A, B));
    tail
}

/// The stream that is asked for, and the index after which it starts.
#[track_caller]
fn asked(tail: &mut TailState) -> ((NodeId, u64), Option<Index>) {
    match requests(tail, NOW).pop() {
        Some((node, Request::Tail { stream, after, .. })) => {
            ((node, stream), after.map(|it| it.index))
        }
        other => panic!("{other:?} is no request for a stream"),
    }
}

/// Each output is 100,000 bytes.
fn send(
    tail: &mut TailState,
    (node, stream): (NodeId, u64),
    indexes: RangeInclusive<Index>,
    at_end: bool,
) {
    let mut outputs = Outputs::default();
    for index in indexes.start().through(*indexes.end()) {
        outputs.begin(index);
        outputs.push([0; 100_000]);
    }
    tail.receive(
        NOW,
        node,
        Response::Outputs { stream, page: outputs.take(*indexes.end()), at_end },
    );
}

fn refuse(tail: &mut TailState, (node, stream): (NodeId, u64)) {
    tail.receive(NOW, node, Response::TailEnded { stream, why: GONE });
}

fn read(tail: &mut TailState) -> (Vec<Index>, TailStep) {
    let pages =
        iter::from_fn(|| if let TailStep::Page(page) = tail.step() { Some(page) } else { None });
    let outputs = pages.flat_map(|page| page.outputs().collect::<Vec<_>>());
    (outputs.map(|output| output.position.index).collect(), tail.step())
}

#[test]
fn it_moves_to_a_new_processor_with_no_gap_or_repeat() {
    let mut tail = reader(Reading::default());
    let (old, _) = asked(&mut tail);
    send(&mut tail, old, Index(1)..=Index(2), false);
    tail.receive(NOW, A, Response::View(view((Term(1), Index(5)), A, C)));
    let (new, after) = asked(&mut tail);
    assert_eq!((old.0, new.0, after), (B, C, Some(Index(2))));
    send(&mut tail, old, Index(3)..=Index(9), true);
    send(&mut tail, new, Index(2)..=Index(4), false);
    assert_eq!(read(&mut tail), (vec![Index(1), Index(2), Index(3), Index(4)], TailStep::Waiting));
}

#[test]
fn only_a_current_processors_end_is_the_end() {
    let mut tail = reader(Reading::default());
    tail.receive(
        NOW,
        B,
        Response::View(View { current: false, ..view((Term(1), Index(1)), A, B) }),
    );
    let (stream, _) = asked(&mut tail);
    send(&mut tail, stream, Index(1)..=Index(1), true);
    assert_eq!(
        (read(&mut tail), requests(&mut tail, NOW)),
        ((vec![Index(1)], TailStep::Waiting), vec![])
    );

    tail.receive(NOW, B, Response::View(view((Term(1), Index(1)), A, B)));
    let (stream, _) = asked(&mut tail);
    send(&mut tail, stream, Index(2)..=Index(2), true);
    send(&mut tail, stream, Index(3)..=Index(3), true);
    assert_eq!(read(&mut tail), (vec![Index(2)], TailStep::End));
}

#[test]
fn a_processors_end_is_the_end_only_once_a_majority_knows_of_no_other() {
    for (heard, source) in [
        (view((Term(1), Index(1)), A, B), B),
        (view((Term(1), Index(7)), A, B), B),
        (view((Term(2), Index(2)), A, C), C),
    ] {
        let mut tail = TailState::new(routes(), T, Reading::default());
        tail.receive(NOW, B, Response::View(view((Term(1), Index(1)), A, B)));
        let (stream, _) = asked(&mut tail);
        send(&mut tail, stream, Index(1)..=Index(1), true);
        assert_eq!(read(&mut tail), (vec![Index(1)], TailStep::Waiting));

        [A, C].into_iter().for_each(|node| tail.receive(NOW, node, Response::View(heard.clone())));
        let (stream, _) = asked(&mut tail);
        send(&mut tail, stream, Index(2)..=Index(2), true);
        assert_eq!((stream.0, read(&mut tail)), (source, (vec![Index(2)], TailStep::End)));
    }
}

#[test]
fn credit_comes_back_only_as_pages_are_read() {
    let mut tail = reader(Reading { follow: true, ..Reading::default() });
    let (stream, _) = asked(&mut tail);
    send(&mut tail, stream, Index(1)..=Index(20), true);
    assert_eq!(requests(&mut tail, NOW), []);
    assert_eq!(read(&mut tail).1, TailStep::Waiting);
    assert_eq!(requests(&mut tail, NOW), [(B, Request::Credit(20 * 100_005))]);
}

#[test]
fn a_position_that_the_processor_has_lost_is_read_from_another_node() {
    let mut tail =
        reader(Reading { after: Some(Position::end_of(Index(48))), ..Reading::default() });
    for _ in 0..2 {
        let (stream, _) = asked(&mut tail);
        refuse(&mut tail, stream);
    }
    let (last, _) = asked(&mut tail);
    send(&mut tail, last, Index(49)..=Index(51), true);
    assert_eq!(read(&mut tail), (vec![Index(49), Index(50), Index(51)], TailStep::Waiting));
    let ((node, _), after) = asked(&mut tail);
    assert_eq!((node, after), (B, Some(Index(51))));
}

#[test]
fn a_position_that_all_have_lost_is_an_error_once_the_silent_have_had_their_time() {
    let mut tail = reader(Reading::default());
    tail.link_reset(C);
    for _ in 0..2 {
        let (stream, _) = asked(&mut tail);
        refuse(&mut tail, stream);
    }
    assert_eq!((requests(&mut tail, NOW), tail.step()), (vec![], TailStep::Waiting));
    let deadline = tail.deadline().unwrap();
    assert_eq!((requests(&mut tail, deadline), tail.step()), (vec![], TailStep::Failed(GONE)));
}

#[test]
fn a_named_node_needs_no_sequencer_and_has_no_stand_in() {
    let mut tail = TailState::new(routes(), T, Reading { node: Some(C), ..Reading::default() });
    announce(&mut tail, NOW, &View::default());
    let (stream, _) = asked(&mut tail);
    refuse(&mut tail, stream);
    assert_eq!(
        (stream.0, requests(&mut tail, NOW), tail.step()),
        (C, vec![], TailStep::Failed(GONE))
    );
}
