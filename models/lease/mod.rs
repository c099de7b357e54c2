//! Two controllers and one lease, over the real [`Holder`](crate::client::Holder), the real table
//! and the real [`Expiries`](crate::service::leases::Expiries).
//!
//! The cluster is one log here: that its nodes agree is what the other models show.

mod narration;
mod rules;

use std::sync::Arc;
use std::time::Instant;

use self::rules::{Bounds, Flaw, LeaseRules};
use super::model::{At, Narrated, Space};
use super::{
    About, Control, Counterexample, Lane, Model, Position, Properties, Property, Report, run,
};

const CONTROLLERS: [&str; 2] = ["x", "y"];
const CLUSTER: &str = "cluster";

const BOUNDS: Bounds = Bounds { requests: [2, 1], ttls: [2, 10], allows_mishap: false };

pub fn all() -> [Arc<dyn Model>; 5] {
    let lease = "For 3 s, x holds a lease with a ttl of 2 s and y waits, with clocks as slow as the \
                 drift bound allows. x makes 2 requests and y 1; any message may be lost or late.";
    let mishaps = "As `lease`, and once: a request is repeated, x resigns, x leaves, or a node \
                   that has restarted takes over.";
    let both = "As `lease`, but y too has a ttl of 2 s.";
    let late = "Flawed: as `lease`, but a holder counts from when the answer came.";
    let slow = "Flawed: as `lease`, but the clocks are slower than the drift bound allows.";
    [
        model("lease", lease, BOUNDS, None),
        model("lease-mishaps", mishaps, Bounds { allows_mishap: true, ..BOUNDS }, None),
        model("lease-both-lapse", both, Bounds { ttls: [2, 2], ..BOUNDS }, None),
        model("lease-counts-from-answer", late, BOUNDS, Some(Flaw::CountsFromAnswer)),
        model("lease-slow-clock", slow, BOUNDS, Some(Flaw::SlowClock)),
    ]
}

fn model(name: &str, scope: &str, bounds: Bounds, flaw: Option<Flaw>) -> Arc<dyn Model> {
    let lane = |name: &str| Lane { name: name.into(), site: name.into(), standby: false };
    let breaks = Properties::from_iter(flaw.map(|_| Property::OneHolder));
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
    Arc::new(LeaseModel(Arc::new(LeaseRules { about, flaw, bounds })))
}

struct LeaseModel(Arc<LeaseRules>);

impl Model for LeaseModel {
    fn about(&self) -> &About {
        self.0.about()
    }

    fn start(&self) -> Arc<dyn Position> {
        Arc::new(At::start(&self.0))
    }

    fn check(&self, control: &Control) -> Report {
        let (about, began, start) = (self.about(), Instant::now(), At::start(&self.0));
        let search = run::depth_first(&self.0, about.goal(), control);
        let broken = about.worth_showing(search.found);
        let counterexample = search.path.as_ref().map(|path| {
            let shortest = self.0.shortest(&self.0.start(), broken, control);
            Counterexample::new(&start, shortest.as_ref().unwrap_or(path), broken, shortest.is_ok())
        });
        Report::new(about, &search, counterexample, began)
    }
}
