//! The hand-off between two stages, over the real `Feeder`, `Intake` and `Consumers`.
//!
//! Each cluster is reduced to what the core's models show of it: one log, whose committed part
//! stays and whose rest a failover may cut anywhere. The upstream drops each output as soon as it
//! may, and a new sequencer reads on without waiting for the entries that it inherited.

mod guide;
mod narration;
mod state;

use std::sync::Arc;

use self::state::{Action, OUTPUTS, State};
use super::model::Space;
use super::whole::Whole;
use super::{About, Lane, Model, Properties, Property};
use crate::protocol::Term;

const UPSTREAM: [&str; 2] = ["up1", "up2"];
const DOWNSTREAM: [&str; 2] = ["down1", "down2"];

struct HandOff {
    about: About,
    /// The downstream's.
    last_term: Term,
    /// The flaw: the downstream takes every output in its log, whichever it follows.
    is_unguarded: bool,
}

pub fn all() -> [Arc<dyn Model>; 3] {
    use Property::{AllConsumed, BothFailOver, ExactlyOnce, RepeatDropped};
    let quick = About {
        properties: Properties::of(&[ExactlyOnce, AllConsumed, RepeatDropped, BothFailOver]),
        quick: true,
        ..about("hand-off", "once")
    };
    let deep = About { properties: quick.properties, ..about("hand-off-twice", "twice") };
    let mut flawed = about("hand-off-unguarded", "once");
    flawed.scope += " Flaw: the downstream takes every output that reaches its log.";
    flawed.breaks = Properties::of(&[ExactlyOnce, AllConsumed]);
    flawed.properties = flawed.breaks;
    [(quick, 2), (deep, 3), (flawed, 2)].map(|(about, last_term)| {
        let space = HandOff { is_unguarded: about.is_flawed(), about, last_term: Term(last_term) };
        Arc::new(Whole(Arc::new(space))) as _
    })
}

fn about(name: &str, how_often: &str) -> About {
    let lane = |site: &'static str| {
        move |name: &str| Lane { name: name.into(), site: site.into(), standby: false }
    };
    About {
        name: name.into(),
        scope: format!(
            "An upstream stage hands the outputs x, y and z to a downstream one. Its processor \
             may die, and the downstream may fail over {how_often}."
        ),
        changed_bounds: Vec::new(),
        nodes: [UPSTREAM.map(lane("upstream")), DOWNSTREAM.map(lane("downstream"))].concat(),
        properties: Properties::NONE,
        breaks: Properties::NONE,
        quick: false,
    }
}

impl Space for HandOff {
    type State = State;
    type Action = Action;

    fn start(&self) -> State {
        State::new()
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        actions.extend(state.progress().chain(state.faults(self.last_term)));
    }

    fn next(&self, state: &State, action: &Action) -> State {
        let mut next = state.clone();
        next.take(*action, self.is_unguarded);
        next
    }

    /// Every step uses up an output, an entry or a fault, so every run comes to rest.
    fn found(&self, state: &State) -> Properties {
        let due = OUTPUTS.iter().map(|&(_, text)| text.as_bytes());
        let is_in_order = state.taken.iter().eq(due.take(state.taken.len()));
        let is_whole = state.taken.len() == OUTPUTS.len();
        let is_at_rest = state.progress().next().is_none();
        let is_done = is_whole && state.is_all_noted();
        let found = [
            (Property::ExactlyOnce, !is_in_order),
            (Property::AllConsumed, is_at_rest && !is_done),
            (Property::RepeatDropped, state.has_dropped),
            (Property::BothFailOver, is_whole && state.term > Term(1) && state.processor > 0),
        ];
        let found = found.into_iter().filter(|&(_, is_so)| is_so).map(|(property, _)| property);
        found.collect::<Properties>().intersection(self.about.properties)
    }
}
