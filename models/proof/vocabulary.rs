//! What the proof speaks of, and its axioms.
//!
//! All the entries that are ever made form a tree, and a log is the entry at which it ends. That
//! keeps arithmetic out of the formulas. Whatever is fixed when an entry or a reign comes about is a
//! plain function of it, and an action picks one that has the right values.

use crate::formula::{Bool, Value, exists, forall, functions, sorts};
use crate::guards::{Logic, Quorums};

sorts! {
    /// A member with one data folder. After a wipe it is another node.
    Node
    Nodes
    Term
    Entry
    /// One attempt to win a term: a candidacy, or the inquiry of a node in doubt. That a term has
    /// only one winner is proved, and not assumed.
    Reign
    /// The loss of fewer sites than `min_sites`.
    Outage
}

functions! {
    fn at_most(a: Term, b: Term) -> Bool;

    /// The empty log.
    fn root() -> Entry;
    /// The log that ends at `log` has `entry` in it.
    fn holds(log: Entry, entry: Entry) -> Bool;
    fn no_longer(a: Entry, b: Entry) -> Bool;
    fn reign(entry: Entry) -> Reign;
    fn voters(entry: Entry) -> Nodes;
    fn in_sync(entry: Entry) -> Nodes;
    /// Its roster asks for fewer sites than the settings do.
    fn relaxed(entry: Entry) -> Bool;
    /// The last entry up to this one that changed the voters, or the root.
    fn last_change(entry: Entry) -> Entry;
    /// For a change of voters: what its sequencer knew to be committed.
    fn basis(change: Entry) -> Entry;
    /// For a relaxed entry: the first of the relaxed entries that lead up to it.
    fn first_relaxed(entry: Entry) -> Entry;

    /// The reign that the root belongs to.
    fn founding() -> Reign;
    fn term_of(reign: Reign) -> Term;
    fn candidate(reign: Reign) -> Node;
    /// The log with which it is won.
    fn base(reign: Reign) -> Entry;
    /// The votes with which it is won.
    fn quorum(reign: Reign) -> Nodes;
    fn is_inquiry(reign: Reign) -> Bool;
    fn wins_before(a: Reign, b: Reign) -> Bool;
    fn log_at_vote(voter: Node, reign: Reign) -> Entry;

    fn member(node: Node, nodes: Nodes) -> Bool;
    fn is_majority(nodes: Nodes, voters: Nodes) -> Bool;
    fn differ_by_one(a: Nodes, b: Nodes) -> Bool;
    fn spans_sites(nodes: Nodes) -> Bool;
    fn outlives(node: Node, outage: Outage) -> Bool;
}

pub fn term(entry: Entry) -> Term {
    term_of(reign(entry))
}

pub fn below(a: Term, b: Term) -> Bool {
    !at_most(b, a)
}

/// All that the proof uses of "the txid of `a` is at most that of `b`".
pub fn not_ahead(a: Entry, b: Entry) -> Bool {
    at_most(term(a), term(b)) & reign(a).is(reign(b)).implies(holds(b, a))
}

pub fn are_near(a: Nodes, b: Nodes) -> Bool {
    a.is(b) | differ_by_one(a, b) | differ_by_one(b, a)
}

pub fn quorums(entry: Entry) -> Quorums<Formulas> {
    Quorums { voters: voters(entry), in_sync: in_sync(entry), relaxed: relaxed(entry) }
}

/// Terms are in a line, entries form a tree, and reigns are won one after another.
pub fn order_axioms() -> Vec<Bool> {
    vec![
        forall(|(a, b)| at_most(a, b) | at_most(b, a)),
        forall(|(a, b)| (at_most(a, b) & at_most(b, a)).implies(a.is(b))),
        forall(|(a, b, c)| (at_most(a, b) & at_most(b, c)).implies(at_most(a, c))),
        forall(|t| at_most(term_of(founding()), t)),
        forall(|a| holds(a, a) & holds(a, root())),
        forall(|(a, b)| (holds(a, b) & holds(b, a)).implies(a.is(b))),
        forall(|(a, b, c)| (holds(a, b) & holds(b, c)).implies(holds(a, c))),
        forall(|(log, a, b)| (holds(log, a) & holds(log, b)).implies(holds(a, b) | holds(b, a))),
        forall(|(a, b)| (no_longer(a, b) & holds(a, b)).implies(a.is(b))),
        forall(|r| !wins_before(r, r)),
        forall(|(a, b, c)| (wins_before(a, b) & wins_before(b, c)).implies(wins_before(a, c))),
        reign(root()).is(founding()) & base(founding()).is(root()),
        last_change(root()).is(root()) & !relaxed(root()),
    ]
}

/// Majorities of voters that differ in one node at most have a node in common.
pub fn majorities_meet() -> Bool {
    forall(|(some, of, others, of_other)| {
        (is_majority(some, of) & is_majority(others, of_other) & are_near(of, of_other))
            .implies(exists(|node| member(node, some) & member(node, others)))
    })
}

/// Nodes in `min_sites` sites are not all in fewer.
pub fn some_site_outlives() -> Bool {
    forall(|(nodes, outage)| {
        spans_sites(nodes).implies(exists(|node| member(node, nodes) & outlives(node, outage)))
    })
}

/// Reads the guards as formulas.
pub struct Formulas;

impl Logic for Formulas {
    type Bool = Bool;
    type Node = Node;
    type Nodes = Nodes;
    type Term = Term;
    type Entry = Entry;

    fn same_node(&self, a: Node, b: Node) -> Bool {
        a.is(b)
    }

    fn same_nodes(&self, a: Nodes, b: Nodes) -> Bool {
        a.is(b)
    }

    fn same_entry(&self, a: Entry, b: Entry) -> Bool {
        a.is(b)
    }

    fn at_most(&self, a: Term, b: Term) -> Bool {
        at_most(a, b)
    }

    fn term_of(&self, entry: Entry) -> Term {
        term(entry)
    }

    fn not_ahead(&self, a: Entry, b: Entry) -> Bool {
        not_ahead(a, b)
    }

    fn no_longer(&self, a: Entry, b: Entry) -> Bool {
        no_longer(a, b)
    }

    fn holds(&self, log: Entry, entry: Entry) -> Bool {
        holds(log, entry)
    }

    fn is_majority(&self, nodes: Nodes, voters: Nodes) -> Bool {
        is_majority(nodes, voters)
    }

    fn are_near(&self, a: Nodes, b: Nodes) -> Bool {
        are_near(a, b)
    }

    fn spans_sites(&self, nodes: Nodes) -> Bool {
        spans_sites(nodes)
    }

    fn all(&self, nodes: Nodes, test: impl Fn(Node) -> Bool) -> Bool {
        forall(|node| member(node, nodes).implies(test(node)))
    }
}
