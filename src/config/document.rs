//! Edits a cluster file, and keeps its comments.

use std::path::Path;

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, Value, value};

use super::{Cluster, Error, FILE_NAME, Node, file};

pub struct Document(DocumentMut);

impl Document {
    /// Also gives what the file says now.
    pub fn open(dir: &Path) -> Result<(Self, Cluster), Error> {
        let text = file::read(dir)?;
        let cluster = file::parse(dir, &text)?;
        let unreadable = |error: toml_edit::TomlError| {
            Error::new(&dir.join(FILE_NAME), error.message(), "correct the file")
        };
        Ok((Self(text.parse().map_err(unreadable)?), cluster))
    }

    pub fn set(&mut self, key: &str, new: impl Into<Value>) {
        let mut new = new.into();
        if let Some(old) = self.0.get(key).and_then(Item::as_value) {
            *new.decor_mut() = old.decor().clone();
        }
        self.0[key] = Item::Value(new);
    }

    pub fn remove(&mut self, key: &str) {
        self.0.remove(key);
    }

    /// `edit` is given the `[[node]]` tables, in the order of [`Cluster::nodes`].
    pub fn edit_nodes(&mut self, edit: impl FnOnce(&mut ArrayOfTables)) {
        let mut tables =
            std::mem::take(&mut self.0["node"]).into_array_of_tables().unwrap_or_default();
        // The comment above the first is about them all.
        let heading = tables.get(0).map(|first| (first.position(), first.decor().clone()));
        edit(&mut tables);
        if let Some((first, (position, decor))) = tables.get_mut(0).zip(heading)
            && first.position() != position
        {
            first.set_position(position);
            *first.decor_mut() = decor;
        }
        self.0["node"] = tables.into();
    }

    /// The new text, and what it says. It is not on disk, so an error has no line.
    pub fn check(&self, dir: &Path) -> Result<(String, Cluster), Error> {
        let text = self.0.to_string();
        let cluster = file::parse(dir, &text).map_err(|error| Error { line: None, ..error })?;
        Ok((text, cluster))
    }
}

pub fn node_table(node: &Node) -> Table {
    let fields = [
        ("id", Some(value(i64::from(node.id.number())))),
        ("name", Some(value(&node.name))),
        ("site", Some(value(&node.site))),
        ("address", Some(value(&node.address))),
        ("listen", node.listen.as_ref().map(value)),
        ("http", node.http.as_ref().map(value)),
        ("standby", node.standby.then(|| value(true))),
        ("founding", (!node.founding).then(|| value(false))),
        ("removed", node.removed.then(|| value(true))),
    ];
    fields.into_iter().filter_map(|(key, item)| Some((key, item?))).collect()
}
