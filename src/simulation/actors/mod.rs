//! Anything that talks to a cluster as a client.

mod asker;
mod controller;
mod crossings;
mod named;
mod reader;
mod subscribed;
mod writer;

use std::sync::Arc;
use std::time::Duration;

pub use self::crossings::count_crossings;
pub(super) use self::{asker::asker, reader::reader, subscribed::once_subscribed, writer::writer};
use crate::client::{Conversation, Routes};
use crate::service::ClientId;
use crate::simulation::checks::oracle::Oracle;
use crate::simulation::engine::OwnClock;
use crate::simulation::{Dice, Failure};
use crate::wire::PublicKey;

/// A client process. The run keeps its links, carries its messages, and freezes or kills it.
pub trait Actor {
    fn conversation(&mut self) -> &mut dyn Conversation;

    fn identity(&self) -> Identity {
        Identity::Default
    }

    /// Called after anything arrives, at either deadline, and at the calm.
    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure>;

    /// On its own clock. The conversation's deadline is kept too.
    fn deadline(&self) -> Option<Duration> {
        None
    }

    /// After the calm, the run goes on until every actor is content, and fails if one never is.
    fn is_content(&self, scene: &Scene) -> bool;
}

/// Which key an actor holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    Default,
    Named(PublicKey),
    /// Its requests go by the run's own link, so it gets no answer to them.
    Operator,
}

/// An actor's part in a plan.
#[derive(Clone)]
pub struct Cast {
    pub name: String,
    /// Whose nodes it talks to.
    pub cluster: usize,
    pub site: String,
    /// How far its clock may be off, in thousandths.
    pub drift: u32,
    /// Called at the start, and again after each death.
    pub make: Arc<dyn Fn(Birth) -> Box<dyn Actor> + Send + Sync>,
}

/// What a new client process knows.
pub struct Birth {
    pub client: ClientId,
    /// From the cluster file, which names the members as they are now.
    pub routes: Routes,
    /// The cluster's T.
    pub timeout: Duration,
    /// The cluster has no `retain`.
    pub keeps_all: bool,
}

/// What an actor is given for one turn.
pub struct Scene<'a> {
    /// Its own clock, which was zero at its birth.
    pub now: Duration,
    /// For judging only: no real client knows it.
    pub true_time: Duration,
    /// The faults have ended, so it should finish its work.
    pub is_calm: bool,
    pub dice: &'a mut Dice,
    /// Set it to end this process and start another.
    pub restart: bool,
    pub(crate) clock: OwnClock,
    pub(crate) oracle: &'a mut Oracle,
}
