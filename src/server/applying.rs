//! Runs committed entries through the service, and keeps their outputs.

use super::checksums::Checksums;
use super::evidence::{Evidence, Mismatch, Schedule};
use super::recent::{BLOCK, Recent};
use super::{Driver, Error, Job, World};
use crate::protocol::{Entry, Index};
use crate::service::{Answer, ClientId, Outputs, Service};

pub(super) struct Applier {
    pub(super) service: Service,
    pub(super) recent: Recent,
    pub(super) checksums: Checksums,
    pub(super) evidence: Evidence,
    pub(super) schedule: Schedule,
    /// What has stopped the application, until the driver has heard of it.
    pub(super) mismatch: Option<Mismatch>,
    fresh: Outputs,
}

impl Applier {
    pub(super) fn new(service: Service, recent: Recent, evidence: Evidence) -> Self {
        let (checksums, schedule, fresh) = Default::default();
        Self { service, recent, checksums, evidence, schedule, mismatch: None, fresh }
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
            let start = self.fresh.size();
            let answered = self.service.apply(index, entry, &mut self.fresh);
            let answered = answered.map_err(Error::Application)?;
            let is_sound = !self.service.is_halted() && self.check(index, start);
            if let Some((client, reply)) = answered
                && (is_sound || reply.needs_no_application())
            {
                answer(client, reply);
            }
            if index == last || self.fresh.size() >= BLOCK {
                self.recent.push(after, self.fresh.take(index));
                after = index;
            }
        }
        Ok(())
    }

    /// Whether the entry's results may be given out. Its outputs begin at `start`.
    fn check(&mut self, index: Index, start: usize) -> bool {
        let sample = (index, self.service.processing().checksum);
        let Err(mismatch) = self.evidence.check(sample, self.fresh.records_from(start)) else {
            self.checksums.push(index, sample.1);
            return !self.evidence.is_in_doubt();
        };
        self.service.halt();
        self.fresh.truncate(start);
        // Peers compare with what this node gave before or, failing that, find where it went wrong.
        let samples = match mismatch.due {
            Some(due) if *mismatch.entries.start() == index => self.evidence.stand_by(due),
            _ => [sample].into(),
        };
        samples.into_iter().for_each(|(index, checksum)| self.checksums.push(index, checksum));
        self.mismatch = Some(mismatch);
        false
    }
}

impl<W: World> Driver<W> {
    pub(super) fn store_evidence(&mut self) {
        let Applier { evidence, schedule, .. } = &mut self.applier;
        while let Some(job) = schedule.next_job(self.clock.now, evidence) {
            self.world.submit(Job::Archive(job));
        }
    }

    pub(super) fn store_last_evidence(&mut self) {
        let Applier { evidence, schedule, .. } = &mut self.applier;
        schedule
            .last_jobs(evidence)
            .into_iter()
            .for_each(|job| self.world.submit(Job::Archive(job)));
    }

    pub(super) fn evidence_deadline(&self) -> Option<std::time::Duration> {
        self.applier.schedule.deadline(&self.applier.evidence)
    }

    /// It is catching up, and will soon learn whether its latest outputs are those served before.
    /// Without a sequencer it might never learn, and a lone survivor must still be readable.
    pub(super) fn withholds_outputs(&self) -> bool {
        self.applier.evidence.is_in_doubt() && self.node.sequencer().is_some()
    }
}
