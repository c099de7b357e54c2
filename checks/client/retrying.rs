//! When commands are sent, and when they are sent again.

use std::iter;
use std::time::Duration;

use diarchy::client::{Conversation, Ended, Event, Handle, NotTaken, SessionState, Stall};
use diarchy::protocol::{Index, NodeId, Term};
use diarchy::service::{
    Answer, Busy, ClientId, Command, Digest, MAX_IN_FLIGHT, MAX_MESSAGE, Operation, Request,
    Response, SessionId, SessionRefusal, View, Which,
};

use crate::nodes::{NODES, T, announce, contact, requests, routes, view};

const A: NodeId = NODES[0];
const B: NodeId = NODES[1];
const C: NodeId = NODES[2];
const SESSION: SessionId = SessionId(Index(10));
const EXPIRY: Duration = Duration::from_secs(800);

/// A client with one open session. `A` is the sequencer, and `B` the processor.
struct Story {
    state: SessionState,
    handle: Handle,
    now: Duration,
    attempt: u64,
}

impl Story {
    fn new() -> Self {
        let mut state = SessionState::new(ClientId([1; 8]), routes(), T);
        let handle = state.open(Which::New, EXPIRY).unwrap();
        let mut story = Self { state, handle, now: Duration::ZERO, attempt: 0 };
        assert_eq!(story.sent(A), [""; 0]);
        announce(&mut story.state, story.now, &view((Term(1), Index(1)), A, B));
        assert_eq!(story.sent(A), ["open"]);
        story.opened(SESSION);
        assert!(matches!(story.events()[..], [Event::Opened(..)]));
        story
    }

    /// With that many messages in flight.
    fn sending(count: usize, size: usize) -> Self {
        let mut story = Self::new();
        for _ in 0..count {
            story.state.submit(story.handle, &vec![0; size]).unwrap();
        }
        assert_eq!(story.sent(A).len(), count);
        story
    }

    /// The commands that are due, which must all be for `node`.
    fn sent(&mut self, node: NodeId) -> Vec<String> {
        let mut sent = Vec::new();
        for (to, request) in requests(&mut self.state, self.now) {
            let Request::Propose { attempt, commands } = request else { panic!("{request:?}") };
            assert_eq!(to, node);
            self.attempt = attempt;
            sent.extend(commands.iter().map(|it| match Command::decode(it).unwrap().operation {
                Operation::Submit { number, .. } => number.to_string(),
                Operation::Open { .. } => "open".into(),
                Operation::Close { session } => format!("close {}", session.0),
                Operation::Touch { .. } => "touch".into(),
                other => panic!("{other:?} was never asked for"),
            }));
        }
        sent
    }

    fn hear(&mut self, node: NodeId, response: Response) {
        self.state.receive(self.now, node, response);
    }

    fn opened(&mut self, session: SessionId) {
        let opened = Answer::Opened { tag: 1, session, committed: 0, digest: Digest::default() };
        self.hear(B, Response::Answers(vec![opened]));
    }

    fn commit(&mut self, node: NodeId, number: u64) {
        let answer = Answer::Committed {
            session: SESSION,
            number,
            index: Index(number),
            reply: "ok".into(),
        };
        self.hear(node, Response::Answers(vec![answer]));
    }

    fn refuse(&mut self, number: u64, why: SessionRefusal) {
        self.hear(B, Response::Answers(vec![Answer::Refused { session: SESSION, number, why }]));
    }

    /// Moves to the deadline, and says how far that was.
    fn wait(&mut self) -> Duration {
        let wait = self.state.deadline().unwrap() - self.now;
        self.now += wait;
        wait
    }

    fn events(&mut self) -> Vec<Event> {
        iter::from_fn(|| self.state.next_event()).collect()
    }
}

#[test]
fn a_new_holder_of_a_role_or_a_new_link_to_one_brings_one_resend() {
    let mut story = Story::sending(3, 1);
    story.commit(B, 1);
    for (next, sequencer) in
        [(view((Term(1), Index(5)), A, C), A), (view((Term(2), Index(6)), B, C), B)]
    {
        story.hear(C, Response::View(next.clone()));
        assert_eq!(story.sent(sequencer), ["2", "3"]);
        announce(&mut story.state, story.now, &next);
        assert_eq!(story.sent(sequencer), [""; 0]);
    }
    for (node, resent) in [(A, 0), (B, 2), (C, 2)] {
        story.state.link_reset(node);
        assert_eq!(story.sent(B), [""; 0]);
        story.hear(node, Response::View(view((Term(2), Index(7)), B, C)));
        assert_eq!(story.sent(B).len(), resent);
    }
}

#[test]
fn neither_a_stale_node_nor_a_lone_one_in_a_later_term_is_followed() {
    let mut story = Story::sending(1, 1);
    story.hear(B, Response::View(view((Term(2), Index(5)), B, A)));
    assert_eq!(story.sent(B), ["1"]);
    story.hear(A, Response::View(view((Term(1), Index(9)), A, C)));
    story.hear(C, Response::View(View { term: Term(7), ..View::default() }));
    story.state.submit(story.handle, b"").unwrap();
    assert_eq!(story.sent(B), ["2"]);
}

#[test]
fn members_are_learnt_from_the_view() {
    let (mut story, newcomer) = (Story::new(), NodeId::new(4));
    let mut members = [A, B, newcomer].map(contact).to_vec();
    members[0].2 = "as-the-nodes-reach-it:1".into();
    story.hear(A, Response::View(View { members, ..view((Term(1), Index(2)), A, B) }));
    assert_eq!(story.state.routes().members(), [A, B, newcomer].map(contact));
}

#[test]
fn a_run_of_gaps_brings_one_resend() {
    let mut story = Story::sending(100, 1);
    let resent = (2..=100).map(|number| {
        story.refuse(number, SessionRefusal::OutOfOrder);
        story.sent(A).len()
    });
    assert_eq!(resent.sum::<usize>(), 100);
    story.commit(B, 1);
    story.commit(B, 3);
    assert_eq!(story.sent(A).len(), 99, "a missing answer is a gap too");
}

#[test]
fn a_long_message_is_given_time_to_cross_a_thin_link() {
    assert_eq!(Story::sending(1, MAX_MESSAGE).wait().as_secs(), 9);
}

#[test]
fn silence_brings_ever_rarer_and_smaller_resends() {
    let mut story = Story::sending(100, 10_000);
    let resends = [(); 5].map(|()| (story.wait().as_secs(), story.sent(A).len()));
    assert_eq!(resends, [(1, 50), (2, 25), (4, 13), (8, 7), (8, 4)]);
    story.commit(B, 1);
    assert_eq!(story.wait(), 2 * T);
}

#[test]
fn a_processor_that_keeps_closing_the_link_is_at_last_sent_one_message_at_a_time() {
    let mut story = Story::sending(4000, 1);
    let flights = [(); 14].map(|()| {
        story.state.link_reset(B);
        story.hear(B, Response::View(view((Term(1), Index(1)), A, B)));
        story.sent(A).len()
    });
    assert!(flights.is_sorted_by(|a, b| a >= b) && flights.ends_with(&[1, 1]), "{flights:?}");
}

#[test]
fn nothing_is_made_for_a_link_with_no_room() {
    let mut story = Story::sending(1, 1);
    story.wait();
    assert_eq!(story.state.next_request(story.now, &|_| false), None);
    assert!(story.state.deadline() > Some(story.now + 100 * T));
    assert_eq!(story.sent(A), ["1"]);
}

#[test]
fn a_refusal_brings_a_pause_and_a_narrower_window_which_answers_widen() {
    let mut story = Story::sending(100, 10_000);
    let mut refuse = |why| {
        let attempt = story.attempt;
        (0..3).for_each(|_| story.hear(A, Response::Refused { attempt, why }));
        assert_eq!((story.sent(A).len(), story.state.stall()), (0, Stall::Busy(why)));
        (story.wait(), story.sent(A).len())
    };
    assert_eq!(refuse(Busy::Overloaded), (T / 64, 50));
    assert_eq!(refuse(Busy::NoSpace), (T / 32, 25));
    (1..=25).for_each(|number| story.commit(B, number));
    assert_eq!(story.sent(A).len(), 32);
}

#[test]
fn the_caller_is_pushed_back_by_count_and_by_bytes() {
    let mut story = Story::sending(MAX_IN_FLIGHT as usize, 1);
    assert_eq!(story.state.submit(story.handle, b""), Err(NotTaken::Full));
    story.commit(C, 1);
    assert_eq!(story.state.submit(story.handle, b""), Ok(MAX_IN_FLIGHT + 1));

    let (mut story, largest) = (Story::new(), vec![0; MAX_MESSAGE]);
    assert_eq!(iter::from_fn(|| story.state.submit(story.handle, &largest).ok()).count(), 8);
    assert_eq!(story.sent(A), ["1", "2", "3"]);
}

#[test]
fn expiry_says_which_messages_are_in_doubt() {
    let mut story = Story::sending(5, 1);
    story.commit(B, 1);
    story.refuse(2, SessionRefusal::ReplyForgotten);
    story.refuse(3, SessionRefusal::Expired);
    story.refuse(4, SessionRefusal::Expired);
    let forgotten = Event::Committed { session: story.handle, number: 2, reply: None };
    let ended = Ended { why: SessionRefusal::Expired, in_doubt: 3..6 };
    assert_eq!(story.events()[1..], [forgotten, Event::Ended(story.handle, ended)]);
    assert_eq!(story.state.submit(story.handle, b""), Err(NotTaken::NotOpen));
    assert_eq!(story.state.deadline(), None);
}

#[test]
fn only_an_idle_session_is_touched() {
    let mut story = Story::sending(1, 1);
    story.commit(B, 1);
    assert_eq!((story.wait(), story.sent(A)), (EXPIRY / 8, vec![]));
    assert_eq!((story.wait(), story.sent(A)), (EXPIRY / 8, vec!["touch".into()]));
}

#[test]
fn a_session_is_closed_unless_someone_may_want_to_resume_it() {
    let mut story = Story::new();
    story.opened(SESSION);
    story.opened(SessionId(Index(11)));
    assert_eq!(story.sent(A), ["close 11"], "a retried open made a second session");
    story.state.close(story.now, story.handle);
    assert_eq!(story.sent(A), ["close 10"]);

    let mut story = Story::sending(1, 1);
    story.state.close(story.now, story.handle);
    story.commit(B, 1);
    assert_eq!((story.sent(A).len(), story.events().len()), (0, 1));
    assert!(!story.state.holds(story.handle));
}
