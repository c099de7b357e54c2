//! The safety properties follow from the invariants, in any state that a run can reach.

use crate::argument::{Argument, Known, values};
use crate::formula::{Bool, Value, exists, forall};
use crate::invariants::{committed_stays, consequences, single_leader};
use crate::state::State;
use crate::vocabulary::*;

#[test]
fn the_invariants_imply_safety() {
    let s = &State::any();
    let Some(argument) = &Argument::about(s) else { return };
    let near = voters_are_near(argument, s);
    let single = one_winner_unless_a_commit_is_lost(argument, s, &near);
    let stays = no_commit_is_lost(argument, s, &near, &single);
    let safe = consequences(s)
        .map(|(name, holds)| argument.show(name, &[single.clone(), stays.clone()], holds));
    agreement(argument, s, &safe);
    site_durable(argument, s, &stays);
}

/// `log` has the commit that allowed the last change of voters in `other`.
fn knows(log: Entry, other: Entry) -> Bool {
    last_change(other).is(root()) | holds(log, basis(last_change(other)))
}

/// Two logs that know that much of each other are at most one change of voters apart.
fn voters_are_near(argument: &Argument, s: &State) -> Known {
    let claim = |(a, b)| {
        (s.made.at(a) & s.made.at(b) & knows(a, b) & knows(b, a))
            .implies(are_near(voters(a), voters(b)))
    };
    argument.show_for_all("voters are near", claim, |(a, b)| {
        let changes = |log| {
            let (change, basis) = (last_change(log), basis(last_change(log)));
            values![log, change, basis, last_change(basis), term(change), term(basis)]
        };
        let rest = values![root(), s.tip.at(reign(last_change(a)))];
        let facts = argument.cite("prefix maker rising voters latest change settled");
        vec![facts.at(&[&changes(a)[..], &changes(b), &rest].concat())]
    })
}

/// No commit of a term below `limit` is missing from a later winner's log.
fn none_lost_below(s: &State, limit: Term) -> Bool {
    forall(|(entry, r)| below(term(entry), limit).implies(committed_stays(s, entry, r)))
}

/// Two winners of a term both have every earlier commit. So their voters are near, their majorities
/// meet, and someone has voted twice.
fn one_winner_unless_a_commit_is_lost(argument: &Argument, s: &State, near: &Known) -> Known {
    let claim = |(r, u)| none_lost_below(s, term_of(r)).implies(single_leader(s, r, u));
    argument.show_for_all("one winner, unless an earlier commit is lost", claim, |(r, u)| {
        let facts = "founded base prefix rising voters change won won-by one-vote majorities-meet";
        vec![argument.cite(facts), near.at(&values![base(r), base(u)])]
    })
}

/// `committed-stays`. If any commit is lost, take the earliest, `e`, and the first reign to be won
/// without it, `r`. Someone both acknowledged `e` and voted for `r`, so `r` has `e` after all.
fn no_commit_is_lost(argument: &Argument, s: &State, near: &Known, single: &Known) -> Known {
    // A run has made only so many entries, and won only so many reigns.
    let is_lost = |(e, r)| !committed_stays(s, e, r);
    let is_earlier = |(a, r): (Entry, _), (b, u): (Entry, _)| {
        below(term(a), term(b)) | holds(b, a) & (!a.is(b) | wins_before(r, u))
    };
    let ((e, r), least) = argument.minimal(is_lost, (is_earlier, argument.cite("decided rising")));
    let step =
        |name, from: &[Known], goal| argument.show(name, from, is_lost((e, r)).implies(goal));
    let (won_with, from_least) = (base(r), [least.clone(), argument.cite("")]);

    let earlier = step("no earlier term loses a commit", &from_least, none_lost_below(s, term(e)));
    let goal = single_leader(s, reign(e), reign(won_with));
    let from = [earlier, single.at(&values![reign(e), reign(won_with)])];
    let one_winner = step("the entry's term has one winner", &from, goal);

    let logs = values![root(), e, won_with, base(reign(e)), base(reign(won_with))];
    let reigns = values![founding(), r, reign(e), reign(won_with)];
    let terms = values![term_of(founding()), term_of(r), term(e), term(won_with)];
    let nearby = [&logs[..], &reigns, &terms, &values![s.tip.at(reign(e))]].concat();
    let changes = |log| {
        let basis = basis(last_change(log));
        values![last_change(log), basis, term(basis), reign(basis)]
    };
    let wider = [&nearby[..], &changes(e), &changes(won_with)].concat();
    let from = [
        argument.cite("founded base prefix maker rising voters change won decided").at(&wider),
        least.at(&wider),
        one_winner.clone(),
        near.at(&values![e, won_with]),
    ];
    let goal = !r.is(founding()) & are_near(voters(e), voters(won_with));
    let voters_near = step("the two sets of voters are near", &from, goal);

    let is_in_both = |node| member(node, in_sync(e)) & member(node, quorum(r));
    let from = [argument.cite("won decided in-sync majorities-meet"), voters_near.clone()];
    let overlap = step("someone both acknowledged and voted", &from, exists(is_in_both));

    let showed = |log| s.made.at(log) & holds(log, e) & not_ahead(log, won_with);
    let from = [argument.cite("vote won-by decided-by shows"), least.clone(), overlap, voters_near];
    let shown = step("its log had the entry, and was not ahead", &from, exists(showed));

    let claim = |log| showed(log).implies(committed_stays(s, e, r));
    let kept = argument.show_for_all("so the winner's log has it", claim, |log| {
        let nearby = [&nearby[..], &values![log, reign(log), term(log)]].concat();
        let facts = argument.cite("base maker rising won decided");
        vec![facts.at(&nearby), least.at(&nearby), one_winner]
    });
    let goal = forall(|(e, r)| committed_stays(s, e, r));
    argument.show("no commit is lost", &[least, shown, kept], goal)
}

/// `agreement`: of the logs that any two nodes take as committed, one has all of the other.
fn agreement(argument: &Argument, s: &State, safe: &[Known]) {
    let in_line = |a, b| holds(a, b) | holds(b, a);
    let goal = forall(|(a, b)| (s.decided.at(a) & s.decided.at(b)).implies(in_line(a, b)));
    let from = [safe, &[argument.cite("maker decided")]].concat();
    let decided = argument.show("decided entries are on one log", &from, goal);
    let goal = forall(|(n, m)| in_line(s.commit.at(n), s.commit.at(m)));
    argument.show("agreement", &[decided, argument.cite("commit")], goal);
}

/// `site-durable`: unless its roster is relaxed, a decided entry outlives the loss of fewer sites
/// than `min_sites`. It is on a disk elsewhere, or that node knows that it is damaged.
fn site_durable(argument: &Argument, s: &State, stays: &Known) {
    let goal = forall(|(entry, outage)| {
        let has_it = |node| {
            let is_there = s.damaged.at(node) | holds(s.log.at(node), entry);
            outlives(node, outage) & holds(s.claim.at(node), entry) & is_there
        };
        (s.decided.at(entry) & !relaxed(entry)).implies(exists(has_it))
    });
    let facts = argument.cite("decided decided-by in-sync keeps doubt some-site-outlives");
    argument.show("site-durable", &[facts, stays.clone()], goal);
}
