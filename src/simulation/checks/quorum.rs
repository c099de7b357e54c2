//! The condition under which a cluster owes a recovery.

use crate::protocol::{Node, NodeSet};

/// Whether some node has a quorum, none of it ahead of that node. A damaged node counts if that
/// node can give it back all that it held, and one in doubt if those whom it must ask are there.
pub fn can_elect<'a>(nodes: impl Iterator<Item = &'a Node> + Clone) -> bool {
    let has_quorum = |candidate: &Node| {
        let (roster, last) = (candidate.roster(), candidate.log().last());
        let members = nodes.clone().filter(|node| {
            !roster.is_impostor(node.id(), node.incarnation())
                && node.roster().member(node.id()).is_some()
        });
        let those = |test: &dyn Fn(&Node) -> bool| -> NodeSet {
            members.clone().filter(|node| test(node)).map(Node::id).collect()
        };
        let can_end_doubt = those(&|_| true).includes(roster.voters)
            || those(&Node::takes_part_in_elections).is_majority_of(roster.voters);
        let counted = those(&|node| match node.ballot().lost {
            _ if node.log().last() > last => false,
            Some(_) if node.is_in_doubt() => can_end_doubt,
            lost => lost <= Some(last),
        });
        counted.contains(candidate.id()) && candidate.is_quorum(counted)
    };
    nodes.clone().any(has_quorum)
}
