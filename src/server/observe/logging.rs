//! Puts the core's news in the operator's words. A healthy node logs nothing.

use itertools::Itertools;
use tracing::{error, info, warn};

use crate::protocol::{Event, Fault, NodeId, NodeSet, Roster, RosterReason, StepDown, Term};

fn name(id: NodeId, roster: &Roster) -> String {
    roster.member(id).map_or_else(|| format!("#{}", id.number()), |member| member.name.clone())
}

fn names(nodes: NodeSet, roster: &Roster) -> String {
    nodes.iter().map(|id| name(id, roster)).join(",")
}

pub fn event(event: &Event, roster: &Roster) {
    match event {
        Event::Elected { term, lost, .. } => {
            info!(%term, lost = lost.map(|id| name(id, roster)), "elected sequencer");
        }
        Event::SteppedDown { term, why } => {
            let why = match why {
                StepDown::LaterTerm => "a later term has begun",
                StepDown::NoQuorum => "no quorum has answered within the timeout",
                StepDown::SlowFlush => "a flush has taken longer than the timeout",
                StepDown::Doubt => "its data folder may be out of date",
                StepDown::CommitsLost => "commits were lost",
            };
            info!(%term, why, "stepped down");
        }
        Event::Roster { index, roster, why } => info!(
            %index,
            in_sync = names(roster.in_sync, roster),
            processor = name(roster.processor, roster),
            voters = names(roster.voters, roster),
            why = reason(*why, roster),
            "new roster"
        ),
        Event::Fault(Fault::Dropped) => warn!("this node was dropped for silence or lag"),
        Event::Fault(Fault::SlowFlush) => warn!("a flush has taken longer than the timeout"),
        Event::DoubtBegan => {
            warn!(
                "this node may have forgotten what it promised; it asks its peers before it votes"
            );
        }
        Event::DoubtEnded { term, last, on_trust } => {
            info!(%term, %last, on_trust, "its peers have answered; it votes once its log is that far");
        }
        Event::CommitsLost { peer, theirs, committed } => error!(
            peer = peer.map(|id| name(id, roster)),
            %theirs,
            %committed,
            "commits were lost: the cluster's history lacks entries that this node has committed. \
             It keeps its log and takes no further part; do not replace it before a backup"
        ),
        Event::Refused(_) => {}
    }
}

fn reason(why: RosterReason, roster: &Roster) -> String {
    match why {
        RosterReason::Elected => "a new term".into(),
        RosterReason::Retired(id) => format!("{} stayed silent and is retired", name(id, roster)),
        RosterReason::Promoted(id) => format!("{} caught up and votes", name(id, roster)),
        RosterReason::Ordered => "an operator's order".into(),
        RosterReason::Review { silent, lagging, joined } => {
            let parts = [(silent, "fell silent"), (lagging, "lagged"), (joined, "joined")];
            let told = parts.iter().filter(|(nodes, _)| !nodes.is_empty());
            let told =
                told.map(|(nodes, what)| format!("{} {what}", names(*nodes, roster))).join("; ");
            if told.is_empty() { "routine".into() } else { told }
        }
    }
}

pub fn sequencer(sequencer: Option<NodeId>, term: Term, roster: &Roster) {
    match sequencer {
        Some(id) => info!(%term, sequencer = name(id, roster), "the cluster has a sequencer"),
        None => warn!(%term, "no sequencer"),
    }
}

pub fn fetching(peer: NodeId, roster: &Roster) {
    info!(from = name(peer, roster), "too far behind for the log: copying a snapshot");
}
