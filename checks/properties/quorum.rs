//! Sets of nodes against `BTreeSet`, and quorum arithmetic against counting by hand.

use std::collections::BTreeSet;

use diarchy::protocol::{Index, NodeId, NodeSet, Roster, Term, Txid};
use proptest::collection::{btree_map, btree_set};
use proptest::prelude::*;

use super::{member, seeded};

fn set(numbers: &BTreeSet<u8>) -> NodeSet {
    numbers.iter().copied().map(NodeId::new).collect()
}

/// Up to seven members in up to four sites, of which the first and any others vote.
fn rosters() -> impl Strategy<Value = Roster> {
    let members = btree_map(0..NodeId::COUNT, (0..4u8, any::<bool>()), 1..=7);
    (members, any::<bool>()).prop_map(|(drawn, is_founding)| {
        let members = drawn.iter().map(|(&number, &(site, _))| member(number, site)).collect();
        let mut roster = Roster::founding(members, 1, "s0".into());
        if !is_founding {
            roster.in_sync = NodeSet::of(roster.members[0].id);
            roster.voters = roster.those(|it| drawn[&it.id.number()].1).union(roster.in_sync);
        }
        roster
    })
}

pub fn subsets(nodes: NodeSet) -> Vec<NodeSet> {
    nodes.iter().fold(vec![NodeSet::EMPTY], |sets, node| {
        sets.into_iter().flat_map(|set| [set, set.with(node)]).collect()
    })
}

fn is_quorum_by_hand(roster: &Roster, nodes: NodeSet, min_sites: u8) -> bool {
    let voters = roster.members.iter().filter(|member| roster.voters.contains(member.id));
    let (present, absent): (Vec<_>, Vec<_>) = voters.partition(|it| nodes.contains(it.id));
    let sites: BTreeSet<_> = present.iter().map(|member| &member.site).collect();
    let are_enough =
        if roster.is_founding() { absent.is_empty() } else { present.len() > absent.len() };
    are_enough && sites.len() >= min_sites.into()
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_node_set_is_a_set(
        one in btree_set(0..NodeId::COUNT, 0..40),
        other in btree_set(0..NodeId::COUNT, 0..3),
    ) {
        let (a, b) = (set(&one), set(&other));
        prop_assert_eq!(a.union(b), set(&(&one | &other)));
        prop_assert_eq!(a.intersection(b), set(&(&one & &other)));
        prop_assert_eq!(a.minus(b), set(&(&one - &other)));
        prop_assert_eq!(a.includes(b), one.is_superset(&other));
        prop_assert_eq!((b.len(), b.is_empty()), (other.len(), other.is_empty()));
        prop_assert_eq!(format!("{a:?}"), format!("{one:?}"));
    }

    #[test]
    fn the_shortfall_is_the_fewest_voters_that_complete_a_quorum(
        roster in rosters(),
        min_sites in 1..4u8,
    ) {
        let all = subsets(roster.everyone());
        let quorums: Vec<_> =
            all.iter().filter(|&&nodes| is_quorum_by_hand(&roster, nodes, min_sites)).collect();
        for &nodes in &all {
            let shortfall = roster.shortfall(nodes, min_sites);
            match quorums.iter().map(|quorum| quorum.minus(nodes).len()).min() {
                Some(fewest) => prop_assert_eq!(shortfall, fewest),
                None => prop_assert!(shortfall > 0),
            }
        }
    }

    #[test]
    fn quorums_overlap_across_a_change_of_one_voter(roster in rosters()) {
        let quorums = |roster: &Roster| -> Vec<_> {
            subsets(roster.voters).into_iter().filter(|&it| roster.shortfall(it, 1) == 0).collect()
        };
        let before = quorums(&roster);
        for node in roster.everyone().iter() {
            let after = quorums(&Roster { voters: roster.voters.with(node), ..roster.clone() });
            for &old in &before {
                prop_assert!(after.iter().all(|new| !new.intersection(old).is_empty()));
            }
        }
    }
}

#[test]
fn node_numbers_end_at_63() {
    assert_eq!(NodeId::try_from(63).map(NodeId::number), Ok(63));
    assert!(NodeId::try_from(64).is_err());
}

#[test]
fn a_txid_is_ordered_and_written_term_first() {
    let (earlier, later) =
        (Txid { term: Term(1), index: Index(9) }, Txid { term: Term(2), index: Index(3) });
    assert!(earlier < later);
    assert_eq!(later.to_string(), "2:3");
}
