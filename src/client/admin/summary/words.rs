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
        self.report.min_sites() < self.wanted_min_sites()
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

    /// Those that concern the cluster as a whole.
    pub fn warnings(&self) -> Vec<String> {
        let (roster, min_sites) = (&self.report.roster, self.wanted_min_sites());
        let mut warnings = Vec::new();
        if self.is_waived() {
            warnings.push(format!(
                "min_sites = {min_sites} is waived: until the lost site has caught up, a commit may be in one site only"
            ));
        } else if min_sites == 1 && roster.sites(roster.everyone()) > 1 {
            warnings.push(
                "min_sites is 1 over several sites: a commit may be in one site only, and be lost with it"
                    .into(),
            );
        }
        warnings
    }

    /// What the nodes run with, since the client's own file may be older or newer.
    fn wanted_min_sites(&self) -> u8 {
        let report = self.report;
        let of = |node| report.details.get(&node)?.settings.get("min_sites")?.parse().ok();
        let told = match report.sequencer() {
            Some(sequencer) => of(sequencer.id),
            None => report.up().iter().filter_map(of).min(),
        };
        told.unwrap_or(self.min_sites)
    }
}
