//! The guards of the proved protocol: what a node must check before each action.
//!
//! Each is written once, over a [`Logic`]. The proof reads them as formulas, and the monitor runs
//! them on the values in the real core.

use std::fmt;
use std::ops::{BitAnd, BitOr, Not};

/// All that a guard may ask about terms, entries and sets of nodes. A log is its last entry.
pub trait Logic {
    type Bool: Copy
        + Not<Output = Self::Bool>
        + BitAnd<Output = Self::Bool>
        + BitOr<Output = Self::Bool>;
    type Node: Copy;
    type Nodes: Copy;
    type Term: Copy;
    type Entry: Copy;

    fn same_node(&self, a: Self::Node, b: Self::Node) -> Self::Bool;
    fn same_nodes(&self, a: Self::Nodes, b: Self::Nodes) -> Self::Bool;
    fn same_entry(&self, a: Self::Entry, b: Self::Entry) -> Self::Bool;
    fn at_most(&self, a: Self::Term, b: Self::Term) -> Self::Bool;
    fn term_of(&self, entry: Self::Entry) -> Self::Term;
    /// The txid of `a` is at most that of `b`.
    fn not_ahead(&self, a: Self::Entry, b: Self::Entry) -> Self::Bool;
    /// The index of `a` is at most that of `b`.
    fn no_longer(&self, a: Self::Entry, b: Self::Entry) -> Self::Bool;
    fn holds(&self, log: Self::Entry, entry: Self::Entry) -> Self::Bool;
    fn is_majority(&self, nodes: Self::Nodes, voters: Self::Nodes) -> Self::Bool;
    /// They differ in one node at most.
    fn are_near(&self, a: Self::Nodes, b: Self::Nodes) -> Self::Bool;
    /// They are in as many sites as the settings ask for.
    fn spans_sites(&self, nodes: Self::Nodes) -> Self::Bool;
    fn all(&self, nodes: Self::Nodes, test: impl Fn(Self::Node) -> Self::Bool) -> Self::Bool;

    fn same_term(&self, a: Self::Term, b: Self::Term) -> Self::Bool {
        self.at_most(a, b) & self.at_most(b, a)
    }
}

macro_rules! guards {
    ($($variant:ident $name:literal $says:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Guard {
            $(#[doc = $says] $variant,)*
        }

        impl Guard {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn says(self) -> &'static str {
                match self { $(Self::$variant => $says,)* }
            }
        }

        impl fmt::Display for Guard {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $name,)* })
            }
        }
    };
}

guards! {
    TermRises "term-rises" "a node's term never falls"
    OneVote "one-vote" "a vote lasts for its term"
    Intact "intact" "a node with a damaged log neither stands, votes nor testifies"
    StandsOnce "stands-once" "a node stands only in a term in which it has not voted"
    FreshTerm "fresh-term" "a term is won only with a log that has no entry of it"
    VoteTerm "vote-term" "a node votes only in its own term"
    NotBehind "not-behind" "no vote goes to a candidate that is behind the voter"
    Stood "stood" "only a candidate wins, once, and with the log that it stood with"
    MajorityVoted "majority-voted" "a majority of the voters in the winner's log voted in that term"
    Leads "leads" "only a term's winner makes its entries"
    MajorityInSync "majority-in-sync" "a majority of the voters is in sync"
    ByOne "by-one" "voters change by one node"
    OwnTermFirst "own-term-first" "voters change only after an entry of the present term has committed"
    LastChangeFirst "last-change-first" "voters change only after the last change has committed"
    SpansSites "spans-sites" "a roster asks for fewer sites than the settings exactly when those in sync span fewer"
    Waived "waived" "a roster starts to ask for fewer sites only under an operator's waiver"
    SyncTerm "sync-term" "a node takes entries only from the sequencer of its own term"
    CopyAhead "copy-ahead" "a node copies only a log that is not behind its own"
    SourceTerm "source-term" "a node takes no log or snapshot that ends in a later term than its own"
    KeepsHeld "keeps-held" "being sent what it already holds does not change a log"
    TakesSent "takes-sent" "a log that changes ends where the message does"
    Sure "sure" "a node in doubt acknowledges nothing, and its log does not count as repaired"
    AckTerm "ack-term" "a node acknowledges only in the term that is on its disk"
    AckHeld "ack-held" "a node acknowledges only what is on its disk and matches the sequencer's log"
    AckClaimed "ack-claimed" "a damaged node acknowledges nothing beyond where its log once ended"
    CommitTerm "commit-term" "only an entry of the present term commits by counting"
    AllAck "all-ack" "all who are in sync at an entry acknowledge it in its term before it commits"
    LearnTold "learn-told" "a commit index does not pass the one that the node was told"
    LearnMatched "learn-matched" "a commit index does not pass what is known to match the teller's log"
    KeepsLog "keeps-log" "a node restarts with its log, or knows how far that reached"
    Regained "regained" "a log counts as repaired only once it is as far as it was"
    TestifyTerm "testify-term" "a node testifies only for a term that is new to it"
    HighestLog "highest-log" "a node leaves doubt answering for the highest log that was testified to"
    NothingLater "nothing-later" "a node leaves doubt in a later term than any in which it voted or acknowledged"
}

/// What a node has stored.
pub struct Stored<L: Logic> {
    pub term: L::Term,
    pub has_voted: L::Bool,
    pub vote: L::Node,
    pub log: L::Entry,
    /// Its log may be shorter than it once was.
    pub damaged: L::Bool,
    /// The log that it answers for: its own or, while it is damaged, the one that it had.
    pub claim: L::Entry,
    /// It may have forgotten anything, so the other fields say nothing of its past.
    pub in_doubt: L::Bool,
}

/// What a roster says, as far as safety goes.
pub struct Quorums<L: Logic> {
    pub voters: L::Nodes,
    pub in_sync: L::Nodes,
    /// It asks for fewer sites than the settings do.
    pub relaxed: L::Bool,
}

/// A sequencer, about to append.
pub struct Sequencer<L: Logic> {
    pub has_won: L::Bool,
    pub term: L::Term,
    pub waived: L::Bool,
    /// An entry of its log that has committed.
    pub committed: L::Entry,
    /// The last entry of its log that changed the voters.
    pub last_change: L::Entry,
    pub quorums: Quorums<L>,
}

pub type Guards<L, const N: usize> = [(Guard, <L as Logic>::Bool); N];

/// Its term or vote changes, other than by standing or voting.
pub fn advance<L: Logic>(l: &L, old: &Stored<L>, new: &Stored<L>) -> Guards<L, 2> {
    let must_keep = old.has_voted & l.same_term(old.term, new.term);
    [
        (Guard::TermRises, l.at_most(old.term, new.term)),
        (Guard::OneVote, !must_keep | new.has_voted & l.same_node(old.vote, new.vote)),
    ]
}

pub fn stand<L: Logic>(l: &L, node: &Stored<L>) -> Guards<L, 3> {
    [
        (Guard::Intact, !node.damaged),
        (Guard::StandsOnce, !node.has_voted),
        (Guard::FreshTerm, !l.at_most(node.term, l.term_of(node.log))),
    ]
}

/// For a `candidate` that stands in `term` with `log`.
pub fn vote<L: Logic>(
    l: &L,
    node: &Stored<L>,
    (candidate, term, log): (L::Node, L::Term, L::Entry),
) -> Guards<L, 4> {
    [
        (Guard::Intact, !node.damaged),
        (Guard::VoteTerm, l.same_term(node.term, term)),
        (Guard::OneVote, !node.has_voted | l.same_node(node.vote, candidate)),
        (Guard::NotBehind, l.not_ahead(node.log, log)),
    ]
}

pub fn win<L: Logic>(l: &L, stands: L::Bool, votes: L::Nodes, voters: L::Nodes) -> Guards<L, 2> {
    [(Guard::Stood, stands), (Guard::MajorityVoted, l.is_majority(votes, voters))]
}

/// `new` is in force at the new entry.
pub fn append<L: Logic>(l: &L, node: &Sequencer<L>, new: &Quorums<L>) -> Guards<L, 7> {
    let (old, spans) = (&node.quorums, l.spans_sites(new.in_sync));
    let same_voters = l.same_nodes(old.voters, new.voters);
    [
        (Guard::Leads, node.has_won),
        (Guard::MajorityInSync, l.is_majority(new.in_sync, new.voters)),
        (Guard::ByOne, l.are_near(old.voters, new.voters)),
        (Guard::OwnTermFirst, same_voters | l.same_term(l.term_of(node.committed), node.term)),
        (Guard::LastChangeFirst, same_voters | l.holds(node.committed, node.last_change)),
        (Guard::SpansSites, new.relaxed & !spans | !new.relaxed & spans),
        (Guard::Waived, !new.relaxed | old.relaxed | node.waived),
    ]
}

/// A message that ends at `sent` turns the log `old` into `new`.
pub fn adopt<L: Logic>(l: &L, old: L::Entry, sent: L::Entry, new: L::Entry) -> Guards<L, 2> {
    let is_unchanged = l.same_entry(old, new);
    [
        (Guard::KeepsHeld, is_unchanged | !l.holds(old, sent)),
        (Guard::TakesSent, is_unchanged | l.same_entry(sent, new)),
    ]
}

/// It adopts entries from the sequencer of `term`.
pub fn sync<L: Logic>(l: &L, node: &Stored<L>, term: L::Term) -> Guards<L, 1> {
    [(Guard::SyncTerm, l.same_term(node.term, term))]
}

/// It adopts entries from a peer whose log ends at `source`.
pub fn copy<L: Logic>(l: &L, node: &Stored<L>, source: L::Entry) -> Guards<L, 2> {
    let [source_term] = restore(l, node, source);
    [(Guard::CopyAhead, l.not_ahead(node.log, source)), source_term]
}

/// It adopts a snapshot that ends at `source`.
pub fn restore<L: Logic>(l: &L, node: &Stored<L>, source: L::Entry) -> Guards<L, 1> {
    [(Guard::SourceTerm, l.at_most(l.term_of(source), node.term))]
}

/// It acknowledges the log of the sequencer of `term`, up to `entry`.
pub fn ack<L: Logic>(l: &L, disk: &Stored<L>, term: L::Term, entry: L::Entry) -> Guards<L, 4> {
    [
        (Guard::Sure, !disk.in_doubt),
        (Guard::AckTerm, l.same_term(disk.term, term)),
        (Guard::AckHeld, l.holds(disk.log, entry)),
        (Guard::AckClaimed, !disk.damaged | l.not_ahead(entry, disk.claim)),
    ]
}

/// `has_acked` tells whether a node has acknowledged `entry` in `term`.
pub fn commit<L: Logic>(
    l: &L,
    (term, entry, in_sync): (L::Term, L::Entry, L::Nodes),
    has_acked: impl Fn(L::Node) -> L::Bool,
) -> Guards<L, 2> {
    [
        (Guard::CommitTerm, l.same_term(l.term_of(entry), term)),
        (Guard::AllAck, l.all(in_sync, has_acked)),
    ]
}

/// It takes `entry` as committed. Another log, which its own matches up to `matched`, is said to be
/// committed up to `told`.
pub fn learn<L: Logic>(l: &L, entry: L::Entry, told: L::Entry, matched: L::Entry) -> Guards<L, 2> {
    [(Guard::LearnTold, l.no_longer(entry, told)), (Guard::LearnMatched, l.holds(matched, entry))]
}

/// It restarts, perhaps with less of its log, and answers for `claim` from now on.
pub fn restart<L: Logic>(l: &L, old: &Stored<L>, claim: L::Entry) -> Guards<L, 1> {
    [(Guard::KeepsLog, l.not_ahead(old.claim, claim))]
}

/// It counts its log as whole again.
pub fn repair<L: Logic>(l: &L, node: &Stored<L>) -> Guards<L, 2> {
    [(Guard::Sure, !node.in_doubt), (Guard::Regained, l.not_ahead(node.claim, node.log))]
}

/// It moves to `term` and spends its vote there, to tell a node in doubt where its log ends.
pub fn testify<L: Logic>(l: &L, node: &Stored<L>, term: L::Term) -> Guards<L, 2> {
    [(Guard::Intact, !node.damaged), (Guard::TestifyTerm, !l.at_most(term, node.term))]
}

/// It leaves doubt in `term`, and answers for `claim`. The `witnesses` have testified for that term,
/// each to its `log_of`. It has voted or acknowledged in no term above `promised`.
pub fn recall<L: Logic>(
    l: &L,
    (term, claim, voters): (L::Term, L::Entry, L::Nodes),
    (witnesses, log_of): (L::Nodes, impl Fn(L::Node) -> L::Entry),
    promised: L::Term,
) -> Guards<L, 4> {
    [
        (Guard::MajorityVoted, l.is_majority(witnesses, voters)),
        (Guard::HighestLog, l.all(witnesses, |node| l.not_ahead(log_of(node), claim))),
        (Guard::FreshTerm, !l.at_most(term, l.term_of(claim))),
        (Guard::NothingLater, !l.at_most(term, promised)),
    ]
}
