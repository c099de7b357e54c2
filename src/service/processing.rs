//! Gives the application its messages under the settings in force, and accounts for what comes out.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Application, Consumers, Digest, Failure, Intake, Internal, MAX_MESSAGE, Outputs};
use crate::protocol::{Index, Time};

/// The settings of a cluster file that has none.
pub const NO_SETTINGS: &str = "{}";

const OVERSIZED: &str = "error: the application gave a reply or an output of more than 1 MiB";

/// The replicated state around the application.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Processing {
    /// The stamp of the first entry. It tells this history from that of a cluster made afresh,
    /// and unlike the cluster's id it outlives a restore.
    pub born: Option<Time>,
    /// They change only through the log, so that every replica and every replay applies each
    /// message under the same ones. None until the first message or `Configure`.
    settings: Option<String>,
    /// Of every reply and output so far.
    pub checksum: Digest,
    pub intake: Intake,
    pub consumers: Consumers,
}

pub(super) struct Hosted {
    pub(super) application: Box<dyn Application>,
    /// It has been given the settings in force since it started or was restored.
    pub(super) is_configured: bool,
    pub(super) is_halted: bool,
}

impl Processing {
    pub fn settings(&self) -> Option<&str> {
        self.settings.as_deref()
    }

    pub(super) fn apply(
        &mut self,
        hosted: &mut Hosted,
        index: Index,
        (command, payload): (Internal, &[u8]),
        outputs: &mut Outputs,
    ) -> Result<(), Failure> {
        if let Internal::Configure { replaces } = command
            && replaces == self.settings().map(Digest::of)
        {
            self.settings = Some(str::from_utf8(payload)?.into());
            hosted.is_configured = false;
        }
        self.consumers.apply(command);
        if self.intake.apply(command) {
            self.run(hosted, index, payload, outputs)?;
        }
        Ok(())
    }

    /// Stopping on an oversized result would stop every node on the same message, for good.
    pub(super) fn run(
        &mut self,
        hosted: &mut Hosted,
        index: Index,
        message: &[u8],
        outputs: &mut Outputs,
    ) -> Result<Bytes, Failure> {
        if hosted.is_halted {
            return Ok(Bytes::new());
        }
        let at_entry = |failure| format!("at entry {index}, {failure}");
        if !hosted.is_configured {
            let settings = self.settings.get_or_insert_with(|| NO_SETTINGS.into());
            hosted.application.configure(settings).map_err(at_entry)?;
            hosted.is_configured = true;
        }
        outputs.begin(index);
        let mut reply = hosted.application.apply(message, outputs).map_err(at_entry)?;
        if outputs.is_oversized() || reply.len() > MAX_MESSAGE {
            outputs.discard();
            reply = Bytes::from_static(OVERSIZED.as_bytes());
        }
        self.checksum = self.checksum.with(&reply);
        if let Some((records, last)) = outputs.since_begin() {
            self.checksum = self.checksum.with(records);
            self.consumers.on_outputs(last, records.len() as u64);
        }
        Ok(reply)
    }
}
