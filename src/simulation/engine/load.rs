//! Entries that the run proposes itself. They change nothing, and no client repeats them.

use super::world::{Event, World};
use crate::protocol::Index;
use crate::service::{Command, Operation, Request, SessionId};
use crate::simulation::checks::oracle::{PROBE, PROBED};
use crate::simulation::{Failure, SteadyLoad};

/// All but the probe touch this session. No session has either number.
const FILLER: SessionId = SessionId(Index::MAX);

impl World<'_> {
    pub fn propose_probe(&mut self, cluster: usize) -> Result<(), Failure> {
        self.tell_sequencers(cluster, &self.touches(PROBED, 1, 0))
    }

    pub fn flood(&mut self, at: usize, count: usize) -> Result<(), Failure> {
        self.tell(at, &self.touches(FILLER, count, 0))
    }

    pub fn keep_loading(&mut self, load: SteadyLoad) -> Result<(), Failure> {
        self.agenda.after(load.every, Event::Load(load));
        self.tell_sequencers(0, &self.touches(FILLER, 1, load.length))
    }

    fn touches(&self, session: SessionId, count: usize, length: usize) -> Request {
        let payload = &vec![0; length];
        let touch = Command { client: PROBE, operation: Operation::Touch { session }, payload };
        let attempt = self.now().as_micros() as u64;
        Request::Propose { attempt, commands: vec![touch.encode(); count] }
    }
}
