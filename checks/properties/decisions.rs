//! What storage, `takeover`, `tail` and the servers ask the core, against plain definitions.

use diarchy::protocol::{
    Appointment, Ballot, Index, NodeId, NodeSet, Objection, Roster, Survivor, Takeover, Term, Txid,
};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;

use super::quorum::subsets;
use super::{member, seeded};

const MOST: usize = 5;

fn nodes() -> impl Strategy<Value = NodeSet> {
    vec(0..MOST as u8, 0..8).prop_map(|numbers| numbers.into_iter().map(NodeId::new).collect())
}

fn txids() -> impl Strategy<Value = Txid> {
    (0..3u64, 0..3u64).prop_map(|(term, index)| Txid { term: Term(term), index: Index(index) })
}

fn majorities(voters: NodeSet) -> Vec<NodeSet> {
    subsets(voters).into_iter().filter(|set| set.len() > voters.minus(*set).len()).collect()
}

fn appointments() -> impl Strategy<Value = Appointment> {
    (0..3u64, 0..3u64, option::of(0..2u8)).prop_map(|(term, roster, processor)| Appointment {
        term: Term(term),
        roster: Index(roster),
        processor: processor.map(NodeId::new),
    })
}

/// A cluster that has started, in up to three sites, and those of its members that answer.
fn wrecks() -> impl Strategy<Value = (Roster, Vec<Survivor>)> {
    let rare = || prop::bool::weighted(0.15);
    let survivor =
        (txids(), [rare(), rare(), rare(), rare()], option::weighted(0.2, 0..MOST as u8));
    (vec((0..3u8, option::weighted(0.6, survivor)), 1..=MOST), 1..=2u8).prop_map(
        |(drawn, min_sites)| {
            let members = (0..).zip(&drawn).map(|(number, it)| member(number, it.0)).collect();
            let mut roster = Roster::founding(members, min_sites, "s0".into());
            roster.in_sync = roster.voters;
            let survivors = (0..).zip(drawn).filter_map(|(number, (_, survivor))| {
                let (last, [is_stuck, is_repairing, is_impostor, is_outvoted], rival) = survivor?;
                Some(Survivor {
                    id: NodeId::new(number),
                    last,
                    applied: Index::ZERO,
                    is_able: !(is_stuck || is_repairing || is_impostor),
                    is_repairing,
                    is_impostor,
                    is_outvoted,
                    differs_from: rival.into_iter().map(NodeId::new).collect(),
                })
            });
            (roster, survivors.collect())
        },
    )
}

fn those(survivors: &[Survivor], test: impl Fn(&Survivor) -> bool) -> NodeSet {
    survivors.iter().filter(|it| test(it)).map(|it| it.id).collect()
}

/// Those that are outvoted, and both sides of each difference between two that are not.
fn diverged(survivors: &[Survivor]) -> NodeSet {
    let standing = those(survivors, |it| !it.is_outvoted);
    let mut diverged = those(survivors, |it| it.is_outvoted);
    for one in survivors.iter().filter(|it| !it.is_outvoted) {
        for other in one.differs_from.intersection(standing).iter() {
            diverged = diverged.with(one.id).with(other);
        }
    }
    diverged
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_majority_outnumbers_the_other_voters(set in nodes(), voters in nodes()) {
        let outnumbers = majorities(voters).iter().any(|&majority| set.includes(majority));
        prop_assert_eq!(set.is_majority_of(voters), outnumbers);
    }

    #[test]
    fn the_index_that_is_backed_is_the_best_of_any_majoritys_slowest(
        voters in nodes(),
        indexes in vec(0..4u64, MOST),
    ) {
        let reached = |node: NodeId| Index(indexes[usize::from(node.number())]);
        let slowest = majorities(voters).into_iter().filter_map(|it| it.iter().map(reached).min());
        prop_assert_eq!(voters.reached_by_majority(reached), slowest.max().unwrap_or_default());
    }

    #[test]
    fn a_processor_is_confirmed_only_if_no_majority_can_have_replaced_it(
        own in appointments(),
        voters in nodes().prop_filter("there is a voter", |it| !it.is_empty()),
        known in vec(option::of(appointments()), MOST),
    ) {
        let known_to = |node: NodeId| known[usize::from(node.number())];
        let may_know_another = |node| known_to(node).is_none_or(|it| {
            it.term > own.term
                || (it.term == own.term && it.roster > own.roster && it.processor != own.processor)
        });
        let is_clear = |majority: &NodeSet| !majority.iter().any(may_know_another);
        prop_assert_eq!(own.is_confirmed(voters, known_to), majorities(voters).iter().any(is_clear));
    }

    #[test]
    fn damage_leaves_a_node_out_of_elections_until_it_is_as_far_as_it_ever_was(
        (term, has_voted) in (0..3u64, any::<bool>()),
        lost in option::of(prop_oneof![4 => txids(), 1 => Just(Txid::UNKNOWN)]),
        (highest, last) in (txids(), txids()),
    ) {
        let before = Ballot { term: Term(term), vote: has_voted.then_some(NodeId::new(0)), lost };
        let after = before.after_damage(highest, last);
        let furthest = [highest, last].into_iter().chain(lost).max().unwrap();
        prop_assert_eq!(after.lost, (furthest != last).then_some(furthest));
        let promise = if last.term > before.term { (last.term, None) } else { (before.term, before.vote) };
        prop_assert_eq!((after.term, after.vote), promise);
    }

    #[test]
    fn a_takeover_is_offered_only_where_it_helps((roster, survivors) in wrecks()) {
        let has_majority = |nodes: NodeSet| majorities(roster.voters).iter().any(|&it| nodes.includes(it));
        let (up, able) = (those(&survivors, |_| true), those(&survivors, |it| it.is_able));
        let expected = if has_majority(able) && roster.sites(able) < roster.min_sites.into() {
            Some(Ok(Takeover::Waiver))
        } else if up == roster.voters || has_majority(those(&survivors, |it| !it.is_repairing)) {
            Some(Err(Objection::MajorityAnswers))
        } else {
            (diverged(&survivors) == up).then_some(Err(Objection::Diverged))
        };
        let plan = Some(roster.plan_takeover(&survivors));
        prop_assert_eq!(plan.filter(|it| !matches!(it, Ok(Takeover::Secession { .. }))), expected);
    }

    #[test]
    fn a_secession_copies_the_best_sound_log_and_warns_of_all_that_it_can_lack(
        (roster, survivors) in wrecks(),
    ) {
        let plan = roster.plan_takeover(&survivors);
        if let Ok(Takeover::Secession { source, may_lose_commits, lost_could_take_over }) = plan {
            let last = survivors.iter().find(|it| it.id == source).unwrap().last;
            let diverged = diverged(&survivors);
            prop_assert!(!diverged.contains(source));
            prop_assert!(diverged.includes(those(&survivors, |it| it.last > last)));

            let intact = those(&survivors, |it| !it.is_repairing && !it.is_impostor);
            let witnesses = intact.intersection(those(&survivors, |it| it.last <= last));
            let avoids = |set: &NodeSet, nodes| set.intersection(nodes).is_empty();
            let mut spanning = subsets(roster.voters);
            spanning.retain(|&set| roster.sites(set) >= roster.min_sites.into());
            prop_assert_eq!(may_lose_commits, spanning.iter().any(|set| avoids(set, witnesses)));
            let could = majorities(roster.voters).iter().any(|set| avoids(set, intact));
            prop_assert_eq!(lost_could_take_over, could);
        }
    }
}
