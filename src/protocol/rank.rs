//! Which of two credentials is the better.

use core::cmp::Reverse;

use super::{Credential, NodeId};

impl Credential {
    /// The lowest rank wins. Rank steers the choice among nodes that are up to date; it never
    /// decides safety.
    pub fn rank(&self, node: NodeId) -> impl Ord + use<> {
        (!self.backed, Reverse(self.txid), self.standby, self.faults, !self.preferred, node)
    }
}
