//! The actions of the proved protocol. Any node may take any of them at any moment.

use crate::formula::{Bool, Value, Values, forall, truth};
use crate::guards::{self, Guard, Sequencer, Stored};
use crate::state::State;
use crate::vocabulary::*;

pub struct Action {
    /// What the action's parameters are, and what the messages that it uses tell of. No node checks
    /// these.
    pub given: Vec<Bool>,
    /// What the node checks.
    pub guards: Vec<(Guard, Bool)>,
    pub next: State,
}

pub type Define = fn(State) -> Action;

pub const ALL: &[(&str, Define)] = &[
    ("advance", advance),
    ("stand", stand),
    ("vote", vote),
    ("win", win),
    ("waive", waive),
    ("append", append),
    ("sync", sync),
    ("copy", copy),
    ("restore", restore),
    ("ack", ack),
    ("commit", commit),
    ("learn", learn),
    ("damage", damage),
    ("repair", repair),
    ("forget", forget),
    ("testify", testify),
    ("recall", recall),
];

impl Action {
    /// All that must be true for it to happen, but for the guard `dropped`.
    pub fn conditions(&self, dropped: Option<Guard>) -> Vec<Bool> {
        let kept = self.guards.iter().filter(|(guard, _)| Some(*guard) != dropped);
        kept.map(|&(_, holds)| holds).chain(self.given.iter().copied()).collect()
    }
}

const L: &Formulas = &Formulas;

/// A node moves to a later term, or spends its vote on nobody.
pub fn advance(mut s: State) -> Action {
    let (node, term, has_voted, vote) = Values::any();
    let new = Stored { term, has_voted, vote, ..s.stored(node) };
    let given = vec![!s.in_doubt.at(node)];
    let guards = guards::advance(L, &s.stored(node), &new).into();
    s.set_ballot(node, term, vote);
    s.has_voted.set(node, has_voted);
    Action { given, guards, next: s }
}

/// A node votes for itself and asks for votes. The pre-election only makes this rarer.
pub fn stand(mut s: State) -> Action {
    let (node, reign) = Values::any();
    let me = s.stored(node);
    let given = vec![
        !s.asked.at(reign) & !s.won.at(reign) & !is_inquiry(reign),
        candidate(reign).is(node) & term_of(reign).is(me.term),
        base(reign).is(me.log) & log_at_vote(node, reign).is(me.log),
    ];
    s.asked.set(reign, truth(true));
    s.voted.set((node, reign), truth(true));
    s.set_ballot(node, me.term, node);
    Action { given, guards: guards::stand(L, &me).into(), next: s }
}

pub fn vote(mut s: State) -> Action {
    let (node, reign) = Values::any();
    let me = s.stored(node);
    let given =
        vec![s.asked.at(reign), !s.voted.at((node, reign)), log_at_vote(node, reign).is(me.log)];
    let guards = guards::vote(L, &me, (candidate(reign), term_of(reign), base(reign))).into();
    s.voted.set((node, reign), truth(true));
    s.set_ballot(node, me.term, candidate(reign));
    Action { given, guards, next: s }
}

/// `reign` is the next to be won, with the votes of its quorum.
fn is_next_winner(s: &State, reign: Reign) -> Vec<Bool> {
    vec![
        forall(|node| member(node, quorum(reign)).implies(s.voted.at((node, reign)))),
        forall(|other| s.won.at(other).implies(wins_before(other, reign))),
    ]
}

pub fn win(mut s: State) -> Action {
    let reign = Reign::any();
    let given = is_next_winner(&s, reign);
    let guards = guards::win(L, s.asked.at(reign), quorum(reign), voters(base(reign))).into();
    s.won.set(reign, truth(true));
    Action { given, guards, next: s }
}

/// An operator waives the site clause on a node, or that ends.
pub fn waive(mut s: State) -> Action {
    s.waived.set(Node::any(), Bool::any());
    Action { given: Vec::new(), guards: Vec::new(), next: s }
}

/// A sequencer makes an entry. It sends it before its own flush, which is a `sync` like any other.
pub fn append(mut s: State) -> Action {
    let (own, entry) = Values::any();
    let tip = s.tip.at(own);
    let changes_voters = !voters(entry).is(voters(tip));
    let given = vec![
        !s.made.at(entry) & reign(entry).is(own) & !own.is(founding()),
        forall(|earlier| holds(entry, earlier).is(earlier.is(entry) | holds(tip, earlier))),
        last_change(entry).is(changes_voters.select(entry, last_change(tip))),
        first_relaxed(entry).is(relaxed(tip).select(first_relaxed(tip), entry)),
        changes_voters.implies(s.decided.at(basis(entry)) & holds(tip, basis(entry))),
    ];
    let sequencer = Sequencer {
        has_won: s.won.at(own),
        term: term_of(own),
        waived: s.waived.at(candidate(own)),
        committed: basis(entry),
        last_change: last_change(tip),
        quorums: quorums(tip),
    };
    s.made.set(entry, truth(true));
    s.made_under_waiver.set(entry, sequencer.waived);
    s.tip.set(own, entry);
    Action { given, guards: guards::append(L, &sequencer, &quorums(entry)).into(), next: s }
}

/// `node` is sent a log up to `sent`, under the `guards` for its source. What a node in doubt
/// takes is a `forget`.
fn adopt(mut s: State, node: Node, sent: Entry, source: Bool, guards: &[(Guard, Bool)]) -> Action {
    let new = Entry::any();
    let given = vec![source, !s.in_doubt.at(node)];
    let guards = [guards, &guards::adopt(L, s.log.at(node), sent, new)].concat();
    s.set_log(node, new);
    Action { given, guards, next: s }
}

/// A node takes entries from a sequencer.
pub fn sync(s: State) -> Action {
    let (node, reign, sent) = Values::any();
    let source = s.won.at(reign) & holds(s.tip.at(reign), sent);
    let guards = guards::sync(L, &s.stored(node), term_of(reign));
    adopt(s, node, sent, source, &guards)
}

/// A node takes entries from a peer, whose log once ended at `last`.
pub fn copy(s: State) -> Action {
    let (node, last, sent) = Values::any();
    let source = s.made.at(last) & holds(last, sent);
    let guards = guards::copy(L, &s.stored(node), last);
    adopt(s, node, sent, source, &guards)
}

/// A node takes a snapshot. What that covers may have committed in a later term than the node's.
pub fn restore(s: State) -> Action {
    let (node, decided, sent) = Values::any();
    let source = s.decided.at(decided) & holds(decided, sent);
    let guards = guards::restore(L, &s.stored(node), sent);
    adopt(s, node, sent, source, &guards)
}

pub fn ack(mut s: State) -> Action {
    let (node, term, entry) = Values::any();
    let guards = guards::ack(L, &s.stored(node), term, entry).into();
    let covers = move |(n, t, e): (Node, Term, _)| n.is(node) & t.is(term) & holds(entry, e);
    s.acked.set_where(covers, truth(true));
    Action { given: Vec::new(), guards, next: s }
}

/// Anyone who has the `Ack`s may apply the commit rule, so the proof needs no processor.
pub fn commit(mut s: State) -> Action {
    let (term, entry) = Values::any();
    let given = vec![s.made.at(entry) & !entry.is(root())];
    let has_acked = |node| s.acked.at((node, term, entry));
    let guards = guards::commit(L, (term, entry, in_sync(entry)), has_acked).into();
    s.decided.set(entry, truth(true));
    Action { given, guards, next: s }
}

/// A node hears that a `teller`'s log is committed up to `told`.
pub fn learn(mut s: State) -> Action {
    let (node, entry, decided) = Values::any();
    let (teller, told, matched) = Values::any();
    let given = vec![
        s.decided.at(decided) & holds(decided, told),
        holds(teller, told) & holds(teller, matched),
    ];
    s.commit.set(node, entry);
    Action { given, guards: guards::learn(L, entry, told, matched).into(), next: s }
}

/// Damage leaves a node any log, and a note of how far its log has reached.
pub fn damage(mut s: State) -> Action {
    let (node, log, claim) = Values::any();
    let is_storable = |entry| s.made.at(entry) & at_most(term(entry), s.term.at(node));
    let given = vec![!s.in_doubt.at(node), is_storable(log), is_storable(claim)];
    let guards = guards::restart(L, &s.stored(node), claim).into();
    s.damaged.set(node, truth(true));
    s.log.set(node, log);
    s.claim.set(node, claim);
    Action { given, guards, next: s }
}

pub fn repair(mut s: State) -> Action {
    let node = Node::any();
    let guards = guards::repair(L, &s.stored(node)).into();
    s.damaged.set(node, truth(false));
    s.in_doubt.set(node, truth(false));
    s.claim.set(node, s.log.at(node));
    Action { given: Vec::new(), guards, next: s }
}

/// A node's disk goes back to any earlier state, and the node is told that it may have.
pub fn forget(mut s: State) -> Action {
    let (node, log) = Values::any();
    let given = vec![s.made.at(log)];
    s.in_doubt.set(node, truth(true));
    s.damaged.set(node, truth(true));
    s.log.set(node, log);
    Action { given, guards: Vec::new(), next: s }
}

/// A node answers an inquiry. That is a vote, whatever the two logs are.
pub fn testify(mut s: State) -> Action {
    let (node, inquiry) = Values::any();
    let me = s.stored(node);
    let given = vec![
        is_inquiry(inquiry) & !s.voted.at((node, inquiry)),
        log_at_vote(node, inquiry).is(me.log),
    ];
    s.voted.set((node, inquiry), truth(true));
    s.set_ballot(node, term_of(inquiry), node);
    Action { given, guards: guards::testify(L, &me, term_of(inquiry)).into(), next: s }
}

/// A node leaves doubt. Its inquiry is won as an election is, with the best log of its witnesses,
/// so that log has every commit. The node is then merely damaged. Entries of a yet later term,
/// which it may have taken meanwhile, come back by `advance` and `damage`.
pub fn recall(mut s: State) -> Action {
    let (node, inquiry, promised) = Values::any();
    let (own, claim) = (term_of(inquiry), base(inquiry));
    let mut given = is_next_winner(&s, inquiry);
    given.extend([
        s.in_doubt.at(node) & is_inquiry(inquiry) & s.made.at(claim),
        at_most(term(s.log.at(node)), own),
        forall(|reign| s.voted.at((node, reign)).implies(at_most(term_of(reign), promised))),
        forall(|entry| s.vouched(node, entry).implies(at_most(term(entry), promised))),
    ]);
    let testimony = (quorum(inquiry), |witness| log_at_vote(witness, inquiry));
    let guards = guards::recall(L, (own, claim, voters(claim)), testimony, promised).into();
    s.won.set(inquiry, truth(true));
    s.in_doubt.set(node, truth(false));
    s.claim.set(node, claim);
    s.set_ballot(node, own, node);
    Action { given, guards, next: s }
}
