//! Puts the cluster file's `app_settings` in force, through the log.

use super::{Driver, Error, World};
use crate::service::{Digest, Internal, NO_SETTINGS};

impl<W: World> Driver<W> {
    pub(super) fn has_other_settings(&self) -> bool {
        let in_force = self.applier.service.processing().settings();
        in_force.unwrap_or(NO_SETTINGS) != self.setup.app_settings
    }

    /// A new cluster takes its sequencer's, ahead of the first message. A change waits for a
    /// majority of the files, so that a failover to one stale host does not undo it.
    pub(super) fn propose_settings(&mut self) -> Result<(), Error> {
        if !self.may_append() || !self.has_other_settings() {
            return Ok(());
        }
        let replaces = self.applier.service.processing().settings().map(Digest::of);
        let (voters, own) = (self.node.roster().voters, Digest::of(&self.setup.app_settings));
        let alike = self.audit.those_with_settings(own).with(self.node.id());
        let attempt = Some((self.node.term(), replaces));
        if self.settings_proposed == attempt
            || (replaces.is_some() && !alike.is_majority_of(voters))
        {
            return Ok(());
        }
        self.settings_proposed = attempt;
        let settings = &self.setup.app_settings;
        tracing::info!(settings, "putting this node's app_settings in force");
        self.propose_own(Internal::Configure { replaces }.encode(settings.as_bytes()))
    }
}
