//! Puts an upstream's outputs in this stage's log.

use std::time::Duration;

use crate::client::{Conversation, Feeder, Source};
use crate::protocol::{Order, Term, Txid};
use crate::server::Context;
use crate::server::admission::EntryClass;
use crate::service::{Intake, Internal, UpstreamStatus};

#[derive(Debug)]
pub(super) struct Upstream {
    feeder: Feeder,
    /// The site last followed in this term, which the applied state shows only later.
    followed: Option<(Term, String)>,
    was_stopped: bool,
}

impl Upstream {
    pub(super) fn new(source: Source) -> Self {
        Self { feeder: Feeder::new(source), followed: None, was_stopped: false }
    }

    pub(super) fn feeder(&mut self) -> &mut Feeder {
        &mut self.feeder
    }

    /// Tells the feeder of the node's role, and of what has committed.
    pub(super) fn observe(&mut self, cx: &Context, intake: &Intake) {
        // It feeds once it has applied all that earlier sequencers appended. Reading from an earlier
        // position would be safe, but would fill the log with repeats.
        let (log, term) = (cx.log(), cx.node().term());
        let is_settled = cx.is_sequencer() && log.holds(Txid { term, index: log.applied() });
        self.feeder.observe(cx.now(), is_settled.then_some(term), intake);
        let cause = self.feeder.stopped();
        if !std::mem::replace(&mut self.was_stopped, cause.is_some()) && cause.is_some() {
            tracing::error!(cause, "the stage has stopped, since going on would leave a gap");
        }
    }

    pub(super) fn propose(&mut self, cx: &mut Context, intake: &Intake) {
        self.observe(cx, intake);
        let may_name = !cx.has_released_member();
        while cx.may_propose(EntryClass::Message).is_ok()
            && let Some(command) = self.feeder.next_command(cx.now(), may_name)
        {
            cx.propose_own(EntryClass::Message, command);
        }
        if cx.may_propose(EntryClass::Upkeep).is_ok() {
            self.follow_processor(cx, intake);
        }
    }

    /// Only a move upstream changes the preferred site, so an operator's switchover holds till then.
    fn follow_processor(&mut self, cx: &mut Context, intake: &Intake) {
        let (term, roster) = (cx.node().term(), cx.node().roster());
        let pending = self.followed.as_ref().filter(|(at, _)| *at == term).map(|(_, site)| &**site);
        let known = pending.or(intake.followed_site());
        let is_worth_following = |site: &&str| {
            Some(*site) != known && roster.members.iter().any(|it| it.site == *site && !it.standby)
        };
        if let Some(site) = self.feeder.processor_site().filter(is_worth_following) {
            self.followed = Some((term, site.into()));
            cx.propose_own(EntryClass::Upkeep, Internal::Followed(site).encode(&[]));
            // If it is refused, the stage only makes an extra crossing, which `status` reports.
            let _ = cx.give_order(Order::Prefer(site.into()));
        }
    }

    /// A commit at the end of a turn can make room for outputs that wait.
    pub(super) fn deadline(&self, cx: &Context) -> Option<Duration> {
        let has_work = self.feeder.has_command() && cx.may_propose(EntryClass::Message).is_ok();
        if has_work { Some(cx.now()) } else { self.feeder.deadline() }
    }

    pub(super) fn status(&self, intake: &Intake) -> UpstreamStatus {
        self.feeder.status(intake)
    }
}
