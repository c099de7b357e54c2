//! Brings the cluster file into line with the members in the log.

use std::path::Path;

use super::document::{Document, node_table};
use super::draft::replace;
use super::{Error, FILE_NAME, Node};
use crate::protocol::Member;

/// Makes the file list exactly these members. The addresses that it has already are kept.
pub fn list_members(dir: &Path, members: &[Member]) -> Result<(), Error> {
    with_members(dir, members)?.map_or(Ok(()), |text| replace(&dir.join(FILE_NAME), &text))
}

/// Whether [`list_members`] would leave a valid file.
pub fn check_members(dir: &Path, members: &[Member]) -> Result<(), Error> {
    with_members(dir, members).map(drop)
}

/// The new text, unless the file is right as it is.
fn with_members(dir: &Path, members: &[Member]) -> Result<Option<String>, Error> {
    let (mut document, old) = Document::open(dir)?;
    let is = |node: &Node, member: &Member| {
        !node.removed && node.id == member.id && node.name == member.name
    };
    let has_left = |node: &Node| !node.removed && !members.iter().any(|member| is(node, member));
    let unlisted = members.iter().filter(|member| !old.nodes.iter().any(|node| is(node, member)));
    let newcomers = unlisted.map(|member| {
        // A replacement at the same address is on the same host, and so listens where that did.
        let is_replaced = |node: &&Node| node.name == member.name && node.address == member.address;
        let replaced = old.nodes.iter().rfind(is_replaced);
        let (listen, http) =
            replaced.map(|it| (it.listen.clone(), it.http.clone())).unwrap_or_default();
        node_table(&Node { listen, http, ..Node::admitted(member) })
    });
    document.edit_nodes(|tables| {
        for (place, node) in old.nodes.iter().enumerate().rev().filter(|(_, node)| has_left(node)) {
            match tables.get_mut(place).filter(|_| node.founding) {
                Some(table) => table["removed"] = true.into(),
                None => drop(tables.remove(place)),
            }
        }
        tables.extend(newcomers);
    });
    let (text, new) = document.check(dir)?;
    Ok((new.nodes != old.nodes).then_some(text))
}
