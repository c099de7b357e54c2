//! How this node's results compare with one peer's, and whose stand if they differ.

use std::ops::RangeInclusive;

use super::checksums::{Checksums, Sample};
use super::evidence::Served;
use crate::protocol::Index;
use crate::service::Digest;

#[derive(Debug, Default)]
pub(super) struct Comparison {
    pub(super) settings: Digest,
    /// A majority of the voters agrees with the peer up to here.
    pub(super) backed: Index,
    /// None from a release that does not say.
    pub(super) served: Option<Served>,
    pub(super) is_stopped: bool,
    pub(super) agreed: Index,
    /// The peer's checksum at the lowest index at which the two are known to differ.
    pub(super) differs: Option<Sample>,
    /// What a peer whose application has stopped stands by, until this node has got that far.
    pub(super) settled: Option<Sample>,
    /// The peer's samples of entries that this node has yet to apply.
    ahead: Vec<Sample>,
}

/// Why a node's results do not stand. If both hold, the later is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    /// Other results were served first.
    Served,
    Majority,
}

impl Comparison {
    pub(super) fn compare(&mut self, own: &Checksums, samples: Vec<Sample>) {
        let is_waiting = self.ahead.iter().any(|&(index, _)| index > own.last_index());
        for (index, theirs) in std::mem::take(&mut self.ahead).into_iter().chain(samples) {
            match own.at(index) {
                Some(ours) if ours == theirs => self.agreed = self.agreed.max(index),
                Some(_) if self.differs.is_none_or(|(known, _)| index < known) => {
                    self.differs = Some((index, theirs));
                }
                // The oldest are kept, or a node that always lags would never compare any.
                None if index > own.last_index() && !(is_waiting && self.ahead.len() >= 2) => {
                    self.ahead.push((index, theirs));
                }
                _ => {}
            }
        }
        // The peer has since replayed its log, or been given another's state.
        self.differs.take_if(|(differs, _)| *differs <= self.agreed);
    }

    pub(super) fn difference(&self) -> Option<RangeInclusive<Index>> {
        self.differs.map(|(differs, _)| self.agreed + 1..=differs)
    }

    /// How far the peer has served what the two agree on.
    pub(super) fn served_in_common(&self) -> Served {
        let Served { read, confirmed } = self.theirs();
        Served { read: read.min(self.agreed), confirmed: confirmed.min(self.agreed) }
    }

    fn theirs(&self) -> Served {
        let Served { read, confirmed } = self.served.unwrap_or_default();
        Served { read, confirmed: confirmed.max(self.backed) }
    }

    /// Why this node, which has served `ours`, must give way to the peer. Outputs that were read
    /// stand first, then what a majority once agreed on, and only then does today's majority count.
    /// So nodes that replay later with another program outvote nobody, however many they are.
    pub(super) fn overrules(&self, ours: Served) -> Option<Cause> {
        let (entries, theirs) = (self.difference()?, self.theirs());
        let is_backed = self.backed >= *entries.end();
        let cause = if is_backed { Cause::Majority } else { Cause::Served };
        for (ours, theirs) in [(ours.read, theirs.read), (ours.confirmed, theirs.confirmed)] {
            match (ours >= *entries.start(), theirs >= *entries.end()) {
                (true, false) => return None,
                (false, true) => return Some(cause),
                _ => {}
            }
        }
        is_backed.then_some(cause)
    }
}
