//! The node's part in a backup or a takeover.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::archive::CHUNK;
use super::{Done, Driver, Error, Job, World};
use crate::service::{Capture, Failure, Image, Outputs, Rescue, Response};
use crate::wire::LinkId;

#[derive(Debug, Default)]
pub(super) struct Rescues {
    suspenders: BTreeSet<LinkId>,
    /// Empty while it is being made.
    copies: BTreeMap<LinkId, Bytes>,
}

impl Rescues {
    /// A takeover has judged what this node holds, so the old cluster must not go on with it.
    pub(super) fn is_suspended(&self) -> bool {
        !self.suspenders.is_empty()
    }

    pub(super) fn end(&mut self, link: LinkId) {
        self.copies.remove(&link);
        if self.suspenders.remove(&link) {
            tracing::warn!("the takeover was abandoned");
        }
    }
}

impl<W: World> Driver<W> {
    pub(super) fn on_rescue(&mut self, link: LinkId, rescue: Rescue) -> Result<(), Error> {
        match rescue {
            Rescue::Suspend if self.node.sequencer().is_some() => {
                self.deny(link, "it hears a sequencer, so the cluster is alive");
            }
            Rescue::Suspend => {
                tracing::warn!("a takeover has begun; ignoring every peer");
                self.rescues.suspenders.insert(link);
            }
            Rescue::Capture if self.lacks_outputs() => self.deny(link, "it is repairing its data"),
            Rescue::Capture if self.audit.outvoted.is_some() => {
                self.deny(link, "its application has diverged from the majority's");
            }
            Rescue::Capture => self.capture(link).map_err(Error::Application)?,
            Rescue::Read { offset } => {
                let copy = self.rescues.copies.get(&link).cloned().unwrap_or_default();
                let start = copy.len().min(offset as usize);
                let part = copy.slice(start..copy.len().min(start + CHUNK));
                self.respond(link, &Response::Copied(part));
            }
            Rescue::Fence => return Err(Error::Superseded),
        }
        Ok(())
    }

    /// It stays in memory, so that a node whose disk is full can still be backed up.
    fn capture(&mut self, link: LinkId) -> Result<(), Failure> {
        if self.rescues.copies.insert(link, Bytes::new()).is_some() {
            self.deny(link, "a link may ask for one copy");
            return Ok(());
        }
        let applied = self.node.log().checkpoint().last;
        let (last, (image, records)) = if self.rescues.suspenders.contains(&link) {
            (self.node.log().last(), self.foresee()?)
        } else {
            (applied, (self.applier.service.snapshot()?, Bytes::new()))
        };
        self.world.submit(Job::Chore(Box::new(move || {
            let mut copy = image.encode().map_err(Error::Application)?;
            let image_size = copy.len() as u64;
            copy.extend_from_slice(&records);
            let size = copy.len() as u64;
            let capture = Capture { committed: applied.index, last, image_size, size };
            Ok(Done::Captured { link, capture, copy: copy.into() })
        })));
        Ok(())
    }

    /// The state and outputs that the rest of the log would give. A lost processor may have
    /// committed those entries and answered for them, unknown to this node.
    fn foresee(&mut self) -> Result<(Image, Bytes), Failure> {
        let (service, log) = (&mut self.applier.service, self.node.log());
        let present = service.snapshot()?.encode()?;
        let (mut outputs, first) = (Outputs::default(), log.applied() + 1);
        for (index, entry) in first.onward().zip(log.entries_from(first)) {
            service.apply(index, entry, &mut outputs)?;
        }
        let foreseen = service.snapshot()?.encode()?;
        service.restore(&present)?;
        Ok((foreseen.into(), outputs.take(log.last().index).records))
    }

    pub(super) fn on_captured(&mut self, link: LinkId, capture: Capture, copy: Bytes) {
        if let Some(held) = self.rescues.copies.get_mut(&link) {
            *held = copy;
            self.respond(link, &Response::Captured(capture));
        }
    }
}
