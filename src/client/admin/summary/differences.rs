//! The settings on which the nodes that answered differ.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::words::Words;
use crate::client::Report;
use crate::protocol::NodeId;

#[derive(Serialize)]
pub struct Difference {
    setting: String,
    /// By node. None for one whose release does not tell.
    values: BTreeMap<String, Option<String>>,
    /// It is each host's own affair, as `retain` is.
    pub may_differ: bool,
}

impl Difference {
    pub(super) fn all(words: &Words) -> Vec<Self> {
        let report = words.report;
        let pairs = report.up().iter().cartesian_product(report.up().iter().collect_vec());
        let shared: BTreeSet<_> = pairs.flat_map(|(a, b)| between(report, a, b)).collect();
        let told = report.details.values().flat_map(|details| &details.settings);
        let told = told.unique().map(|(setting, _)| setting.as_str()).duplicates();
        let settings: BTreeSet<_> = told.chain(shared.iter().copied()).collect();
        let describe = |setting: &str| {
            let may_differ = !shared.contains(setting);
            let value = |node| match may_differ {
                true => told_by(report, node, setting),
                false => shared_value(report, node, setting),
            };
            let values = report.up().iter().map(|node| (words.name(node), value(node))).collect();
            Self { setting: setting.into(), values, may_differ }
        };
        settings.into_iter().map(describe).collect()
    }

    pub fn sentence(&self) -> String {
        let by_value = self.values.iter().map(|(node, value)| (value, node)).into_group_map();
        let mut groups = by_value.into_iter().sorted_by_key(|(_, nodes)| nodes[0]).map(|group| {
            let (value, nodes) = (group.0.as_deref().unwrap_or("unknown"), group.1);
            format!("{value} on {}", nodes.iter().join(", "))
        });
        format!("{} differs between nodes: {}", self.setting, groups.join("; "))
    }
}

fn between(report: &Report, one: NodeId, other: NodeId) -> Vec<&'static str> {
    let both = report.fingerprints.get(&one).zip(report.fingerprints.get(&other));
    both.map_or(Vec::new(), |(one, other)| one.differences(other))
}

fn told_by(report: &Report, node: NodeId, setting: &str) -> Option<String> {
    report.details.get(&node)?.settings.get(setting).cloned()
}

/// Any node with the same digest of the setting can tell its value.
fn shared_value(report: &Report, node: NodeId, setting: &str) -> Option<String> {
    let mut alike = report.up().iter().filter(|&it| !between(report, node, it).contains(&setting));
    alike.find_map(|it| told_by(report, it, setting))
}
