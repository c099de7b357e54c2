//! A node's part as a stage that is fed by an upstream.

use std::time::Duration;

use super::{Driver, Error, World};
use crate::client::{Conversation, Feeder};
use crate::protocol::{Order, Term, Txid};
use crate::service::{Answer, Internal, KeyedOutcome, Operation, SessionRefusal};

#[derive(Debug)]
pub(super) struct Stage {
    pub(super) feeder: Feeder,
    /// The site last followed in this term, which the applied state shows only later.
    followed: Option<(Term, String)>,
    was_stopped: bool,
}

impl Stage {
    pub(super) fn new(feeder: Feeder) -> Self {
        Self { feeder, followed: None, was_stopped: false }
    }
}

impl<W: World> Driver<W> {
    /// What this node has to say to its upstream, if it has one. The world carries it as it would
    /// any client's: it delivers before [`Self::end_turn`], and takes the requests after.
    pub fn upstream(&mut self) -> Option<&mut Feeder> {
        self.stage.as_mut().map(|stage| &mut stage.feeder)
    }

    /// A stage takes messages from its upstream alone, so that none can bypass it.
    pub(super) fn refusal_as_stage(&self, operation: &Operation) -> Option<Answer> {
        let why = self.stage.as_ref().map(|_| SessionRefusal::FedByUpstream)?;
        match *operation {
            Operation::Open { tag, .. } => Some(Answer::NotOpened { tag, why }),
            Operation::Submit { session, number, .. } => {
                Some(Answer::Refused { session, number, why })
            }
            Operation::Once(request) => Some(Answer::Once(request, KeyedOutcome::FedByUpstream)),
            _ => None,
        }
    }

    /// Tells the feeder of the node's role, and of what has committed.
    pub(super) fn brief_feeder(&mut self) {
        let (now, term) = (self.clock.now, self.settled_term());
        let Some(Stage { feeder, was_stopped, .. }) = &mut self.stage else { return };
        feeder.observe(now, term, &self.applier.service.processing().intake);
        let cause = feeder.stopped();
        if !std::mem::replace(was_stopped, cause.is_some()) && cause.is_some() {
            tracing::error!(cause, "the stage has stopped, since going on would leave a gap");
        }
    }

    pub(super) fn feed_from_upstream(&mut self) -> Result<(), Error> {
        self.brief_feeder();
        let now = self.clock.now;
        if self.stage.is_some() && self.busy().is_none() {
            while self.may_feed()
                && let Some(command) = self.upstream().and_then(|feeder| feeder.next_command(now))
            {
                self.propose_own(command)?;
            }
        }
        self.follow_upstream_processor()
    }

    /// Its term as the sequencer, once it has applied all that earlier ones appended. Reading from
    /// an earlier position would be safe, but would fill the log with repeats.
    fn settled_term(&self) -> Option<Term> {
        let (log, term) = (self.node.log(), self.node.term());
        (self.is_sequencer() && log.holds(Txid { term, index: log.applied() })).then_some(term)
    }

    pub(super) fn may_append(&self) -> bool {
        self.node.may_propose(&self.setup.settings).is_ok()
    }

    fn may_feed(&self) -> bool {
        self.may_append() && !self.is_full_of_messages()
    }

    /// Only a move upstream changes the preferred site, so an operator's switchover holds till then.
    fn follow_upstream_processor(&mut self) -> Result<(), Error> {
        let (term, roster, may_append) = (self.node.term(), self.node.roster(), self.may_append());
        let Some(Stage { feeder, followed, .. }) = &mut self.stage else { return Ok(()) };
        let pending = followed.as_ref().filter(|(at, _)| *at == term).map(|(_, site)| &**site);
        let known = pending.or(self.applier.service.processing().intake.followed_site());
        let is_worth_following = |site: &&str| {
            Some(*site) != known && roster.members.iter().any(|it| it.site == *site && !it.standby)
        };
        let site = feeder.processor_site().filter(|_| may_append).filter(is_worth_following);
        let Some(site) = site.map(str::to_owned) else { return Ok(()) };
        *followed = Some((term, site.clone()));
        self.propose_own(Internal::Followed(&site).encode(&[]))?;
        self.give_order(Order::Prefer(site)).map(drop)
    }

    /// A commit at the end of a turn can make room for outputs that wait.
    pub(super) fn stage_deadline(&self) -> Option<Duration> {
        let feeder = &self.stage.as_ref()?.feeder;
        let has_work = feeder.has_command() && self.may_feed() && self.busy().is_none();
        if has_work { Some(self.clock.now) } else { feeder.deadline() }
    }
}
