//! Scopes that take minutes.

use super::{FOUR, THREE, crashing, established, failing_over, five, operations};
use crate::models::Budget::Most;
use crate::models::Property::{CommandCommits, EntriesResent, LogCut, ThirdTermCommits};
use crate::models::{Bounds, Choosing, Scope};

pub fn all() -> Vec<Scope> {
    vec![resends(), two_entries(), three_terms(), four_nodes(), five_nodes(), resize_ranked()]
}

fn resends() -> Scope {
    let summary = "As failover, and the sequencer resends to a replica that rejects.";
    let (scope, _) = established("resends", summary, THREE);
    let bounds = Bounds { entries: 1, resends: Most(1), ..crashing(2) };
    Scope { bounds, expects: failing_over(&[CommandCommits, LogCut, EntriesResent]), ..scope }
}

fn two_entries() -> Scope {
    let (scope, _) = established("two-entries", "As failover, with two entries.", THREE);
    let bounds = Bounds { entries: 2, echoes: false, ..crashing(2) };
    Scope { bounds, expects: failing_over(&[CommandCommits, LogCut]), ..scope }
}

fn three_terms() -> Scope {
    let summary = "Three nodes in term 1 elect the sequencers of terms 2 and 3.";
    let (scope, _) = established("three-terms", summary, THREE);
    let bounds = Bounds { echoes: false, ..crashing(3) };
    Scope { bounds, expects: failing_over(&[ThirdTermCommits, LogCut]), ..scope }
}

fn four_nodes() -> Scope {
    let (scope, _) = established("four-nodes", "As failover, with two sites of two.", FOUR);
    let bounds = Bounds { entries: 1, echoes: false, ..crashing(2) };
    Scope { bounds, expects: failing_over(&[CommandCommits, LogCut]), ..scope }
}

fn five_nodes() -> Scope {
    let scope = five("five-nodes", "As failover, with two sites of two and a standby.");
    let bounds = Bounds { entries: 1, echoes: false, endorse: Choosing::Agreed, ..crashing(2) };
    Scope { bounds, expects: failing_over(&[CommandCommits, LogCut]), ..scope }
}

/// Nodes that count different voters could find two candidates, which `resize` assumes away.
fn resize_ranked() -> Scope {
    let mut scope = operations::resize();
    scope.name = "resize-ranked".into();
    scope.bounds.endorse = Choosing::Ranked;
    scope
}
