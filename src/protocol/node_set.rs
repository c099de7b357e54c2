//! Sets of nodes.

use core::{fmt, iter};

use serde::{Deserialize, Serialize};

use super::NodeId;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeSet(u64);

impl NodeSet {
    pub const EMPTY: Self = Self(0);

    pub fn of(node: NodeId) -> Self {
        Self(1 << node.number())
    }

    #[must_use]
    pub fn with(self, node: NodeId) -> Self {
        self.union(Self::of(node))
    }

    #[must_use]
    pub fn without(self, node: NodeId) -> Self {
        self.minus(Self::of(node))
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[must_use]
    pub fn minus(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn contains(self, node: NodeId) -> bool {
        self.includes(Self::of(node))
    }

    pub fn includes(self, other: Self) -> bool {
        other.minus(self).is_empty()
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    pub fn first(self) -> Option<NodeId> {
        NodeId::try_from(self.0.trailing_zeros() as u8).ok()
    }

    /// Lowest number first.
    pub fn iter(mut self) -> impl Iterator<Item = NodeId> + Clone {
        iter::from_fn(move || self.first().inspect(|&node| self = self.without(node)))
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        nodes.into_iter().fold(Self::EMPTY, Self::with)
    }
}

impl fmt::Debug for NodeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(NodeId::number)).finish()
    }
}
