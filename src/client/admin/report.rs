//! The state of a cluster, put together from what its nodes say.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::client::Silence;
use crate::config::{Fingerprint, Survival};
use crate::protocol::{Index, NodeId, NodeSet, Roster, Settings, Term};
use crate::service::{Busy, Condition, NodeDetails, NodeStatus};

#[derive(Clone, Debug)]
pub struct Report {
    /// The sequencer's roster; failing that, that of the longest log, or of the cluster file.
    pub roster: Arc<Roster>,
    /// The nodes that answered.
    pub nodes: BTreeMap<NodeId, NodeStatus>,
    /// What more they said. A node of release 0.1.0 says no more.
    pub details: BTreeMap<NodeId, NodeDetails>,
    pub(crate) fingerprints: BTreeMap<NodeId, Fingerprint>,
    /// What is known of the nodes that did not answer.
    pub silences: BTreeMap<NodeId, Silence>,
    /// A new cluster answered in place of this one.
    pub superseded: bool,
}

/// Why a cluster cannot commit now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    NoAnswer,
    /// A new cluster's first election needs every voter.
    Founding {
        missing: NodeSet,
    },
    TooFewVoters {
        missing: NodeSet,
    },
    TooFewSites {
        missing: NodeSet,
    },
    /// Enough nodes are up, but they have not elected one.
    NoSequencer,
    /// Commits wait for these, until they answer or leave the in-sync set.
    Awaiting(NodeSet),
    Busy(Busy),
}

impl Report {
    pub fn new(founding: &Arc<Roster>, answers: impl IntoIterator<Item = NodeStatus>) -> Self {
        let nodes = answers.into_iter().map(|status| (status.id, status)).collect();
        let mut report = Self {
            roster: Arc::clone(founding),
            nodes,
            details: BTreeMap::new(),
            fingerprints: BTreeMap::new(),
            silences: BTreeMap::new(),
            superseded: false,
        };
        let longest = report.nodes.values().max_by_key(|status| status.last);
        if let Some(best) = report.sequencer().or(longest) {
            report.roster = Arc::clone(&best.roster);
        }
        report
    }

    /// The node that says it is the sequencer, unless another follows one of a later term.
    pub fn sequencer(&self) -> Option<&NodeStatus> {
        let led = self.nodes.values().filter(|status| status.view.sequencer.is_some());
        let newest = led.max_by_key(|status| status.view.term)?;
        let claimant = self.nodes.get(&newest.view.sequencer?)?;
        (claimant.view.sequencer == Some(claimant.id)).then_some(claimant)
    }

    pub fn processor(&self) -> Option<NodeId> {
        self.sequencer()?.view.processor
    }

    pub fn term(&self) -> Option<Term> {
        let highest = self.nodes.values().map(|status| status.view.term).max();
        self.sequencer().map(|sequencer| sequencer.view.term).or(highest)
    }

    pub fn commit(&self) -> Option<Index> {
        self.nodes.values().map(|status| status.commit).max()
    }

    /// The nodes that answered and pass `test`.
    pub fn those(&self, test: impl Fn(&NodeStatus) -> bool) -> NodeSet {
        self.nodes.values().filter(|status| test(status)).map(|status| status.id).collect()
    }

    pub fn up(&self) -> NodeSet {
        self.those(|_| true)
    }

    /// The release that a node runs, if it answered.
    pub fn version(&self, node: NodeId) -> Option<&str> {
        let is_first = self.fingerprints.get(&node).is_some_and(Fingerprint::is_of_first_release);
        let told = self.details.get(&node).map(|details| details.version.as_str());
        told.or(is_first.then_some("0.1.0")).filter(|_| self.nodes.contains_key(&node))
    }

    /// The nodes that hold commits which the rest have lost, and so have another history.
    pub fn keeping_lost_commits(&self) -> NodeSet {
        self.those(|status| self.has(status.id, Condition::KEEPS_LOST_COMMITS))
    }

    /// Whether the node's application has failed, and has yet to get past the place.
    pub fn has_failed(&self, node: NodeId) -> bool {
        self.has(node, Condition::APPLICATION_FAILED)
    }

    fn has(&self, node: NodeId, kind: &str) -> bool {
        self.details.get(&node).is_some_and(|it| it.conditions.iter().any(|it| it.kind == kind))
    }

    /// The nodes that run on another data folder than the one that the roster records.
    pub fn replaced(&self) -> NodeSet {
        self.those(|status| self.roster.is_impostor(status.id, status.incarnation))
    }

    /// The members that are not counted: retired for silence, or new and still catching up.
    pub fn retired(&self) -> NodeSet {
        self.roster.everyone().minus(self.roster.voters)
    }

    /// The fewest nodes that explain all the disagreements between cluster files.
    pub fn mismatched(&self) -> NodeSet {
        // A node that has gone cannot take the blame, which must not then fall on the rest.
        let quarrels = |status: &NodeStatus| status.mismatched.intersection(self.up());
        let most_first = self.nodes.values().sorted_by_key(|it| quarrels(it).len()).rev();
        most_first.fold(NodeSet::EMPTY, |odd, status| {
            if odd.includes(quarrels(status)) { odd } else { odd.with(status.id) }
        })
    }

    /// The number of sites that quorums are being counted with.
    pub fn min_sites(&self) -> u8 {
        let lowest = self.nodes.values().map(|status| status.min_sites).min();
        self.sequencer().map(|it| it.min_sites).or(lowest).unwrap_or(self.roster.min_sites)
    }

    /// The voters that can take part in a quorum.
    pub fn able_voters(&self) -> NodeSet {
        let sick = self.those(|status| {
            let mut conditions =
                self.details.get(&status.id).into_iter().flat_map(|it| &it.conditions);
            status.repairing || status.flush_overdue || conditions.any(|it| it.uncounted)
        });
        let present = match self.sequencer() {
            Some(sequencer) => sequencer.in_touch,
            None => self.up().minus(self.mismatched()),
        };
        present.minus(sick).minus(self.replaced()).intersection(self.roster.voters)
    }

    /// How many more voters may fail at once, whichever they are, and leave a quorum.
    pub fn survivable_failures(&self) -> Option<usize> {
        self.survival().survivable_failures()
    }

    /// What any further loss would mean.
    pub fn survival(&self) -> Survival {
        let settings = Settings { min_sites: self.min_sites(), ..Settings::default() };
        Survival::new(&self.roster, self.able_voters(), settings)
    }

    /// None if the cluster can commit now.
    pub fn hindrance(&self) -> Option<Hindrance> {
        let able = self.able_voters();
        let missing = self.roster.voters.minus(able);
        if self.nodes.is_empty() {
            Some(Hindrance::NoAnswer)
        } else if self.roster.is_founding() && !missing.is_empty() {
            Some(Hindrance::Founding { missing })
        } else if let Some(sequencer) = self.sequencer() {
            self.hindrance_under(sequencer)
        } else if self.roster.shortfall(able, 1) > 0 {
            Some(Hindrance::TooFewVoters { missing })
        } else if self.roster.shortfall(able, self.min_sites()) > 0 {
            Some(Hindrance::TooFewSites { missing })
        } else {
            Some(Hindrance::NoSequencer)
        }
    }

    fn hindrance_under(&self, sequencer: &NodeStatus) -> Option<Hindrance> {
        let stuck = self.those(|status| status.flush_overdue).union(self.replaced());
        // An `Ack` to the sequencer may linger, so a new one can commit before it has heard everyone.
        let is_idle = sequencer.commit == sequencer.last.index;
        let done =
            self.those(|status| is_idle && status.view.current && status.last == sequencer.last);
        let mut awaited = self.roster.in_sync.minus(sequencer.in_touch.union(done).minus(stuck));
        let processor = self.nodes.get(&self.roster.processor);
        if !processor.is_some_and(|it| it.view.current && it.view.term == sequencer.view.term) {
            awaited = awaited.with(self.roster.processor);
        }
        // A cluster that is overloaded is committing as fast as it can.
        let busy = sequencer.busy.filter(|&busy| busy != Busy::Overloaded).map(Hindrance::Busy);
        busy.or((!awaited.is_empty()).then_some(Hindrance::Awaiting(awaited)))
    }
}
