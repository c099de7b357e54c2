//! Who belongs to the cluster, who is counted, and who must acknowledge.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{Incarnation, NodeId, NodeSet};

/// The most members that a cluster may have.
pub const MAX_MEMBERS: usize = 15;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Member {
    pub id: NodeId,
    pub name: String,
    pub site: String,
    /// `HOST:PORT`. The core only carries it.
    pub address: String,
    /// A standby gets every entry, but commits wait for it only while the rest are no quorum.
    pub standby: bool,
    /// Recorded from the member's first `Vote` or `Ack`, and never changed.
    pub incarnation: Option<Incarnation>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Roster {
    /// Everyone who is sent the log, in order of admission.
    pub members: Vec<Member>,
    /// Who is counted.
    pub voters: NodeSet,
    /// Who must all acknowledge an entry: the sequencer, the processor and a quorum.
    pub in_sync: NodeSet,
    /// Who commits, answers clients and sends outputs on.
    pub processor: NodeId,
    /// How many sites a quorum must span.
    pub min_sites: u8,
    /// Where the sequencer should be, all else being equal.
    pub preferred_site: String,
    /// Whom this roster took out of `in_sync` for silence or lag. Each counts that as a fault.
    pub dropped: NodeSet,
    /// The number given out last, so that a replacement never gets the one it replaces.
    pub newest: NodeId,
}

impl Roster {
    /// The roster of a cluster that has had no sequencer: everyone votes, and nobody is in sync.
    ///
    /// # Panics
    /// If there are no members.
    pub fn founding(members: Vec<Member>, min_sites: u8, preferred_site: String) -> Self {
        let newest = members.last().expect("a cluster has a member").id;
        Self {
            voters: members.iter().map(|member| member.id).collect(),
            in_sync: NodeSet::EMPTY,
            processor: newest,
            dropped: NodeSet::EMPTY,
            members,
            min_sites,
            preferred_site,
            newest,
        }
    }

    pub fn is_founding(&self) -> bool {
        self.in_sync.is_empty()
    }

    pub fn member(&self, id: NodeId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }

    pub fn named(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }

    /// The members that pass `test`.
    pub fn those(&self, test: impl Fn(&Member) -> bool) -> NodeSet {
        self.members.iter().filter(|member| test(member)).map(|member| member.id).collect()
    }

    pub fn everyone(&self) -> NodeSet {
        self.those(|_| true)
    }

    pub fn standbys(&self) -> NodeSet {
        self.those(|member| member.standby)
    }

    /// The members in the same site as `id`, itself included.
    pub fn neighbours(&self, id: NodeId) -> NodeSet {
        let site = self.member(id).map(|member| &member.site);
        self.those(|member| Some(&member.site) == site)
    }

    /// The members in the preferred site.
    pub fn preferred(&self) -> NodeSet {
        self.those(|member| member.site == self.preferred_site)
    }

    /// How many sites the members among `nodes` are in.
    pub fn sites(&self, nodes: NodeSet) -> usize {
        let is_first_of_site =
            |&id: &NodeId| self.neighbours(id).intersection(nodes).first() == Some(id);
        nodes.iter().filter(is_first_of_site).count()
    }

    /// Whether the sender uses the number of a member whose data it does not have.
    pub fn is_impostor(&self, id: NodeId, incarnation: Incarnation) -> bool {
        let recorded = self.member(id).and_then(|member| member.incarnation);
        recorded.is_some_and(|recorded| recorded != incarnation)
    }
}
