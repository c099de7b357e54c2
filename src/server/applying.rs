//! Runs committed entries through the service, and keeps their outputs.

use super::Error;
use super::checksums::Checksums;
use super::recent::{BLOCK, Recent};
use crate::protocol::{Entry, Index};
use crate::service::{Answer, ClientId, Outputs, Service};

pub(super) struct Applier {
    pub(super) service: Service,
    pub(super) recent: Recent,
    pub(super) checksums: Checksums,
    fresh: Outputs,
}

impl Applier {
    pub(super) fn new(service: Service, recent: Recent) -> Self {
        Self { service, recent, checksums: Checksums::default(), fresh: Outputs::default() }
    }

    /// It runs on the event loop: a hop to another thread would cost more than most applications
    /// do, and an application that hangs silences its node, which the others then go on without.
    pub(super) fn apply(
        &mut self,
        first: Index,
        entries: &[Entry],
        mut answer: impl FnMut(ClientId, Answer),
    ) -> Result<(), Error> {
        let last = first + entries.len() as u64 - 1;
        let mut after = first - 1;
        for (index, entry) in first.onward().zip(entries) {
            let answered = self.service.apply(index, entry, &mut self.fresh);
            if let Some((client, reply)) = answered.map_err(Error::Application)? {
                answer(client, reply);
            }
            self.checksums.push(index, self.service.processing().checksum);
            if index == last || self.fresh.size() >= BLOCK {
                self.recent.push(after, self.fresh.take(index));
                after = index;
            }
        }
        Ok(())
    }
}
