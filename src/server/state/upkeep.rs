//! The entries by which the sequencer keeps the replicated state up to date.

use super::Divergence;
use crate::protocol::Term;
use crate::server::Context;
use crate::server::admission::EntryClass;
use crate::service::{Digest, Internal, NO_SETTINGS, Summary};

#[derive(Debug, Default)]
pub(super) struct Upkeep {
    /// The term in which it last proposed its settings, and those that they were to replace.
    settings_proposed: Option<(Term, Option<Digest>)>,
    /// The term in which it proposed that expired session names should age, and that keys may be sealed.
    upgrades_proposed: [Option<Term>; 2],
}

impl Upkeep {
    pub(super) fn propose(&mut self, cx: &mut Context, summary: &Summary, peers: &Divergence) {
        if cx.may_propose(EntryClass::Upkeep).is_err() {
            return;
        }
        let in_force = summary.processing.settings();
        if in_force.unwrap_or(NO_SETTINGS) != cx.setup().app_settings {
            self.propose_settings(cx, in_force.map(Digest::of), peers);
        }
        // A member of release 0.1.0 would stop at these entries, so they wait until there is none.
        let term = Some(cx.node().term());
        let upgrades = [
            (summary.should_age_names, Internal::AgeSpentNames),
            (summary.should_allow_sealed_keys, Internal::AllowSealedKeys),
        ];
        for ((is_due, upgrade), proposed) in upgrades.into_iter().zip(&mut self.upgrades_proposed) {
            if is_due && *proposed != term && peers.are_all_upgraded(cx) {
                *proposed = term;
                cx.propose_own(EntryClass::Upkeep, upgrade.encode(&[]));
            }
        }
    }

    /// A new cluster takes its sequencer's `app_settings`, ahead of the first message. A change
    /// waits for a majority of the files, so that a failover to one stale host does not undo it.
    fn propose_settings(&mut self, cx: &mut Context, replaces: Option<Digest>, peers: &Divergence) {
        let (node, settings) = (cx.node(), &cx.setup().app_settings);
        let alike = peers.those_with_settings(Digest::of(settings)).with(node.id());
        let attempt = Some((node.term(), replaces));
        if self.settings_proposed != attempt
            && (replaces.is_none() || alike.is_majority_of(node.roster().voters))
        {
            self.settings_proposed = attempt;
            tracing::info!(settings, "putting this node's app_settings in force");
            let command = Internal::Configure { replaces }.encode(settings.as_bytes());
            cx.propose_own(EntryClass::Upkeep, command);
        }
    }
}
