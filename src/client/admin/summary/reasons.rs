//! Puts the reason for a change into a sentence.

use crate::protocol::{Credential, NodeId, NodeSet, RosterReason};
use crate::service::Election;
use itertools::Itertools;

use super::change::Step;

/// A word for what decided it, and the sentence.
pub fn of_election(step: Step) -> (Option<&'static str>, String) {
    let Some((winner, election)) = step.record.sequencer.zip(step.record.election.as_ref()) else {
        return (None, "a sequencer was elected, and was gone before it could log why".into());
    };
    let (name, lost) = (step.name(winner), step.lost());
    if election.credentials.is_empty() {
        let old = lost.map_or("the sequencer".into(), |id| step.name(id));
        return (Some("handover"), format!("{old} handed over to {name}"));
    }
    let cause = match lost {
        Some(id) if id == winner => format!("{name} had stepped down or restarted"),
        Some(id) => format!("{} was lost", step.name(id)),
        None => "there was no sequencer".into(),
    };
    let (won_by, how) = victory(step, winner, election);
    (Some(won_by), format!("{cause}; {name} won {how}"))
}

/// Against the best of the others.
fn victory(step: Step, winner: NodeId, election: &Election) -> (&'static str, String) {
    let own = election.credentials.iter().find(|(id, _)| *id == winner);
    let rival = election.credentials.iter().find(|(id, _)| *id != winner);
    let Some((&(rival, theirs), (_, own))) = rival.zip(own) else {
        return ("unopposed", "unopposed".into());
    };
    let name = step.name(rival);
    if theirs.rank(rival) < own.rank(winner) {
        return (
            "reach",
            format!("although {name} ranked higher, as a quorum did not hear {name}"),
        );
    }
    let (won_by, how) = first_difference(own, &theirs);
    (won_by, format!("over {name} {how}"))
}

/// In the order of [`Credential::rank`].
fn first_difference(own: &Credential, theirs: &Credential) -> (&'static str, &'static str) {
    let parts = [
        (own.backed != theirs.backed, "backed", "by having two-way links to a quorum"),
        (own.txid != theirs.txid, "txid", "by having a later entry"),
        (own.standby != theirs.standby, "standby", "by not being a standby"),
        (own.faults != theirs.faults, "faults", "by having fewer recent faults"),
        (own.preferred != theirs.preferred, "site", "by being in the preferred site"),
    ];
    let first = parts.into_iter().find(|(differs, ..)| *differs);
    first.map_or(("number", "by its lower number, all else being equal"), |it| (it.1, it.2))
}

/// What changed is read from the rosters themselves, so it shows even if the note was lost.
pub fn of_roster(step: Step) -> String {
    let new = &*step.record.roster;
    let old = step.previous.map_or(new, |previous| &previous.roster);
    let none = NodeSet::EMPTY;
    let (silent, lagging, joined) = match step.record.why {
        Some(RosterReason::Review { silent, lagging, joined }) => (silent, lagging, joined),
        _ => (none, none, new.in_sync.minus(old.in_sync)),
    };
    let removed = old.everyone().minus(new.everyone());
    let explained = silent.union(lagging).union(new.dropped).union(removed);
    let left = old.in_sync.minus(new.in_sync).minus(explained);
    let nodes = [
        (silent, "fell silent"),
        (lagging, "lagged"),
        (new.dropped.minus(silent).minus(lagging), "fell silent or lagged"),
        (left.intersection(new.standbys()), "went back to standing by"),
        (left.minus(new.standbys()), "stood aside"),
        (removed, "left the cluster by an operator's order"),
        (new.everyone().minus(old.everyone()), "entered the cluster by an operator's order"),
        (old.voters.minus(new.voters).minus(removed), "stayed silent, and no longer votes"),
        (new.voters.minus(old.voters), "caught up, and now votes"),
        (joined, "came in sync"),
    ];
    let nodes = nodes.into_iter().filter(|(nodes, _)| !nodes.is_empty());
    let nodes = nodes.map(|(nodes, what)| format!("{} {what}", step.names(nodes).join(", ")));
    let settings = [
        (new.processor != old.processor, "processor", step.name(new.processor)),
        (new.preferred_site != old.preferred_site, "preferred site", new.preferred_site.clone()),
        (new.min_sites != old.min_sites, "number of sites needed", new.min_sites.to_string()),
    ];
    let settings = settings.into_iter().filter(|(differs, ..)| *differs);
    let settings = settings.map(|(_, what, value)| format!("the {what} is now {value}"));
    match nodes.chain(settings).join("; ") {
        told if !told.is_empty() => told,
        _ if step.previous.is_none() => "the roster before it is no longer kept".into(),
        _ => "the sequencer brought its record of the members up to date".into(),
    }
}
