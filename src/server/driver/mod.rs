//! A whole node: its parts, and the order in which they take their turn.

mod routes;
mod status;

use std::time::Duration;

use super::admission::Pressure;
use super::clients::Clients;
use super::disk::Disk;
use super::observe::{Metering, RosterReasons};
use super::peers::Peers;
use super::pipeline::Pipeline;
use super::state::State;
use super::{Clock, Context, Environment, Error};
use crate::protocol::Effect;

/// However long T is, an operator who stops a node does not wait longer than this.
const LONGEST_GOODBYE: Duration = Duration::from_secs(2);

/// A node without a clock, socket or thread of its own.
///
/// A turn is [`Self::begin_turn`], any number of `on_` calls, and [`Self::end_turn`]. After an
/// error, the node must stop.
pub struct Driver<E> {
    cx: Context<E>,
    peers: Peers,
    clients: Clients,
    state: State,
    disk: Disk,
    pipeline: Pipeline,
    metering: Metering,
    reasons: RosterReasons,
    /// When it stops at the latest, once it has been asked to.
    stop_by: Option<Duration>,
    /// An empty list, kept for its room.
    effects: Vec<Effect>,
}

impl<E: Environment + 'static> Driver<E> {
    pub(super) fn new(
        cx: Context<E>,
        peers: Peers,
        state: State,
        disk: Disk,
    ) -> Result<Self, Error> {
        let pipeline = Pipeline::new(cx.setup());
        let (clients, metering, reasons, stop_by, effects) = Default::default();
        let mut driver =
            Self { cx, peers, clients, state, disk, pipeline, metering, reasons, stop_by, effects };
        driver.peers.inquire_if_in_doubt(&mut driver.cx);
        driver.end_turn().map(|()| driver)
    }

    pub fn begin_turn(&mut self, clock: Clock) {
        self.cx.set_clock(clock);
        self.clients.begin_turn(&self.cx);
    }

    pub fn end_turn(&mut self) -> Result<(), Error> {
        // Timers come after the turn's messages, so a node that was held up blames nobody for it.
        let is_aside = self.stop_by.is_some() || self.disk.is_unfit() || self.state.is_unfit();
        let faults = self.disk.count_faults(&self.cx);
        self.cx.set_health(faults, is_aside);
        self.route_effects()?;
        while self.cx.fire_timer() {
            self.route_effects()?;
        }

        // What the node itself proposes shares the turn's batch. Settings go before any message.
        let Self { cx, peers, clients, state, pipeline, reasons, .. } = self;
        peers.relay_into_round(cx);
        reasons.propose(cx);
        clients.propose(cx, state);
        state.propose_upkeep(cx);
        pipeline.propose(cx, state);
        self.route_effects()?;
        self.cx.end_batch();
        self.route_effects()?;

        // The application gets what has committed, and then its results go out.
        let Self { cx, peers, clients, state, disk, pipeline, .. } = self;
        let held = clients.serve_operators(cx, state, disk);
        clients.advance_reads(cx, state);
        state.run(cx, clients.answers(), held, disk.is_short());
        clients.publish(cx, state);
        pipeline.observe(cx, state);
        peers.end_turn(cx, state, disk);
        disk.end_turn(cx, state);
        cx.set_pressure(Pressure {
            is_short: disk.is_short_in_sync(cx),
            is_exhausted: disk.is_exhausted(),
            is_stage_behind: state.stage_backlog() > cx.setup().stage_backlog,
            window: state.window(cx),
        });
        self.route_effects()
    }

    /// When the next turn is due, if nothing comes sooner.
    pub fn next_deadline(&self) -> Duration {
        let cx: &Context = &self.cx;
        let own = [cx.deadline(), self.stop_by, self.peers.deadline(), self.clients.deadline(cx)];
        let parts = [self.pipeline.deadline(cx), self.reasons.deadline(cx)];
        let steady = self.state.deadline(cx).min(self.disk.deadline());
        own.into_iter().chain(parts).flatten().fold(steady, Duration::min)
    }

    /// Starts to give up its roles. Keep running turns until [`Self::may_stop`].
    pub fn begin_stop(&mut self) {
        let patience = self.cx.node().sequencer().map_or(Duration::ZERO, |_| self.cx.timeout());
        self.stop_by.get_or_insert(self.cx.now() + patience.min(LONGEST_GOODBYE));
    }

    /// Whether commits no longer wait for this node, or it has tried for long enough.
    pub fn may_stop(&self) -> bool {
        let (node, log) = (self.cx.node(), self.cx.log());
        let is_relieved = node.sequencer().is_some()
            && log.last().term == node.term()
            && !log.roster().in_sync.contains(node.id());
        let is_alone =
            log.roster().members.len() == 1 && self.state.processed() == log.last().index;
        self.stop_by.is_some_and(|deadline| is_relieved || is_alone || deadline <= self.cx.now())
    }

    /// Submits the last jobs, after which the next start counts no fault.
    pub fn finish_stop(&mut self) {
        self.state.finish_stop(&mut self.cx);
        self.disk.finish_stop(&mut self.cx);
    }
}
