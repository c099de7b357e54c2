//! Who is enough.

use super::node::Node;
use super::{NodeSet, Roster};

impl Roster {
    /// How many more voters `nodes` needs, at the least, to be a majority that spans `min_sites`.
    ///
    /// A new cluster needs every voter. Otherwise a node whose disk was replaced and one that had
    /// never started could begin a second history.
    pub fn shortfall(&self, nodes: NodeSet, min_sites: u8) -> usize {
        let counted = nodes.intersection(self.voters);
        let needed = if self.is_founding() { self.voters.len() } else { self.voters.len() / 2 + 1 };
        let missing_sites = usize::from(min_sites).saturating_sub(self.sites(counted));
        needed.saturating_sub(counted.len()).max(missing_sites)
    }
}

impl Node {
    /// The number of sites that this node counts with. Waiving it is safe, since agreement rests
    /// only on majorities overlapping.
    pub fn min_sites(&self) -> u8 {
        if self.waived { 1 } else { self.roster().min_sites }
    }

    /// Whether `nodes` is a quorum of this node's latest roster.
    pub fn is_quorum(&self, nodes: NodeSet) -> bool {
        self.roster().shortfall(nodes, self.min_sites()) == 0
    }
}
