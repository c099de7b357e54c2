//! Has the stored outputs read through once a day, so that a loss is mended while peers have them.

use std::ops::Range;
use std::time::Duration;

use crate::protocol::Index;
use crate::server::{ArchiveJob, Context};
use crate::service::Condition;

const STEP_EVERY: Duration = Duration::from_millis(250);
const PASS_EVERY: Duration = Duration::from_secs(24 * 3600);

/// Between passes, the archive is asked this often whether a peer's read has met any damage.
const ASK_EVERY: Duration = Duration::from_secs(5);

/// It needs no deadline, since a node takes a turn at least every second.
#[derive(Debug, Default)]
pub(super) struct Scrub {
    step_at: Duration,
    pass_at: Duration,
    is_outstanding: bool,
    lost: Option<Range<Index>>,
}

impl Scrub {
    pub(super) fn end_turn(&mut self, cx: &mut Context) {
        if !self.is_outstanding && self.step_at <= cx.now() {
            let begins = self.pass_at <= cx.now();
            if begins {
                self.pass_at = Duration::MAX;
            }
            self.is_outstanding = true;
            cx.submit(ArchiveJob::Scrub { begins });
        }
    }

    pub(super) fn hasten(&mut self) {
        self.step_at = Duration::ZERO;
    }

    pub(super) fn on_done(&mut self, cx: &Context, lost: Option<Range<Index>>, has_ended: bool) {
        self.on_lost(lost);
        self.is_outstanding = false;
        self.step_at = cx.now() + if has_ended { ASK_EVERY } else { STEP_EVERY };
        if has_ended {
            self.pass_at = self.pass_at.min(cx.now() + PASS_EVERY);
        }
    }

    pub(super) fn on_lost(&mut self, lost: Option<Range<Index>>) {
        if std::mem::replace(&mut self.lost, lost).is_some() && self.lost.is_none() {
            tracing::info!("the lost outputs are stored again, or no longer kept");
            self.hasten();
        }
    }

    pub(super) fn lost(&self) -> Option<Range<Index>> {
        self.lost.clone()
    }

    pub(super) fn condition(&self) -> Option<Condition> {
        let Range { start, end } = self.lost.as_ref()?;
        let cause = format!("has lost the stored outputs of entries {} to {end}", *start + 1);
        let remedy = "it copies them from a peer that has them; if none has, restore a backup";
        Some(Condition::new("outputs_lost", cause, remedy))
    }
}
