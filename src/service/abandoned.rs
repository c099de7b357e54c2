//! The indexes that a restore, or a minority's takeover, has jumped over.

use serde::{Deserialize, Serialize};

use super::Position;
use crate::protocol::Index;

/// The indexes after `after`, up to `through`. An earlier history may have used any of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Abandoned {
    pub after: Index,
    pub through: Index,
}

impl Abandoned {
    /// The very end is left out: a reader of the present history stops there.
    pub fn contains(self, position: Position) -> bool {
        position.index > self.after && position < Position::end_of(self.through)
    }
}
