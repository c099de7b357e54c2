//! Calls that have been answered, and whose caller has yet to use the session.
//!
//! Anyone can replay a call, but only its maker can seal data under the keys that result. So an
//! answered call changes nothing until such data comes.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::handshake::Agreed;
use super::header::SessionId;

/// How many calls are remembered. The oldest gives way.
const REMEMBERED: usize = 4096;

pub struct Answered {
    pub agreed: Agreed,
    pub has_node_key: bool,
    pub datagram: Vec<u8>,
    pub at: Duration,
}

struct Record {
    ephemeral: [u8; 32],
    /// Gone once the session is in use.
    answered: Option<Box<Answered>>,
}

#[derive(Default)]
pub struct Openings {
    /// Session ids rise, so the first is the oldest.
    records: BTreeMap<SessionId, Record>,
    by_ephemeral: HashMap<[u8; 32], SessionId>,
}

impl Openings {
    pub fn insert(&mut self, ephemeral: [u8; 32], answered: Answered) {
        if self.records.len() >= REMEMBERED
            && let Some((_, oldest)) = self.records.pop_first()
        {
            self.by_ephemeral.remove(&oldest.ephemeral);
        }
        let session = answered.agreed.local;
        let answered = Some(Box::new(answered));
        self.by_ephemeral.insert(ephemeral, session);
        self.records.insert(session, Record { ephemeral, answered });
    }

    /// The session that this same call was given before.
    pub fn find(&self, ephemeral: &[u8; 32]) -> Option<SessionId> {
        self.by_ephemeral.get(ephemeral).copied()
    }

    pub fn get(&self, session: SessionId) -> Option<&Answered> {
        self.records.get(&session)?.answered.as_deref()
    }

    pub fn take(&mut self, session: SessionId) -> Option<Box<Answered>> {
        self.records.get_mut(&session)?.answered.take()
    }
}
