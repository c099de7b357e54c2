//! The stages that consume this one's outputs: what must be kept for them, and how much that is.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Internal, Position};
use crate::protocol::Index;

/// How many stages may consume one cluster's outputs.
pub const MAX_STAGES: usize = 16;

/// A backlog is overstated by less than this many bytes, and one message's outputs.
const MARK_EVERY: u64 = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Consumers {
    /// What each is known to have committed.
    stages: BTreeMap<String, Position>,
    last_output: Option<Position>,
    /// The bytes of all outputs so far.
    produced: u64,
    /// What `produced` was at some outputs, from the slowest stage's on. Empty with no stage.
    marks: VecDeque<(Position, u64)>,
}

impl Consumers {
    pub fn stages(&self) -> &BTreeMap<String, Position> {
        &self.stages
    }

    pub fn last_output(&self) -> Option<Position> {
        self.last_output
    }

    /// No output of a later entry may be dropped, whatever `retain` says.
    pub fn keep_after(&self) -> Index {
        self.slowest().map_or(Index::MAX, Position::whole_through)
    }

    /// The bytes of outputs after `consumed`, counted from the first subscription at the earliest.
    pub fn backlog_after(&self, consumed: Position) -> u64 {
        let mark = self.marks.get(self.mark_before(consumed));
        let mark = mark.filter(|_| Some(consumed) < self.last_output);
        mark.map_or(0, |&(_, produced)| self.produced - produced)
    }

    /// That of the slowest stage.
    pub fn backlog(&self) -> u64 {
        self.slowest().map_or(0, |consumed| self.backlog_after(consumed))
    }

    pub fn has_room_for(&self, stage: &str) -> bool {
        self.stages.len() < MAX_STAGES || self.stages.contains_key(stage)
    }

    /// A message has given `bytes` of outputs, which end at `last`.
    pub fn on_outputs(&mut self, last: Position, bytes: u64) {
        (self.last_output, self.produced) = (Some(last), self.produced + bytes);
        if self.marks.back().is_some_and(|&(_, marked)| self.produced - marked >= MARK_EVERY) {
            self.marks.push_back((last, self.produced));
        }
    }

    /// A position never falls, or a late note could hold back a pipeline with nothing left to note.
    pub fn apply(&mut self, command: Internal) {
        match command {
            Internal::Consumed { stage, through } if self.has_room_for(stage) => {
                let consumed = self.stages.entry(stage.into()).or_insert(through);
                *consumed = through.max(*consumed);
            }
            Internal::Detach(stage) => drop(self.stages.remove(stage)),
            _ => return,
        }
        match self.slowest() {
            None => self.marks.clear(),
            Some(_) if self.marks.is_empty() => {
                self.marks.push_back((self.last_output.unwrap_or(Position::START), self.produced));
            }
            Some(slowest) => drop(self.marks.drain(..self.mark_before(slowest))),
        }
    }

    pub fn slowest(&self) -> Option<Position> {
        self.stages.values().copied().min()
    }

    fn mark_before(&self, consumed: Position) -> usize {
        self.marks.partition_point(|&(at, _)| at <= consumed).saturating_sub(1)
    }
}
