//! Takes a recording through the core and the monitor again.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Happening, Moment, Recording};
use crate::models::{Invariants, TraceError};
use crate::protocol::{Durable, Effect, Node, NodeId, Settings, Txid};

pub struct Playback<'a> {
    recording: &'a Recording,
    done: usize,
    running: BTreeMap<NodeId, (Node, &'a Settings)>,
    invariants: Invariants,
    effects: Vec<Effect>,
}

impl<'a> Playback<'a> {
    pub fn new(recording: &'a Recording) -> Self {
        let mut invariants = Invariants::new(&recording.founding, &recording.settings);
        (0..NodeId::COUNT).for_each(|number| invariants.lose_sight(NodeId::new(number)));
        Self { recording, done: 0, running: BTreeMap::new(), invariants, effects: Vec::new() }
    }

    /// Plays the next moment, if there is one.
    ///
    /// # Errors
    /// If the core cannot take it, as when the file was edited or the core has changed.
    pub fn advance(&mut self) -> Result<Option<&'a Moment>, TraceError> {
        let Some(moment) = self.recording.moments.get(self.done) else { return Ok(None) };
        self.done += 1;
        self.effects.clear();
        // A state read from a file need not keep the core's invariants.
        match catch_unwind(AssertUnwindSafe(|| self.play(moment))) {
            Ok(Some(())) => Ok(Some(moment)),
            _ => Err(TraceError::Damaged(format!("the core cannot take step {}", self.done))),
        }
    }

    /// The effects of the latest moment.
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }

    /// None while it is down, or its steps are missing.
    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.running.get(&id).map(|(node, _)| node)
    }

    pub fn invariants(&self) -> &Invariants {
        &self.invariants
    }

    /// The monitor keeps each violation, so its answers are not needed here.
    fn play(&mut self, &Moment { node: id, ref what, .. }: &'a Moment) -> Option<()> {
        match what {
            Happening::Start(incarnation, disk, settings) => {
                let durable = Durable::clone(disk);
                let node = Node::restart(id, *incarnation, durable, settings, &mut self.effects);
                let _ = self.invariants.start(id, disk, &self.effects);
                let _ = self.invariants.refine_start((id, *incarnation), disk, settings);
                self.running.insert(id, (node, settings));
            }
            Happening::Resume(node, settings) => {
                self.invariants.lose_sight(id);
                let _ = self.invariants.start(id, &as_if_flushed(node)?, &[]);
                self.invariants.refine_from(node);
                self.running.insert(id, (Node::clone(node), settings));
            }
            Happening::Input(input) => {
                let (node, settings) = self.running.get_mut(&id)?;
                node.step(settings, input.clone(), &mut self.effects);
                let _ = self.invariants.refine_step((node, settings), input, &self.effects);
                let _ = self.invariants.step(id, input, &self.effects);
            }
            Happening::Stop => drop(self.running.remove(&id)),
            Happening::Unrecorded => {
                self.running.remove(&id);
                self.invariants.lose_sight(id);
            }
        }
        Some(())
    }
}

/// Of the applied entries' terms, it names those that are still in memory.
fn as_if_flushed(node: &Node) -> Option<Durable> {
    let log = node.log();
    let cached = log.first_cached().through(log.applied());
    let mut term_starts: Vec<Txid> = cached.map(|index| log.txid(index)).collect::<Option<_>>()?;
    term_starts.dedup_by_key(|txid| txid.term);
    Some(Durable {
        ballot: node.ballot(),
        base: log.base(),
        term_starts,
        applied: log.checkpoint(),
        entries: log.entries_from(log.applied() + 1).cloned().collect(),
    })
}
