//! Quick scopes in which a disk loses what its node had promised.

use super::{THREE, crashing, established, failing_over, leave_behind};
use crate::models::Budget::Most;
use crate::models::Property::{CommandCommits, DoubtEnds, RepairedFromPeer, SecondTermCommits};
use crate::models::cluster::call_to_endorse;
use crate::models::{Act, Bounds, Choosing, Properties, Scope};
use crate::protocol::{NodeId, Term};

pub fn all() -> Vec<Scope> {
    vec![peer_repair(), both_damaged(), rollback(), after_doubt(), rollback_vote()]
}

fn peer_repair() -> Scope {
    let summary = "The sequencer of three is dead; damage may cut the log of one survivor, which copies the other's, one entry at a time, so that they can elect.";
    let (mut scope, nodes @ [a1, b1, _]) = established("peer-repair", summary, THREE);
    scope.settings.limits.batch = 1;
    scope.opening.extend([Act::Propose(a1), Act::Settle(nodes.into()), Act::Lose]);
    let expects = failing_over(&[RepairedFromPeer]);
    Scope { bounds: crashing(2), dead: vec![a1], damaged: vec![b1], expects, ..scope }
}

fn both_damaged() -> Scope {
    let summary = "The sequencer of three is dead, and one survivor is behind; damage may cut the logs of both.";
    let (mut scope, [a1, b1, c1]) = established("both-damaged", summary, THREE);
    scope.opening.extend(leave_behind(c1, &[a1, b1]));
    let expects = failing_over(&[RepairedFromPeer]);
    Scope { bounds: crashing(2), dead: vec![a1], damaged: vec![b1, c1], expects, ..scope }
}

fn rollback() -> Scope {
    let summary = "Two of three are in sync and take an entry; the disk of one may go back to before it, around the election of term 2.";
    let (mut scope, [a1, b1, c1]) = established("rollback", summary, THREE);
    scope.opening.extend(leave_behind(c1, &[a1, b1]));
    scope.opening.extend([Act::Propose(a1), Act::Settle(vec![a1])]);
    let bounds = Bounds { terms: Term(2), endorse: Choosing::Agreed, ..Bounds::default() };
    let expects = Properties::of(&[DoubtEnds, CommandCommits, SecondTermCommits]);
    Scope { bounds, rolled_back: vec![b1], expects, ..scope }
}

fn after_doubt() -> Scope {
    let mut scope = rollback();
    scope.name = "after-doubt".into();
    scope.summary = "As rollback, through term 3; the node that lacks the entry may be endorsed before, during or after the doubt.".into();
    let nodes @ [.., behind] = [0, 1, 2].map(NodeId::new);
    for term in [Term(1), Term(2)] {
        scope.orders.extend(nodes.map(|node| (node, call_to_endorse(term, behind))));
    }
    Scope {
        bounds: Bounds { terms: Term(3), endorse: Choosing::Told, ..Bounds::default() },
        ..scope
    }
}

fn rollback_vote() -> Scope {
    let summary = "Three nodes may endorse anyone for term 2; the disk of one may go back to before its vote.";
    let (mut scope, [_, b1, _]) = established("rollback-vote", summary, THREE);
    scope.opening.push(Act::Lose);
    let bounds = Bounds { inquiries: Most(1), endorse: Choosing::Anyone, ..crashing(2) };
    Scope { bounds, rolled_back: vec![b1], expects: failing_over(&[DoubtEnds]), ..scope }
}
