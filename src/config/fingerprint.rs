//! A digest of what all nodes' files must agree on.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use toml::Value;

use super::Cluster;
use super::duration::format_duration;
use crate::wire::{codec, sha256};

/// A short digest for each setting, so that a mismatch can be named. Addresses, later nodes,
/// `retain`, `max_packet` and `session_expiry` may differ between hosts, and are left out.
///
/// After the digests comes `timeout` itself, in microseconds, so that peers can keep pace with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(Vec<[u8; 8]>);

/// In the order of the digests. More may follow the timeout, and releases then compare the rest.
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
        let timeout = (self.timeout.as_micros() as u64).to_le_bytes();
        Fingerprint(parts.iter().map(|part| digest(part)).chain([timeout]).collect())
    }

    /// The settings that `status` compares, in words.
    pub(crate) fn settings_in_words(&self) -> BTreeMap<String, String> {
        let members = self.founding_roster().members;
        let mut founders = members.iter().map(|it| {
            let standby = if it.standby { " standby" } else { "" };
            format!("{}={}#{}{standby}", it.name, it.site, it.id.number())
        });
        let upstream = self.upstream.as_ref().map(|it| format!("{} after {}", it.stage, it.after));
        let shared: [_; PARTS.len()] = [
            format!("[{}]", founders.join(", ")),
            self.min_sites.to_string(),
            self.prefer_site.clone(),
            format_duration(self.timeout),
            format_duration(self.recovery_time),
            self.fault_growth.to_string(),
            self.resizing.to_string(),
            self.classic_layout.to_string(),
            self.app.clone(),
            Value::Table(self.app_settings.clone()).to_string(),
            upstream.unwrap_or("none".into()),
        ];
        let own = [
            ("max_packet", self.max_packet.to_string()),
            ("retain", self.retain.map_or("none".into(), |bytes| bytes.to_string())),
            ("session_expiry", format_duration(self.session_expiry)),
            ("stage_backlog", self.stage_backlog.to_string()),
        ];
        let all = PARTS.into_iter().zip(shared).chain(own);
        all.map(|(name, value)| (name.into(), value)).collect()
    }
}

impl Fingerprint {
    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.0.get(PARTS.len()).map(|&micros| Duration::from_micros(u64::from_le_bytes(micros)))
    }

    /// Release 0.1.0 sends the digests alone.
    pub(crate) fn is_of_first_release(&self) -> bool {
        self.timeout().is_none()
    }

    /// The settings on which the two disagree, as the cluster file names them.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let pairs = PARTS.into_iter().zip(self.0.iter().zip(&other.0));
        pairs.filter(|(_, (ours, theirs))| ours != theirs).map(|(name, _)| name).collect()
    }
}
