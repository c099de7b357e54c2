//! The majorities that servers and clients count outside an election.

use super::{Index, NodeId, NodeSet, Term};

impl NodeSet {
    /// Whether it holds more than half of `voters`. Any two such sets share a voter.
    pub fn is_majority_of(self, voters: Self) -> bool {
        2 * self.intersection(voters).len() > voters.len()
    }

    /// The highest index that a majority of these voters has reached.
    pub fn reached_by_majority(self, reached: impl Fn(NodeId) -> Index) -> Index {
        let as_far = |index| self.iter().filter(|&voter| reached(voter) >= index).collect::<Self>();
        let backed = self.iter().map(&reached).filter(|&index| as_far(index).is_majority_of(self));
        backed.max().unwrap_or_default()
    }
}

/// Whom one node takes for the processor, and since when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appointment {
    pub term: Term,
    /// Where the node's latest roster starts, or 0 if it has none of this term.
    pub roster: Index,
    pub processor: Option<NodeId>,
}

impl Appointment {
    /// Whether this processor has seen every commit, going by what each voter says, if it answers.
    ///
    /// A processor that is cut off with its sequencer takes itself for current a while longer. But
    /// whatever has committed without it has left a later appointment on a majority.
    pub fn is_confirmed(self, voters: NodeSet, known_to: impl Fn(NodeId) -> Option<Self>) -> bool {
        let is_no_other = |theirs: Self| {
            (theirs.term, theirs.roster) <= (self.term, self.roster)
                || (theirs.term, theirs.processor) == (self.term, self.processor)
        };
        let confirming = voters.iter().filter(|&voter| known_to(voter).is_some_and(is_no_other));
        confirming.collect::<NodeSet>().is_majority_of(voters)
    }
}
