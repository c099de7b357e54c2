//! What one run of a node tells the next about its health.

use serde::{Deserialize, Serialize};

use super::{Disk, Error, record};
use crate::protocol::Time;

const NAME: &str = "state";
const MAGIC: &record::Magic = b"diarchyR";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunState {
    /// When this node's recent faults happened.
    pub faults: Vec<Time>,
    pub stopped_cleanly: bool,
}

impl RunState {
    /// A node that has never run has stopped cleanly. Faults decide only rank, so a damaged file
    /// counts as an unclean stop and does not keep the node down.
    pub fn load(disk: &impl Disk) -> Result<Self, Error> {
        let faultless = |stopped_cleanly| Self { faults: Vec::new(), stopped_cleanly };
        match record::load(disk, NAME, MAGIC) {
            Err(Error::FileDamaged(_)) => Ok(faultless(false)),
            loaded => Ok(loaded?.unwrap_or(faultless(true))),
        }
    }

    pub fn store(&self, disk: &impl Disk) -> Result<(), Error> {
        record::store(disk, NAME, MAGIC, self)
    }
}
