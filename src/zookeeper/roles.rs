//! The znodes that say who holds each role, as plain names that any client can watch.

use std::collections::{BTreeMap, BTreeSet};

use zookeeper_client::Error;

use super::tree::{Found, LEASES, PROCESSOR, SEQUENCER, Tree};
use super::{Bulletin, Office};

/// Each znode as it was found, and what it should hold.
pub(super) struct Roles(Vec<(String, Found, Option<String>)>);

impl Roles {
    pub(super) async fn read(
        tree: &Tree<'_>,
        bulletin: &Bulletin,
        office: &Office,
        with_leases: bool,
    ) -> Result<Self, Error> {
        let name = |id| bulletin.roster.member(id).map(|member| member.name.clone());
        let mut wanted = BTreeMap::new();
        let mut znodes = BTreeSet::new();
        if with_leases {
            let holders = office.holders.iter();
            wanted.extend(holders.map(|(lease, id)| (lease_znode(lease), Some(id.clone()))));
            znodes.extend(tree.children(LEASES).await?.iter().map(|it| format!("{LEASES}/{it}")));
        }
        wanted.insert(SEQUENCER.into(), name(bulletin.id));
        wanted.insert(PROCESSOR.into(), name(bulletin.roster.processor));
        znodes.extend(wanted.keys().cloned());
        let found = tree.read_all(&znodes).await?;
        let roles = znodes.into_iter().zip(found).map(|(znode, found)| {
            let holder = wanted.remove(&znode).flatten();
            (znode, found, holder)
        });
        // In reverse order of name, the sequencer comes first and the leases last.
        Ok(Self(roles.rev().collect()))
    }

    pub(super) async fn write(self, tree: &Tree<'_>) -> Result<(), Error> {
        for (znode, found, holder) in &self.0 {
            tree.put(znode, found, holder.as_deref().map(str::as_bytes)).await?;
        }
        Ok(())
    }
}

/// A lease's name may hold a slash, be `..`, or have letters that ZooKeeper refuses.
fn lease_znode(lease: &str) -> String {
    let escaped = lease.bytes().enumerate().map(|(at, byte)| match byte {
        b'.' if at > 0 => ".".into(),
        b'-' | b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    format!("{LEASES}/{}", escaped.collect::<String>())
}
