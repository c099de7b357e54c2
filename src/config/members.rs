//! Brings the cluster file into line with the members in the log.

use std::path::Path;

use super::edit::replace;
use super::{Cluster, Error, FILE_NAME, Node, file, template, text};
use crate::protocol::Member;

/// Makes the file list exactly these members. The addresses that it has already are kept.
pub fn list_members(dir: &Path, members: &[Member]) -> Result<Cluster, Error> {
    let old = file::read(dir)?;
    let (new, cluster) = with_members(dir, &old, members)?;
    if new != old {
        replace(dir, &dir.join(FILE_NAME), &new)?;
    }
    Ok(cluster)
}

/// Whether [`list_members`] would leave a valid file.
pub fn check_members(dir: &Path, members: &[Member]) -> Result<(), Error> {
    with_members(dir, &file::read(dir)?, members).map(drop)
}

fn with_members(dir: &Path, old: &str, members: &[Member]) -> Result<(String, Cluster), Error> {
    let listed = file::parse(dir, old)?.cluster.nodes;
    let is = |node: &Node, member: &Member| {
        !node.removed && node.id == member.id && node.name == member.name
    };
    let mut new = old.to_owned();
    text::edit_nodes(&mut new, |place| match &listed[place] {
        node if node.removed || members.iter().any(|member| is(node, member)) => None,
        node if node.founding => Some(template::node(&Node { removed: true, ..node.clone() })),
        _ => Some(String::new()),
    });
    let unlisted = members.iter().filter(|member| !listed.iter().any(|node| is(node, member)));
    new.extend(unlisted.map(|member| {
        // A replacement at the same address is on the same host, and so keeps its HTTP address.
        let is_replaced = |node: &&Node| node.name == member.name && node.address == member.address;
        let http = listed.iter().rfind(is_replaced).and_then(|node| node.http.clone());
        template::node(&Node { http, ..Node::admitted(member) })
    }));
    let cluster = file::parse(dir, &new).map_err(|error| Error { line: None, ..error })?.cluster;
    Ok((new, cluster))
}
