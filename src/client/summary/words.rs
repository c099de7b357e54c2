//! A report in sentences: why the cluster cannot commit, and what needs attention.

use crate::client::{Hindrance, Report, Stall};
use crate::protocol::{NodeId, NodeSet};
use crate::service::Busy;

pub struct Words<'a> {
    pub report: &'a Report,
    /// The cluster folder, as remedies should spell it.
    pub dir: &'a str,
    /// What the cluster file asks for.
    pub min_sites: u8,
}

impl Words<'_> {
    pub fn name(&self, node: NodeId) -> String {
        let member = self.report.roster.member(node);
        member.map_or_else(|| format!("number {}", node.number()), |member| member.name.clone())
    }

    pub fn names(&self, nodes: NodeSet) -> Vec<String> {
        nodes.iter().map(|node| self.name(node)).collect()
    }

    pub fn list(&self, nodes: NodeSet) -> String {
        self.names(nodes).join(", ")
    }

    pub fn is_waived(&self) -> bool {
        self.report.min_sites() < self.min_sites
    }

    pub fn reason(&self) -> Option<String> {
        let (roster, able) = (&self.report.roster, self.report.able_voters());
        Some(match self.report.hindrance()? {
            Hindrance::NoAnswer if self.report.superseded => Stall::Superseded.to_string(),
            Hindrance::NoAnswer => "no node answers; check that the nodes are running, that UDP \
                reaches them, and that cluster.toml and client.key are this cluster's"
                .into(),
            Hindrance::Founding { missing } => format!(
                "a new cluster needs every node for its first election, and is waiting for {}",
                self.list(missing)
            ),
            Hindrance::TooFewVoters { missing } => format!(
                "no majority: it takes {} of the {} voters, and has {}; waiting for {}",
                roster.voters.len() / 2 + 1,
                roster.voters.len(),
                able.len(),
                self.list(missing)
            ),
            Hindrance::TooFewSites { missing } => format!(
                "too few sites: min_sites is {}, and the voters that are up span {}; waiting for {}",
                self.report.min_sites(),
                roster.sites(able),
                self.list(missing)
            ),
            Hindrance::NoSequencer => "there is no sequencer yet; if this lasts, the nodes cannot \
                reach each other"
                .into(),
            Hindrance::Awaiting(nodes) => format!("commits are waiting for {}", self.list(nodes)),
            Hindrance::Busy(Busy::NotSequencer) => "the sequencer is handing over".into(),
            Hindrance::Busy(busy) => busy.to_string(),
        })
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.of_nodes();
        let (report, roster) = (self.report, &self.report.roster);
        if !report.retired().is_empty() {
            let retired = self.list(report.retired());
            warnings.push(format!("retired or new, and not voting until caught up: {retired}"));
        }
        if self.is_waived() {
            warnings.push(format!(
                "min_sites = {} is waived: until the lost site has caught up, a commit may be in one site only",
                self.min_sites
            ));
        } else if self.min_sites == 1 && roster.sites(roster.everyone()) > 1 {
            warnings.push(
                "min_sites is 1 over several sites: a commit may be in one site only, and be lost with it"
                    .into(),
            );
        }
        warnings
    }

    fn of_nodes(&self) -> Vec<String> {
        let (report, dir) = (self.report, self.dir);
        let mut warnings = Vec::new();
        let mut warn = |nodes: NodeSet, text: &dyn Fn(&str) -> String| {
            warnings.extend(self.names(nodes).iter().map(|name| text(name)));
        };
        warn(report.replaced(), &|name| {
            format!(
                "{name} has another data folder than the one it joined with, so it is not counted; \
                 stop it, run `diarchy member replace {dir} {name}`, and start it again"
            )
        });
        warn(report.mismatched(), &|name| {
            format!(
                "{name} has a cluster.toml that disagrees with another node's, so they ignore each \
                 other; its log names the setting. Give every node the same file"
            )
        });
        warn(report.those(|it| it.busy == Some(Busy::NoSpace)), &|name| {
            format!("{name} is short of disk space; free some")
        });
        warn(report.those(|it| it.flush_overdue), &|name| {
            format!("{name} has a flush that is overdue; check its disk")
        });
        warn(report.those(|it| it.repairing), &|name| {
            format!("{name} found damage in its log, and is repairing it from the others")
        });
        for status in report.nodes.values() {
            let unlinked = report.up().without(status.id).minus(status.linked);
            let unlinked = unlinked.minus(report.mismatched());
            if !unlinked.is_empty() && !report.mismatched().contains(status.id) {
                let (name, others) = (self.name(status.id), self.list(unlinked));
                warnings.push(format!("{name} has no link to {others}"));
            }
        }
        warnings
    }
}
