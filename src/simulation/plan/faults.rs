//! What can be done to a run.

use std::time::Duration;

use crate::protocol::NodeId;
use crate::simulation::{TrafficSet, Trigger};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub at: Duration,
    /// It ends at the calm, if that is sooner. A node that it stopped is then started again.
    pub lasts: Duration,
    /// Whose nodes the targets name.
    pub cluster: usize,
    pub target: Target,
    pub harm: Harm,
}

/// Whom a fault strikes, as things stand when it does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Node(NodeId),
    /// One of the present members, at random.
    AnyMember,
    /// Likewise, but one whose vote is with the sequencer, if there is such a replica.
    Elector,
    /// The latest, whether or not it still has the role.
    Sequencer,
    Processor,
    /// The first node to do this once the fault is due, straight after that turn.
    Next(Trigger),
    /// This target, once the fault is due, those before it have struck, and the cluster comes to a
    /// state that the run has not met. A change of members is tried for as long as the fault lasts.
    AtNewState(Box<Self>),
    /// Each node whose number, modulo 16, is a set bit.
    Several(u16),
    Nodes,
    /// Every node and actor there, of any cluster.
    Site(String),
    Actor(usize),
    Everyone,
}

/// An actor is harmed only by the network, by freezing and by [`Self::Kill`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Harm {
    /// Nothing passes between the target and the rest of these.
    Cut(Target),
    /// Nothing passes from the target to the rest of these.
    Mute(Target),
    /// Nothing passes to the target from the rest of these.
    Deafen(Target),
    /// This percentage of its messages is lost, in both directions.
    Lose(u32),
    /// Its messages take up to this much longer, in both directions.
    Delay(Duration),
    /// Its peers' messages of these kinds wait until the fault ends, and then come in a rush. So do
    /// all its datagrams.
    Stall(TrafficSet),
    /// This many entries are proposed to it at once.
    Flood(usize),
    /// It loses any part of what was not flushed, perhaps in the middle of a job.
    PowerCut,
    /// Only the process dies, perhaps in the middle of a job.
    Kill,
    /// It hands over its roles, and stops cleanly.
    Stop,
    Freeze,
    /// Each job takes up to this much longer.
    SlowDisk(Duration),
    HungDisk,
    /// The disk has only this many bytes left.
    FullDisk(u64),
    /// One write or flush fails, or all after the next few.
    FailingDisk,
    /// A byte of its journal or a snapshot decays, unless half of the voters would then be harmed.
    Damage,
    /// It is killed, and the last block of its journal decays, within the same limit.
    DamageEnd,
    /// Its folder is copied. When the fault ends, the copy is put back, within the same limit.
    RollBack,
    /// It is killed, and its folder is copied to another disk. Nothing is lost.
    Move,
    /// It comes back under its old number with an empty disk, within the same limit.
    Wipe,
    /// The disk reports flushes that a crash then undoes. No protocol survives that: it is here
    /// to show that the checks can fail.
    LyingDisk,
    /// From here on, these are operators' orders about the target.
    Switchover,
    Prefer,
    Waive,
    /// A node is added to the target's site.
    Add,
    Remove,
    Replace,
}
