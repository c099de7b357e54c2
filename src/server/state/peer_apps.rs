//! What nodes tell each other of their applications, and when one gives way to the others.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::snapshots::SnapshotProgress;
use crate::protocol::{Index, NodeId};
use crate::server::Context;
use crate::server::peers::PeerMessage;
use crate::service::{Condition, TimerOutlook};

/// A report is repeated after this many T in case it was lost, and believed for this many.
const REPEAT_AFTER: u32 = 2;
const BELIEVED_FOR: u32 = 5;

/// How many T the processor's application may be behind another before it gives up the role.
const PROCESSOR_PATIENCE: u32 = 2;

/// The same for any other node, and only if its application has failed.
const LONG_PATIENCE: u32 = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppReport {
    pub(super) processed: Index,
    /// How many more messages may wait for it. None if it keeps up with any number.
    pub(super) window: Option<u32>,
    pub(super) is_running: bool,
    /// It is so far behind that the sequencer should answer for it.
    pub(super) is_aside: bool,
    pub(super) snapshot: SnapshotProgress,
    pub(super) timers: TimerOutlook,
}

#[derive(Debug, Default)]
pub(super) struct PeerApps {
    reports: BTreeMap<NodeId, (Duration, AppReport)>,
    told: AppReport,
    told_at: Duration,
    /// An entry that a peer had finished by this time, and this node has not.
    behind: Option<(Index, Duration)>,
    aside_since: Option<Duration>,
}

impl PeerApps {
    pub(super) fn greet(&mut self, cx: &mut Context, peer: NodeId) {
        self.reports.remove(&peer);
        cx.tell(peer, &PeerMessage::App(self.told));
    }

    pub(super) fn on_report(&mut self, cx: &Context, peer: NodeId, report: AppReport) {
        self.reports.insert(peer, (cx.now(), report));
    }

    pub(super) fn report(&self, cx: &Context, peer: NodeId) -> Option<&AppReport> {
        let (came, report) = self.reports.get(&peer).filter(|_| cx.linked().contains(peer))?;
        (cx.now() < *came + cx.timeout() * BELIEVED_FOR).then_some(report)
    }

    pub(super) fn reports(&self, cx: &Context) -> impl Iterator<Item = (NodeId, &AppReport)> {
        let peers = self.reports.keys().filter(|&&peer| cx.node().roster().member(peer).is_some());
        peers.filter_map(|&peer| Some((peer, self.report(cx, peer)?)))
    }

    pub(super) fn furthest_timers(&self, cx: &Context) -> Option<(Index, TimerOutlook)> {
        let sightings = self.reports(cx).map(|(_, report)| (report.processed, report.timers));
        sightings.max_by_key(|&(processed, _)| processed)
    }

    pub(super) fn end_turn(&mut self, cx: &mut Context, own: AppReport, is_snapshotting: bool) {
        self.compare(cx, &own, is_snapshotting);
        let (own, told) = (AppReport { is_aside: self.is_aside(), ..own }, self.told);
        let age = cx.now().saturating_sub(self.told_at);
        let has_changed = AppReport {
            processed: told.processed,
            window: told.window,
            timers: told.timers,
            ..own
        } != told
            || own.window.is_some() != told.window.is_some();
        // The sequencer admits no more than the window that it was told.
        let is_window_used = |window| own.processed.since(told.processed) >= u64::from(window / 4);
        // A sequencer whose own application lags fires the timers by this report.
        let have_timers_moved =
            own.timers != told.timers || (own.timers.due > 0 && own.processed != told.processed);
        let is_awaited = have_timers_moved || told.window.is_some_and(is_window_used);
        let is_urgent = has_changed || (cx.node().is_processor() && is_awaited);
        if is_urgent
            || age >= if own == told { cx.timeout() * REPEAT_AFTER } else { cx.timeout() / 4 }
        {
            (self.told, self.told_at) = (own, cx.now());
            let tell = if is_urgent { Context::tell } else { Context::tell_soon };
            cx.linked_members().iter().for_each(|peer| tell(cx, peer, &PeerMessage::App(own)));
        }
    }

    /// Giving way helps only if another application is further on, so a message on which all of
    /// them fail moves no role.
    fn compare(&mut self, cx: &Context, own: &AppReport, is_snapshotting: bool) {
        let (now, timeout) = (cx.now(), cx.timeout());
        let running = self.reports(cx).filter(|(_, report)| report.is_running);
        let best = running.map(|(_, report)| report.processed).max();
        let Some(best) = best.filter(|&best| best > own.processed) else {
            return (self.behind, self.aside_since) = (None, None);
        };
        if let Some((_, since)) = self.behind.take_if(|(index, _)| *index <= own.processed)
            && now < since + timeout / 2
        {
            self.aside_since = None;
        }
        let (_, since) = *self.behind.get_or_insert((best, now));
        let patience = match (cx.node().is_processor(), own.is_running) {
            // Giving way would take an election.
            (true, _) if cx.is_sequencer() => timeout * 2 * PROCESSOR_PATIENCE,
            (true, false) => timeout,
            (true, true) if is_snapshotting => timeout / 4,
            (true, true) => timeout * PROCESSOR_PATIENCE,
            (false, false) => timeout * LONG_PATIENCE,
            (false, true) => return,
        };
        if now >= since + patience {
            self.aside_since.get_or_insert(now);
        }
    }

    /// Its lag so far does not count.
    pub(super) fn excuse(&mut self) {
        self.behind = None;
    }

    pub(super) fn is_behind(&self) -> bool {
        self.behind.is_some()
    }

    pub(super) fn is_aside(&self) -> bool {
        self.aside_since.is_some()
    }

    /// By now the processor's role has moved, if it can.
    pub(super) fn is_long_aside(&self, cx: &Context) -> bool {
        self.aside_since.is_some_and(|since| cx.now() >= since + cx.timeout() * PROCESSOR_PATIENCE)
    }

    pub(super) fn condition(&self, cx: &Context, processed: Index) -> Option<Condition> {
        let is_far = |(_, since)| cx.now() >= since + cx.timeout() * LONG_PATIENCE;
        (self.is_aside() || self.behind.is_some_and(is_far)).then(|| {
            let lag = cx.log().applied().since(processed);
            let cause = format!("has an application that is {lag} entries behind the log");
            let remedy = "it catches up by itself unless its host is slower than the others";
            Condition::new("application_behind", cause, remedy)
        })
    }
}
