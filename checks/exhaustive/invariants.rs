//! The monitor, shown what a broken core might do. The flawed models cover the rest.

use std::sync::Arc;

use diarchy::models::{Invariants, Violation};
use diarchy::protocol::{
    Ballot, Checkpoint, Durable, Effect, Entry, Envelope, Event, Incarnation, Index, Input, Kind,
    Member, Message, NodeId, NodeSet, Order, Roster, Settings, Term, Time, Txid, Write,
};

const NODES: [NodeId; 3] = [NodeId::new(0), NodeId::new(1), NodeId::new(2)];
const A1: NodeId = NODES[0];
const A2: NodeId = NODES[1];
const B1: NodeId = NODES[2];

fn founding() -> Roster {
    let member = |(id, name): (NodeId, &str)| Member {
        id,
        name: name.into(),
        site: name[..1].into(),
        address: name.into(),
        standby: false,
        incarnation: None,
    };
    let members = NODES.into_iter().zip(["a1", "a2", "b1"]).map(member);
    Roster::founding(members.collect(), 2, "a".into())
}

fn roster(term: Term, in_sync: &[NodeId], processor: NodeId, min_sites: u8) -> Entry {
    let in_sync = in_sync.iter().copied().collect();
    let roster = Roster { in_sync, processor, min_sites, ..founding() };
    Entry { term, time: Time::ZERO, kind: Kind::Roster(Arc::new(roster)) }
}

fn command(term: Term, text: &'static str) -> Entry {
    Entry { term, time: Time::ZERO, kind: Kind::Command(text.into()) }
}

struct Run(Invariants);

impl Run {
    /// a1 is the sequencer of term 1, and has stored `first` with everyone.
    fn new(first: Entry) -> Self {
        let settings = Settings { min_sites: 2, ..Settings::default() };
        let mut run = Self(Invariants::new(&founding(), &settings));
        run.elect(A1, Term(1)).unwrap();
        for node in NODES {
            run.store(node, Index(1), &first).unwrap();
        }
        run
    }

    fn usual() -> Self {
        Self::new(roster(Term(1), &[A1, B1], B1, 2))
    }

    fn does(&mut self, node: NodeId, effect: Effect) -> Result<(), Violation> {
        self.0.step(node, &Input::BatchEnd, &[effect])
    }

    fn elect(&mut self, node: NodeId, term: Term) -> Result<(), Violation> {
        self.does(
            node,
            Effect::Report(Event::Elected { term, lost: None, credentials: Vec::new() }),
        )
    }

    fn write(&mut self, node: NodeId, first: Index, entry: &Entry) -> Result<(), Violation> {
        let ballot = Ballot { term: entry.term, ..Ballot::default() };
        let entries = vec![entry.clone()];
        self.does(
            node,
            Effect::Flush(Write { ballot, restart_after: None, first, entries: entries.into() }),
        )
    }

    fn store(&mut self, node: NodeId, first: Index, entry: &Entry) -> Result<(), Violation> {
        self.write(node, first, entry)?;
        self.0.step(node, &Input::Flushed, &[])
    }

    fn send(&mut self, node: NodeId, to: NodeId, message: Message) -> Result<(), Violation> {
        self.does(node, Effect::Send { to: NodeSet::of(to), message })
    }

    fn commit(&mut self, term: Term, index: Index) -> Result<(), Violation> {
        self.send(B1, A1, Message::Commit { term, index })
    }
}

#[track_caller]
fn says(result: Result<(), Violation>, words: &str) {
    assert_eq!(result.unwrap_err().to_string(), words);
}

#[test]
fn one_node_elected_twice() {
    says(
        Run::usual().elect(A1, Term(1)),
        "single-leader: a1 is elected sequencer of term 1 a second time",
    );
}

#[test]
fn an_endorser_that_had_left_the_term_before_a_slow_flush_let_it_speak_owes_no_vote() {
    let (mut run, txid) = (Run::usual(), Txid::default());
    let ballot = Ballot { term: Term(3), ..Ballot::default() };
    let write = Write { ballot, restart_after: None, first: Index(2), entries: Default::default() };
    run.does(A2, Effect::Flush(write)).unwrap();
    run.send(A2, B1, Message::Endorse { round: Term(2), txid }).unwrap();
    let message = Message::RequestVote { term: Term(2), txid };
    let request = Input::Message(Envelope { from: B1, incarnation: Incarnation(1), message });
    for input in [Input::Flushed, request, Input::BatchEnd] {
        assert!(run.0.step(A2, &input, &[]).is_ok());
    }
}

#[test]
fn an_endorser_that_withholds_its_vote_once_it_has_nothing_to_flush() {
    let (mut run, txid) = (Run::usual(), Txid::default());
    run.send(A2, B1, Message::Endorse { round: Term(2), txid }).unwrap();
    run.write(A2, Index(2), &command(Term(1), "x")).unwrap();
    let message = Message::RequestVote { term: Term(2), txid };
    let request = Input::Message(Envelope { from: B1, incarnation: Incarnation(1), message });
    for input in [request, Input::BatchEnd, Input::Flushed] {
        run.0.step(A2, &input, &[]).unwrap();
    }
    let words = "no-split-vote: a2 endorsed b1 for term 2, then refused it its vote";
    says(run.0.step(A2, &Input::BatchEnd, &[]), words);
}

#[test]
fn a_write_that_has_only_begun_is_not_on_disk() {
    let mut run = Run::usual();
    run.store(B1, Index(2), &command(Term(1), "x")).unwrap();
    run.write(A1, Index(2), &command(Term(1), "x")).unwrap();
    run.commit(Term(1), Index(1)).unwrap();
    let words =
        "all-ack-before-commit: b1 commits entry 1:2, which the in-sync a1 has never had on disk";
    says(run.commit(Term(1), Index(2)), words);
}

#[test]
fn a_processor_in_the_sequencers_site() {
    let words = "site-durable: entry 1:1 commits with sequencer a1 and processor a2 in one site";
    says(Run::new(roster(Term(1), &NODES, A2, 2)).commit(Term(1), Index(1)), words);
}

#[test]
fn only_an_operator_lowers_min_sites() {
    let run = || Run::new(roster(Term(1), &[A1, A2], A1, 1));
    assert!(
        run()
            .commit(Term(1), Index(1))
            .unwrap_err()
            .sentence
            .ends_with("span 1 of the 2 sites needed")
    );
    let mut waived = run();
    waived.0.step(A1, &Input::Order(Order::Waive), &[]).unwrap();
    waived.commit(Term(1), Index(1)).unwrap();
}

#[test]
fn one_txid_for_two_entries() {
    let mut run = Run::usual();
    run.store(A1, Index(2), &command(Term(1), "x")).unwrap();
    let words = "log-matching: b1's entry 1:2 is not the one first seen with that txid";
    says(run.store(B1, Index(2), &command(Term(1), "y")), words);
}

#[test]
fn an_entry_left_out_of_the_application() {
    let apply = Effect::Apply { first: Index(2), entries: vec![command(Term(1), "x")].into() };
    says(Run::usual().does(A2, apply), "agreement: a2 applies index 2 straight after index 0");
}

#[test]
fn a_commit_that_a_later_sequencer_lacks_whichever_comes_first() {
    let words = "committed-stays: a2 is sequencer of term 2 without the committed entry 1:2";
    for commit_first in [true, false] {
        let mut run = Run::usual();
        [A1, B1]
            .into_iter()
            .for_each(|node| run.store(node, Index(2), &command(Term(1), "x")).unwrap());
        run.elect(A2, Term(2)).unwrap();
        let rival = roster(Term(2), &[A2, B1], B1, 2);
        if commit_first {
            run.commit(Term(1), Index(2)).unwrap();
            says(run.write(A2, Index(2), &rival), words);
            run.0.step(A2, &Input::Flushed, &[]).unwrap();
        } else {
            run.store(A2, Index(2), &rival).unwrap();
            says(run.commit(Term(1), Index(2)), words);
        }
        run.store(B1, Index(2), &rival).unwrap();
        let words = "agreement: b1 commits entry 2:2, but 1:2 is committed, and their logs differ at index 2";
        says(run.commit(Term(2), Index(2)), words);
    }
}

#[test]
fn a_run_joined_midway_is_judged_on_what_was_seen() {
    let mut run = Run(Invariants::new(&founding(), &Settings::default()));
    let last = Txid { term: Term(7), index: Index(900) };
    let applied = Checkpoint { last, roster: Arc::new(founding()) };
    let disk = Durable { applied, ..Durable::new(Arc::new(founding())) };
    NODES.into_iter().for_each(|node| run.0.start(node, &disk, &[]).unwrap());
    run.store(A1, Index(901), &command(Term(7), "x")).unwrap();
    run.commit(Term(7), Index(901)).unwrap();
    assert_eq!(run.0.committed(), Txid { term: Term(7), index: Index(901) });
    assert!(run.store(A2, Index(901), &command(Term(7), "y")).is_err());
}
