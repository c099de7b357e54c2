//! Two controllers and one lease, over the real [`Holder`](crate::client::Holder), the real table
//! and the real [`Expiries`](crate::service::leases::Expiries).
//!
//! The cluster is one log here: that its nodes agree is what the other models show.

mod guide;
mod narration;
mod rules;

use std::sync::Arc;

use self::rules::{Bounds, Flaw, LeaseRules};
use super::whole::Whole;
use super::{About, Lane, Model, Properties, Property};

const CONTROLLERS: [&str; 2] = ["x", "y"];
const CLUSTER: &str = "cluster";

const BOUNDS: Bounds = Bounds { requests: [2, 1], ttls: [2, 10], allows_fault: false };

pub fn all() -> [Arc<dyn Model>; 6] {
    let lease = "Controller x holds a lease with a ttl of 2 s, and y waits for it.";
    let mishaps = &format!(
        "{lease} Once, a request is repeated, x resigns or leaves, or the cluster fails over."
    );
    let both = &format!("{lease} y too has a ttl of 2 s, and renews twice.");
    let late = &format!("{lease} Flaw: a holder counts from when the answer came.");
    let slow = &format!("{lease} Flaw: the clocks are slower than the drift bound allows.");
    let same = &format!("{lease} Flaw: every holder is given the same token.");
    [
        model("lease", lease, BOUNDS, None),
        model("lease-mishaps", mishaps, Bounds { allows_fault: true, ..BOUNDS }, None),
        model("lease-both-lapse", both, Bounds { requests: [2, 2], ttls: [2, 2], ..BOUNDS }, None),
        model("lease-counts-from-answer", late, BOUNDS, Some(Flaw::CountsFromAnswer)),
        model("lease-slow-clock", slow, BOUNDS, Some(Flaw::SlowClock)),
        model("lease-same-token", same, BOUNDS, Some(Flaw::SameToken)),
    ]
}

fn model(name: &str, scope: &str, bounds: Bounds, flaw: Option<Flaw>) -> Arc<dyn Model> {
    let lane = |name: &str| Lane { name: name.into(), site: name.into(), standby: false };
    let breaks = Properties::from_iter(flaw.map(|flaw| match flaw {
        Flaw::CountsFromAnswer | Flaw::SlowClock => Property::OneHolder,
        Flaw::SameToken => Property::TokensRise,
    }));
    let sound =
        Properties::of(&[Property::OneHolder, Property::TokensRise, Property::LeasePassesOn]);
    let about = About {
        name: name.into(),
        scope: scope.into(),
        changed_bounds: Vec::new(),
        nodes: [CONTROLLERS[0], CLUSTER, CONTROLLERS[1]].map(lane).into(),
        properties: if flaw.is_some() { breaks } else { sound },
        breaks,
        quick: flaw.is_none() && bounds == BOUNDS,
    };
    Arc::new(Whole(Arc::new(LeaseRules { about, flaw, bounds })))
}
