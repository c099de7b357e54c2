//! What is wrong with one node: why it cannot be reached, or is not counted.

use super::words::Words;
use crate::client::{Report, Silence};
use crate::protocol::{Member, NodeId};
use crate::service::{Busy, Condition, NodeStatus};

impl Words<'_> {
    /// Each remedy is ready to print.
    pub fn conditions(&self, member: &Member) -> Vec<Condition> {
        let mut conditions = match self.report.nodes.get(&member.id) {
            Some(status) => [self.of_state(member, status), self.of_links(status)].concat(),
            None => Vec::from_iter(why_silent(self.report, member.id)),
        };
        for Condition { remedy, .. } in &mut conditions {
            *remedy = remedy.replace("{name}", &member.name).replace("{dir}", self.dir);
        }
        conditions
    }

    fn of_state(&self, member: &Member, status: &NodeStatus) -> Vec<Condition> {
        let (report, id) = (self.report, member.id);
        let details = report.details.get(&id).cloned().unwrap_or_default();
        if report.replaced().contains(id) {
            return vec![Condition::impostor()];
        }
        // Nothing else is worth saying of it, and the usual remedies would mislead.
        if report.keeping_lost_commits().contains(id) {
            return details.conditions;
        }
        // The node's own account of why it is not counted is the more exact.
        let is_explained = details.conditions.iter().any(|it| it.uncounted);
        let mut conditions = details.conditions;
        let mut add = |applies: bool, kind, cause: &str, remedy: &str| {
            conditions.extend(applies.then(|| Condition::new(kind, cause, remedy)));
        };
        add(
            report.mismatched().contains(id),
            "mismatched",
            "has a cluster.toml that disagrees with another node's, so they ignore each other",
            "give every node the same file",
        );
        add(
            status.busy == Some(Busy::NoSpace) && !details.has_space,
            "short_of_space",
            "is short of disk space",
            "free some",
        );
        add(
            status.flush_overdue && !is_explained,
            "flush_overdue",
            "has a flush that is overdue",
            "check its disk",
        );
        add(
            status.repairing && !is_explained,
            "repairing",
            "found damage in its log, and is repairing it from the others",
            "it votes again once that is done",
        );
        let is_voter = report.roster.voters.contains(id);
        add(
            !is_voter,
            "not_a_voter",
            "is new or was retired, and does not vote yet",
            "it will once it has caught up",
        );
        let is_left_out = report.sequencer().is_some() && !report.roster.in_sync.contains(id);
        add(
            is_left_out && is_voter && !member.standby,
            "out_of_sync",
            "is not in sync, so commits go on without it",
            "it rejoins once it has caught up and kept up",
        );
        conditions
    }

    /// A peer that is down, or whose file disagrees, has a condition of its own.
    fn of_links(&self, status: &NodeStatus) -> Vec<Condition> {
        let report = self.report;
        if report.mismatched().contains(status.id) {
            return Vec::new();
        }
        let unlinked = report.up().without(status.id).minus(status.linked);
        let no_link = |peer: NodeId| {
            let name = self.name(peer);
            match seen_by(report, status.id, peer) {
                Some(Condition { kind, cause, remedy, .. }) => Condition::new(
                    kind,
                    format!("has no link to {name}, which {cause}"),
                    remedy.replace("{name}", &name),
                ),
                None => Condition::new(
                    "no_link",
                    format!("has no link to {name}"),
                    "check that UDP passes between them, both ways",
                ),
            }
        };
        unlinked.minus(report.mismatched()).iter().map(no_link).collect()
    }
}

fn seen_by(report: &Report, witness: NodeId, node: NodeId) -> Option<&Condition> {
    let peers = &report.details.get(&witness)?.peers;
    peers.iter().find(|(peer, _)| *peer == node).map(|(_, condition)| condition)
}

/// What the other nodes have seen goes before a mere silence, and an impostor stops by itself.
fn why_silent(report: &Report, node: NodeId) -> Option<Condition> {
    let silence = report.silences.get(&node)?;
    let mut seen = report.up().iter().filter_map(|witness| seen_by(report, witness, node));
    let explains = |it: &&Condition| match silence {
        Silence::NoAnswer(_) => true,
        _ => it.kind == Condition::impostor().kind,
    };
    let is_in_touch = report.sequencer().is_some_and(|it| it.in_touch.contains(node));
    let own = || match silence {
        Silence::Unresolved(error) => Condition::new(
            "unresolved",
            format!("has a name that does not resolve on this host ({error})"),
            "check its address in cluster.toml, and the name service",
        ),
        Silence::SendFailed(address, error) => Condition::new(
            "send_failed",
            format!("cannot be sent to at {address} from this host ({error})"),
            "check this host's routes and firewall",
        ),
        Silence::PortRefused(address) => Condition::new(
            "port_refused",
            format!("is not listening at {address}: the port is refused"),
            "start it, or check its address and that no firewall rejects UDP",
        ),
        Silence::CallsIgnored(address) => Condition::new(
            "wrong_key",
            format!("runs at {address}, but does not take this key, or has no room for a client"),
            "give it and this folder the same client.key and public_key",
        ),
        Silence::NoAnswer(address) if is_in_touch => Condition::new(
            "no_answer",
            format!("does not answer this host at {address}, though the sequencer hears it"),
            "check that UDP passes between the two hosts",
        ),
        Silence::NoAnswer(address) => Condition::new(
            "no_answer",
            format!("does not answer at {address}"),
            "check that its host is up, that UDP reaches it, that it is not frozen or still \
             starting, and that it is not a node of another cluster",
        ),
    };
    Some(seen.find(explains).filter(|_| !is_in_touch).cloned().unwrap_or_else(own))
}
