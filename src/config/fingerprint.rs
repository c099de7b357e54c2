//! A digest of what all nodes' files must agree on.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use toml::Value;

use super::Cluster;
use crate::wire::{codec, sha256};

/// A short digest for each setting, so that a mismatch can be named. Addresses, later nodes,
/// `retain`, `max_packet` and `session_expiry` may differ between hosts, and are left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(Vec<[u8; 8]>);

/// In the order of the digests. New ones go at the end, so that releases can compare the rest.
const PARTS: [&str; 11] = [
    "the founding nodes",
    "min_sites",
    "prefer_site",
    "timeout",
    "recovery_time",
    "fault_growth",
    "resizing",
    "classic_layout",
    "app",
    "app_settings",
    "upstream",
];

impl Cluster {
    pub fn fingerprint(&self) -> Fingerprint {
        let members = self.founding_roster().members;
        let founders =
            members.iter().map(|member| (member.id, &member.name, &member.site, member.standby));
        let parts: [_; PARTS.len()] = [
            codec::encode(&founders.collect_vec()),
            codec::encode(&self.min_sites),
            codec::encode(&self.prefer_site),
            codec::encode(&self.timeout),
            codec::encode(&self.recovery_time),
            codec::encode(&self.fault_growth),
            codec::encode(&self.resizing),
            codec::encode(&self.classic_layout),
            codec::encode(&self.app),
            // A table's keys are sorted, so their order in the file makes no difference.
            codec::encode(&Value::Table(self.app_settings.clone())),
            codec::encode(&self.upstream.as_ref().map(|it| (&it.stage, it.after))),
        ];
        let digest = |part: &[u8]| {
            let whole = sha256(&[part]);
            std::array::from_fn(|place| whole[place])
        };
        Fingerprint(parts.iter().map(|part| digest(part)).collect())
    }
}

impl Fingerprint {
    /// The settings on which the two disagree, as the cluster file names them.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let pairs = PARTS.into_iter().zip(self.0.iter().zip(&other.0));
        pairs.filter(|(_, (ours, theirs))| ours != theirs).map(|(name, _)| name).collect()
    }
}
