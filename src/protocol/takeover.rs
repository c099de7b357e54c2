//! What the survivors of a lost site may do, once they are no quorum.

use super::{Index, NodeId, NodeSet, Roster, Txid};

/// What a node that answered says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Survivor {
    pub id: NodeId,
    pub last: Txid,
    pub applied: Index,
    /// It could take part in a quorum now.
    pub is_able: bool,
    /// It may lack commits: it has lost data, is in doubt, or is frozen with another history.
    pub is_repairing: bool,
    /// The roster records another data folder for its number.
    pub is_impostor: bool,
    /// Its application is known to have computed wrongly.
    pub is_outvoted: bool,
    /// The nodes whose replies or outputs differ from its own.
    pub differs_from: NodeSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takeover {
    /// They are a majority, and need only waive `min_sites`. That loses nothing.
    Waiver,
    /// They stop for good, and a new cluster starts from the log and state of `source`.
    Secession {
        source: NodeId,
        /// The others may have committed entries that `source` lacks.
        may_lose_commits: bool,
        /// The others are a majority, so they may have gone on under a waiver.
        lost_could_take_over: bool,
    },
}

/// Why there may be no takeover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    /// A majority answers, and lacks something other than sites.
    MajorityAnswers,
    /// Every survivor's application has diverged, or may be the one that has.
    Diverged,
}

fn those(survivors: &[Survivor], test: impl Fn(&Survivor) -> bool) -> NodeSet {
    survivors.iter().filter(|it| test(it)).map(|it| it.id).collect()
}

/// Where two differ and neither is outvoted, nothing shows which is right.
fn is_suspect(node: &Survivor, survivors: &[Survivor]) -> bool {
    let disputes = |other: &Survivor| {
        other.differs_from.contains(node.id) || node.differs_from.contains(other.id)
    };
    node.is_outvoted || survivors.iter().any(|other| !other.is_outvoted && disputes(other))
}

impl Roster {
    /// `self` is the roster of the highest log among `survivors`.
    pub fn plan_takeover(&self, survivors: &[Survivor]) -> Result<Takeover, Objection> {
        let is_majority = |nodes| self.shortfall(nodes, 1) == 0;
        let (up, able) = (those(survivors, |_| true), those(survivors, |it| it.is_able));
        if is_majority(able) && self.shortfall(able, self.min_sites) > 0 {
            return Ok(Takeover::Waiver);
        }
        // A node under repair may wait for ever for one that is lost, so it makes no majority.
        let whole = those(survivors, |it| !it.is_repairing);
        if is_majority(whole) || up.includes(self.voters) {
            return Err(Objection::MajorityAnswers);
        }
        let sound = survivors.iter().filter(|it| !is_suspect(it, survivors));
        let source = sound.max_by_key(|it| (it.last, it.applied)).ok_or(Objection::Diverged)?;

        // Every commit was acknowledged in `min_sites` sites, and is in any log that ends no lower
        // than that of a node which acknowledged it.
        let intact = whole.minus(those(survivors, |it| it.is_impostor));
        let covered = intact.intersection(those(survivors, |it| it.last <= source.last));
        let uncovered_sites = self.sites(self.everyone().minus(covered));
        Ok(Takeover::Secession {
            source: source.id,
            may_lose_commits: uncovered_sites >= usize::from(self.min_sites),
            lost_could_take_over: is_majority(self.everyone().minus(intact)),
        })
    }
}
