//! A contender with a thread that renews for it.

use std::io;
use std::time::Duration;

use futures_lite::future::block_on;

use super::{Contender, Grant, Holder};
use crate::client::transport::{Engine, Task};
use crate::client::{Access, Conversation, Error, Stall, boot_time};
use crate::service::access::Forbidden;
use crate::service::leases::{Standing, Terms, Token};

/// Sleeps do not count time suspended, so none is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

/// How long it tries to tell the cluster that it has left. Failing that, the lease runs out.
const LONGEST_GOODBYE: Duration = Duration::from_secs(2);

/// One contender for one lease. It renews until it is dropped, and threads may share it.
///
/// Ask for the [`token`](Self::token) before each action, and send it along. Dropping it frees the
/// lease at once, so stop acting first.
pub struct Lease {
    name: String,
    engine: Engine<Renewer>,
}

/// They alternate, starting with `Gained`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Gained(Token),
    Lost(Token),
}

struct Renewer {
    contender: Contender,
    ttl: Duration,
    /// What the last [`Change`] told.
    told: Option<Token>,
    stop_at: Option<Duration>,
}

impl Lease {
    pub(in crate::client) fn new(access: &Access, terms: Terms) -> Result<Self, Error> {
        terms.check()?;
        let instance = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let (name, ttl, holder) = (terms.lease.clone(), terms.ttl, Holder::new(terms, instance));
        let contender = Contender::new(access.routes(), holder);
        let renewer = Renewer { contender, ttl, told: None, stop_at: None };
        Ok(Self { name, engine: Engine::start(access, |_| renewer)? })
    }

    pub(in crate::client) fn detached(mut self) -> Self {
        self.engine.detach();
        self
    }

    /// The fencing token, if the lease is held at this instant. It reads the clock, so it is right
    /// even just after the process was frozen.
    pub fn token(&self) -> Option<Token> {
        self.grant().map(|grant| grant.token)
    }

    /// Like [`Self::token`], with the [`boot_time`] at which the lease ends unless it is renewed.
    pub fn grant(&self) -> Option<Grant> {
        self.engine.read(Renewer::grant)
    }

    /// Waits at most `patience` for the lease to be gained or lost.
    pub fn next_change(&self, patience: Duration) -> Option<Change> {
        block_on(self.next_change_async(patience))
    }

    /// Like [`Self::next_change`]. Dropping the future loses nothing.
    pub async fn next_change_async(&self, patience: Duration) -> Option<Change> {
        self.engine.until(patience, Renewer::take_change).await
    }

    /// Like [`Self::next_change_async`], but it fails as [`Self::check_rights`] does, once any
    /// lease that was held has been lost.
    pub async fn try_next_change_async(&self, patience: Duration) -> Result<Option<Change>, Error> {
        let outcome = |it: &mut Renewer| {
            it.take_change()
                .map(Ok)
                .or_else(|| it.forbidden().filter(|_| it.told.is_none()).map(Err))
        };
        Ok(self.engine.until(patience, outcome).await.transpose()?)
    }

    /// Waits at most `patience` for the grant to differ from `known`, as it does at each renewal.
    pub fn next_grant(&self, known: Option<Grant>, patience: Duration) -> Option<Grant> {
        let other = |renewer: &mut Renewer| Some(renewer.grant()).filter(|&it| it != known);
        block_on(self.engine.until(patience, other)).unwrap_or(known)
    }

    /// What the cluster says of this contender, or why it says nothing.
    pub fn standing(&self) -> Result<Standing, Stall> {
        self.engine.read(|Renewer { contender, .. }| {
            contender.holder().standing(boot_time()).ok_or_else(|| contender.stall())
        })
    }

    /// Fails once a node has said that this client is revoked, or may not hold leases.
    pub fn check_rights(&self) -> Result<(), Error> {
        Ok(self.engine.read(Renewer::forbidden).map_or(Ok(()), Err)?)
    }

    /// How far this controller has got. Of those that wait, the furthest gets the lease next.
    pub fn set_progress(&self, progress: u64) {
        self.engine.update(|renewer| renewer.contender.holder_mut().set_progress(progress));
    }

    /// Has the key [`address_key`](crate::service::kv::address_key) give this address whenever this
    /// contender holds the lease, from one commit after it is gained.
    pub fn publish(&self, address: &str) -> Result<(), Error> {
        Ok(self.engine.update(|renewer| renewer.contender.publish(&self.name, address))?)
    }

    /// Gives up this token's lease as a fault, and waits for another. Stop acting first.
    pub fn resign(&self, token: Token) {
        self.engine.update(|renewer| {
            if renewer.grant().is_some_and(|grant| grant.token == token) {
                renewer.contender.holder_mut().resign();
            }
        });
    }

    /// Like dropping it, but counts a fault against its id.
    pub fn fail(self) {
        self.engine.update(|renewer| renewer.leave(true));
    }

    /// Frees the lease, contends no more, and waits at most 2 s for the cluster to have heard.
    /// `failed` counts a fault against its id. Stop acting first.
    pub async fn release_async(&self, failed: bool) {
        self.engine.update(|renewer| renewer.leave(failed));
        let has_left = |renewer: &mut Renewer| renewer.may_stop(boot_time()).then_some(());
        self.engine.until(LONGEST_GOODBYE, has_left).await;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.engine.update(|renewer| renewer.leave(false));
    }
}

impl Renewer {
    fn grant(&self) -> Option<Grant> {
        self.contender.holder().grant(boot_time())
    }

    fn forbidden(&self) -> Option<Forbidden> {
        self.contender.stall().forbidden()
    }

    fn take_change(&mut self) -> Option<Change> {
        match (self.told, self.grant().map(|grant| grant.token)) {
            (told, token) if told == token => None,
            (Some(_), _) => self.told.take().map(Change::Lost),
            (None, token) => {
                self.told = token;
                token.map(Change::Gained)
            }
        }
    }

    fn leave(&mut self, failed: bool) {
        let (now, holder) = (boot_time(), self.contender.holder_mut());
        let is_in_touch = holder.standing(now).is_some();
        holder.leave(failed);
        let patience = if is_in_touch { self.ttl.min(LONGEST_GOODBYE) } else { LONGEST_SLEEP };
        self.stop_at.get_or_insert(now + patience);
    }
}

impl Task for Renewer {
    type Outcome = ();

    fn conversation(&mut self) -> &mut dyn Conversation {
        &mut self.contender
    }

    /// Those who wait for a change learn of the grant's end in the turn after it.
    fn next_turn(&self, now: Duration) -> Duration {
        let end = self.contender.holder().grant(now).map_or(Duration::MAX, |grant| grant.until);
        end.min(now + LONGEST_SLEEP)
    }

    fn may_stop(&self, now: Duration) -> bool {
        self.contender.holder().has_left() || self.stop_at.is_some_and(|at| at <= now)
    }
}
