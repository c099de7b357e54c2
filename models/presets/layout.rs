//! Scopes for a user's own layout, each as wide as its size allows within a minute or so.

use std::sync::Arc;

use itertools::Itertools;

use super::{crashing, fire};
use crate::models::Budget::Most;
use crate::models::cluster::MOST_NODES;
use crate::models::{Act, Bounds, Choosing, Lane, Model, ModelError, Property, Scope, Watchdog};
use crate::protocol::{Roster, Settings, Term, Timer};

/// The models of one layout.
pub struct LayoutModels {
    pub models: Vec<Arc<dyn Model>>,
    /// What the layout is too large for, each as a phrase.
    pub gaps: Vec<String>,
}

/// One phase of the protocol.
struct Phase {
    name: &'static str,
    covers: &'static str,
    most_nodes: usize,
    bounds: Bounds,
    expects: &'static [Property],
}

impl LayoutModels {
    /// The members of `layout` count from 0. Each of `bounds` is a `KEY=VALUE` for every model.
    ///
    /// # Errors
    /// If there is no such bound.
    pub fn new(
        layout: &Roster,
        settings: &Settings,
        bounds: &[String],
    ) -> Result<Self, ModelError> {
        let nodes = layout.members.len();
        let (mut models, mut gaps) = (Vec::new(), Vec::new());
        for phase in phases() {
            let Phase { name, covers, most_nodes, .. } = phase;
            let mut scope = running(layout, settings, name, &format!("Your layout: {covers}."));
            scope.expects = phase.expects.iter().copied().collect();
            scope.bounds = phase.bounds;
            scope.change_bounds(bounds)?;
            if nodes <= most_nodes {
                models.push(scope.listed(bounds.is_empty(), bounds.into()));
            } else {
                gaps.push(format!(
                    "{covers}; {nodes} nodes are too many, and {most_nodes} the most"
                ));
            }
        }
        Ok(Self { models, gaps })
    }
}

fn phases() -> [Phase; 5] {
    let calm = Bounds { echoes: false, ..Bounds::default() };
    let crashes = Bounds { echoes: false, ..crashing(2) };
    let timers = vec![Watchdog::Silence];
    [
        Phase {
            name: "layout-commit",
            covers: "an entry commits",
            most_nodes: MOST_NODES,
            bounds: Bounds { entries: 1, ..calm.clone() },
            expects: &[Property::CommandCommits],
        },
        Phase {
            name: "layout-silence",
            covers: "an entry, while any replicas fall silent and are dropped",
            most_nodes: 5,
            bounds: Bounds { entries: 1, rosters: 1, heartbeats: Most(1), timers, ..calm.clone() },
            expects: &[Property::CommandCommits],
        },
        Phase {
            name: "layout-vote",
            covers: "any one node is voted in for term 2",
            most_nodes: 6,
            bounds: Bounds { terms: Term(2), endorse: Choosing::Agreed, ..calm },
            expects: &[Property::SecondTermCommits],
        },
        Phase {
            name: "layout-election",
            covers: "the pre-election and election of term 2, with crashes",
            most_nodes: 5,
            bounds: crashes.clone(),
            expects: &[Property::SecondTermCommits],
        },
        Phase {
            name: "layout-failover",
            covers: "an entry that races the election of term 2, with crashes",
            most_nodes: 4,
            bounds: Bounds { entries: 1, endorse: Choosing::Agreed, ..crashes },
            expects: &[Property::SecondTermCommits, Property::CommandCommits],
        },
    ]
}

/// The layout once it has a sequencer, whose first heartbeat has settled who is in sync.
fn running(layout: &Roster, settings: &Settings, name: &str, summary: &str) -> Scope {
    let lanes = layout
        .members
        .iter()
        .map(|it| Lane { standby: it.standby, ..Lane::new(&it.name, &it.site) });
    let mut scope = Scope {
        settings: settings.clone(),
        preferred_site: Some(layout.preferred_site.clone()),
        ..Scope::new(name, summary, lanes.collect()).established()
    };
    let everyone = layout.everyone().iter().collect_vec();
    let heartbeat = || everyone.iter().map(|&node| fire(node, Timer::Heartbeat));
    scope.opening.extend(heartbeat().chain([Act::Settle(everyone.clone()), Act::Lose]));
    scope.opening.extend(heartbeat());
    scope
}
