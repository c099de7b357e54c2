//! Lets the names of expired sessions age, once every member can follow that.

use super::{Driver, Error, World};
use crate::service::Internal;

impl<W: World> Driver<W> {
    /// A member of release 0.1.0 would stop at the entry, so it waits until there is none.
    pub(super) fn propose_ageing_names(&mut self) -> Result<(), Error> {
        let term = Some(self.node.term());
        if self.applier.service.should_age_names()
            && self.ageing_proposed != term
            && self.may_append()
            && self.audit.upgraded().with(self.node.id()).includes(self.node.roster().everyone())
        {
            self.ageing_proposed = term;
            self.propose_own(Internal::AgeSpentNames.encode(&[]))?;
        }
        Ok(())
    }
}
