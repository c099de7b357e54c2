//! How far a stage has consumed its upstream. Being replicated, it survives any failover.

use serde::{Deserialize, Serialize};

use super::{Internal, Position};
use crate::protocol::Time;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Intake {
    /// When the upstream was born, and the last of its outputs that was taken.
    source: Option<(Time, Position)>,
    followed_site: Option<String>,
}

impl Intake {
    pub fn upstream(&self) -> Option<Time> {
        self.source.map(|(upstream, _)| upstream)
    }

    pub fn consumed(&self) -> Option<Position> {
        self.source.map(|(_, consumed)| consumed)
    }

    /// The site that the stage last made its preferred one, for the upstream's sake.
    pub fn followed_site(&self) -> Option<&str> {
        self.followed_site.as_deref()
    }

    /// Says whether the command's payload is the application's next message. Only the output that
    /// directly follows the last one is, so a repeat or a gap is dropped. Protects `exactly-once`.
    pub fn apply(&mut self, command: Internal) -> bool {
        match (command, &mut self.source) {
            (
                Internal::Take { after, at } | Internal::TakeFrom { after, at, .. },
                Some((_, consumed)),
            ) if *consumed == after => {
                *consumed = at;
                return true;
            }
            (Internal::Begin { upstream, after }, None) => self.source = Some((upstream, after)),
            (Internal::Followed(site), _) => self.followed_site = Some(site.into()),
            _ => {}
        }
        false
    }
}
