//! Retires a key only once no node depends on it.

use std::path::Path;

use super::Error;
use super::operator::names;
use crate::client::{Access, Client};
use crate::config::{self, Cluster, KeyFile, Rotation};
use crate::wire::Options;

/// One survey may miss a node that is only slow.
const SURVEYS: usize = 2;

/// Drops every key but the one in use from the file in `dir`, if each member answers under that one.
/// If no node answers under any key, none is running that could be cut off.
pub fn retire_key(dir: &Path, kind: KeyFile) -> Result<(), Error> {
    let cluster = Cluster::load(dir)?;
    let survey =
        |options: &Options| Client::new(Access::with(cluster.clone(), options.clone())).status();
    if let [kept, old, ..] = &cluster.options_under_each_key(kind)?[..] {
        for attempt in 1..=SURVEYS {
            let new = survey(kept)?;
            let report = if new.nodes.is_empty() { survey(old)? } else { new.clone() };
            let missing = report.roster.everyone().minus(new.up());
            if missing.is_empty() || report.nodes.is_empty() {
                break;
            } else if attempt == SURVEYS {
                return Err(Error::refused(
                    format_args!(
                        "no answer under the new key from {}",
                        names(&report.roster, missing)
                    ),
                    "give each the files and start it again, or remove it if it is gone for good",
                ));
            }
        }
    }
    Ok(config::rotate_key(dir, kind, Rotation::Retire)?)
}
