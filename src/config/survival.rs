//! What a layout survives, by the core's own rules for quorums.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::Cluster;
use crate::protocol::{NodeSet, Roster, Settings};

/// What it means for commits to lose some nodes at once, disks and all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// The rest are a quorum.
    GoesOn,
    /// The rest are no quorum, but every commit is on one of their disks.
    Stops,
    /// The rest are no quorum, and the lost nodes may have committed without them.
    MayLose,
}

impl Loss {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::GoesOn => "commits go on",
            Self::Stops => "commits stop, and none is lost",
            Self::MayLose => "commits stop, and some may be lost",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Survival {
    roster: Roster,
    able: NodeSet,
    settings: Settings,
}

impl Survival {
    /// For a cluster under `roster`, in which the voters `able` still work.
    pub fn new(roster: &Roster, able: NodeSet, settings: Settings) -> Self {
        Self { roster: roster.clone(), able, settings }
    }

    /// For a cluster that has started, and in which every node works and votes.
    pub fn of(cluster: &Cluster) -> Self {
        let layout = cluster.layout();
        let able = layout.voters;
        Self { roster: Roster { in_sync: able, ..layout }, able, settings: cluster.settings() }
    }

    /// The roster by which sets of nodes are numbered.
    pub fn roster(&self) -> &Roster {
        &self.roster
    }

    pub fn loss(&self, lost: NodeSet) -> Loss {
        if !self.is_fatal(lost) {
            Loss::GoesOn
        } else if self.can_commit_alone(lost) {
            Loss::MayLose
        } else {
            Loss::Stops
        }
    }

    /// What the loss of each whole site means.
    pub fn sites(&self) -> BTreeMap<&str, Loss> {
        let members = self.roster.members.iter();
        members.map(|it| (&*it.site, self.loss(self.roster.neighbours(it.id)))).collect()
    }

    /// How many more voters may fail at once, whichever they are. None if there is no quorum now.
    pub fn survivable_failures(&self) -> Option<usize> {
        self.fatal_sets().next()?.len().checked_sub(1)
    }

    /// Each set whose loss stops commits, and would not with any node left out. Smaller come first.
    pub fn fatal_sets(&self) -> impl Iterator<Item = NodeSet> {
        let sets = self.able.iter().powerset().map(NodeSet::from_iter);
        sets.filter(|&lost| {
            self.is_fatal(lost) && lost.iter().all(|node| !self.is_fatal(lost.without(node)))
        })
    }

    fn is_fatal(&self, lost: NodeSet) -> bool {
        self.roster.shortfall(self.able.minus(lost), self.settings.min_sites) > 0
    }

    /// A commit waits for a quorum at the least, of all the voters or of those left once others
    /// were retired. Keeping more than one other voter only makes that harder for `nodes`.
    fn can_commit_alone(&self, nodes: NodeSet) -> bool {
        let all = self.roster.voters;
        let fewest = all.iter().map(|other| nodes.intersection(all).with(other));
        let shrunk = fewest.filter(|&voters| self.roster.may_shrink_to(voters, &self.settings));
        [all].into_iter().chain(shrunk).any(|voters| {
            Roster { voters, ..self.roster.clone() }.shortfall(nodes, self.settings.min_sites) == 0
        })
    }
}
