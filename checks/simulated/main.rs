//! The simulator: that seeds pass, that they reach every rule, and that each check can fail.

mod access;
mod client_links;
mod command;
mod failing;
mod jobs;
mod leases;
mod linearizable;
mod links;
mod regressions;
mod seeds;
mod traces;

use std::time::Duration;

use diarchy::simulation::{Fault, Harm, Plan, Target, Workload};

fn drawn(seed: u64) -> Plan {
    Plan::draw(seed, &Workload::default())
}

/// The times are in milliseconds.
fn fault(at: u64, lasts: u64, harm: Harm, target: Target) -> Fault {
    let [at, lasts] = [at, lasts].map(Duration::from_millis);
    Fault { at, lasts, cluster: 0, target, harm }
}
