//! What is true in every state. Each fact is about one step's worth of the protocol; `safety.rs`
//! makes the argument that joins them.

use crate::formula::{Bool, Value, exists, forall};
use crate::state::State;
use crate::vocabulary::*;

pub struct Invariant {
    pub name: &'static str,
    /// What the proof that a step keeps it may use, besides itself. Given all, the solver wanders.
    pub leans_on: &'static str,
    pub holds: Bool,
}

/// `single-leader`, for two reigns.
pub fn single_leader(s: &State, r: Reign, u: Reign) -> Bool {
    (s.won.at(r) & s.won.at(u) & term_of(r).is(term_of(u))).implies(r.is(u))
}

/// `committed-stays`, for one entry and one reign.
pub fn committed_stays(s: &State, entry: Entry, r: Reign) -> Bool {
    !(s.decided.at(entry) & passes_over(s, r, entry))
}

/// A later term than the entry's is won without it.
pub fn passes_over(s: &State, r: Reign, entry: Entry) -> Bool {
    s.won.at(r) & below(term(entry), term_of(r)) & !holds(base(r), entry)
}

/// A step may lean on these too, since they follow from the invariants of the state before it.
pub fn consequences(s: &State) -> [(&'static str, Bool); 2] {
    [
        ("single-leader", forall(|(r, u)| single_leader(s, r, u))),
        ("committed-stays", forall(|(entry, r)| committed_stays(s, entry, r))),
    ]
}

pub fn all(s: &State) -> Vec<Invariant> {
    let all = entries(s).into_iter().chain(votes(s)).chain(commits(s)).chain(rosters(s));
    all.map(|(name, leans_on, holds)| Invariant { name, leans_on, holds }).collect()
}

type Row = (&'static str, &'static str, Bool);

#[rustfmt::skip]
fn entries(s: &State) -> Vec<Row> {
    let (made, won, tip) = (|e| s.made.at(e), |r| s.won.at(r), |r| s.tip.at(r));
    let founded = made(root()) & won(founding()) & tip(founding()).is(root());
    vec![
        ("founded", "", founded & !s.asked.at(founding())),
        // An entry is made after those before it.
        ("prefix", "tip", forall(|(log, e)| (made(log) & holds(log, e)).implies(made(e)))),
        // It is made by a winner, and stays in that winner's log.
        ("maker", "tip founded", forall(|e| {
            made(e).implies(won(reign(e)) & holds(tip(reign(e)), e) & holds(e, base(reign(e))))
        })),
        // A sequencer's log starts as the one that it won with,
        ("tip", "base", forall(|r| {
            won(r).select(made(tip(r)) & holds(tip(r), base(r)), tip(r).is(base(r)))
        })),
        // and gains only its own entries.
        ("own", "tip", forall(|(r, e)| {
            (won(r) & holds(tip(r), e)).implies(holds(base(r), e) | reign(e).is(r))
        })),
        // That log is of earlier terms,
        ("base", "log doubt founded", forall(|r| {
            (s.asked.at(r) | won(r) & !r.is(founding()))
                .implies(made(base(r)) & below(term(base(r)), term_of(r)))
        })),
        // so along any log, the term rises where the reign changes.
        ("rising", "own tip base", forall(|(log, e)| {
            (made(log) & holds(log, e)).implies(reign(e).is(reign(log)) | below(term(e), term(log)))
        })),
        // A node's logs are real ones, of no later term than its own.
        ("log", "prefix rising tip own base founded decided doubt", forall(|n| {
            let is_current = |log| at_most(term(log), s.term.at(n));
            let (log, claim) = (s.log.at(n), s.claim.at(n));
            made(log) & made(claim) & is_current(claim) & (s.in_doubt.at(n) | is_current(log))
        })),
        // It answers for the log that it has, unless it knows better.
        ("doubt", "", forall(|n| {
            s.damaged.at(n) | !s.in_doubt.at(n) & s.claim.at(n).is(s.log.at(n))
        })),
    ]
}

#[rustfmt::skip]
fn votes(s: &State) -> Vec<Row> {
    let (won, voted) = (|r| s.won.at(r), |n, r| s.voted.at((n, r)));
    vec![
        // A candidate has voted for itself.
        ("asked", "", forall(|r| s.asked.at(r).implies(voted(candidate(r), r) & !is_inquiry(r)))),
        // A voter has reached the term, and its ballot shows the vote for as long as it is there.
        ("ballot", "doubt asked", forall(|(n, r)| {
            let whom = is_inquiry(r).select(n, candidate(r));
            let shows = s.has_voted.at(n) & s.vote.at(n).is(whom);
            voted(n, r).implies(
                at_most(term_of(r), s.term.at(n)) & (below(term_of(r), s.term.at(n)) | shows),
            )
        })),
        // In an election, it was asked, and was not ahead.
        ("vote", "log doubt", forall(|(n, r)| {
            let is_fit = s.asked.at(r) & not_ahead(log_at_vote(n, r), base(r));
            voted(n, r).implies(s.made.at(log_at_vote(n, r)) & (is_inquiry(r) | is_fit))
        })),
        // It votes once in a term.
        ("one-vote", "ballot asked vote doubt", forall(|(n, r, u)| {
            (voted(n, r) & voted(n, u) & term_of(r).is(term_of(u))).implies(r.is(u))
        })),
        // A winner has a majority of its own log's voters,
        ("won", "base maker", forall(|r| {
            (won(r) & !r.is(founding())).implies(
                is_majority(quorum(r), voters(base(r))) & wins_before(reign(base(r)), r),
            )
        })),
        // each of whom voted, and none of whom was ahead.
        ("won-by", "vote asked", forall(|(r, n)| {
            (won(r) & !r.is(founding()) & member(n, quorum(r)))
                .implies(voted(n, r) & not_ahead(log_at_vote(n, r), base(r)))
        })),
    ]
}

#[rustfmt::skip]
fn commits(s: &State) -> Vec<Row> {
    let (made, decided) = (|e| s.made.at(e), |e| s.decided.at(e));
    vec![
        // A node that acknowledged an entry has reached its term,
        ("acked", "log prefix doubt", forall(|(n, e)| {
            s.vouched(n, e).implies(made(e) & at_most(term(e), s.term.at(n)))
        })),
        // and answers for it, unless a later term has been won without it.
        ("keeps", "acked log doubt maker tip own rising prefix decided single-leader \
                   committed-stays", forall(|(n, e)| {
            s.vouched(n, e).implies(holds(s.claim.at(n), e) | exists(|u| passes_over(s, u, e)))
        })),
        // So its later votes show the entry, unless such a term was won first.
        ("shows", "keeps acked ballot won-by doubt", forall(|(n, e, r)| {
            let counted = s.won.at(r) & member(n, quorum(r));
            let excused = exists(|u| passes_over(s, u, e) & counted.implies(wins_before(u, r)));
            (s.vouched(n, e) & s.voted.at((n, r)) & below(term(e), term_of(r)))
                .implies(holds(log_at_vote(n, r), e) | excused)
        })),
        // Only real entries are decided,
        ("decided", "", forall(|e| decided(e).implies(made(e) & !e.is(root())))),
        // and by all who are in sync: `all-ack-before-commit`.
        ("decided-by", "", forall(|(e, n)| {
            (decided(e) & member(n, in_sync(e))).implies(s.vouched(n, e))
        })),
        // What a node takes as committed is on the way to a decided entry.
        ("commit", "", forall(|n| {
            s.commit.at(n).is(root()) | exists(|e| decided(e) & holds(e, s.commit.at(n)))
        })),
    ]
}

#[rustfmt::skip]
fn rosters(s: &State) -> Vec<Row> {
    let made = |e| s.made.at(e);
    let is_change = |e: Entry| made(e) & last_change(e).is(e) & !e.is(root());
    vec![
        // Those in sync are a majority, and span the sites exactly when the roster says so.
        ("in-sync", "", forall(|e| {
            (made(e) & !e.is(root())).implies(
                is_majority(in_sync(e), voters(e)) & relaxed(e).is(!spans_sites(in_sync(e))),
            )
        })),
        // A stretch of relaxed entries begins under a waiver,
        ("waiver", "tip", forall(|e| {
            let first = first_relaxed(e);
            (made(e) & relaxed(e))
                .implies(made(first) & holds(e, first) & s.made_under_waiver.at(first))
        })),
        // and has no gap, so one waiver never outlives a roster that spans the sites.
        ("one-waiver", "tip waiver prefix", forall(|(e, between)| {
            let is_between = holds(e, between) & holds(between, first_relaxed(e));
            (made(e) & relaxed(e) & is_between).implies(relaxed(between))
        })),
        // An entry has the voters of the last change in its log,
        ("voters", "tip", forall(|e| {
            let change = last_change(e);
            made(e).implies(
                holds(e, change) & last_change(change).is(change) & voters(change).is(voters(e)),
            )
        })),
        // and there is no later one.
        ("latest", "tip voters", forall(|(log, e)| {
            (made(log) & holds(log, e)).implies(holds(last_change(log), last_change(e)))
        })),
        // A change is by one node from an entry that its own reign had decided,
        ("change", "tip own base rising voters latest prefix", forall(|e| {
            let basis = basis(e);
            let is_settled = s.decided.at(basis) & reign(basis).is(reign(e));
            let is_earlier = holds(e, basis) & !basis.is(e);
            is_change(e).implies(is_settled & is_earlier & are_near(voters(e), voters(basis)))
        })),
        // which no earlier change follows.
        ("settled", "tip voters latest prefix", forall(|(change, e)| {
            (is_change(change) & holds(change, e) & !e.is(change))
                .implies(holds(basis(change), last_change(e)))
        })),
    ]
}
