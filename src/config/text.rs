//! Edits the text of a cluster file that has been checked, and leaves the rest of it alone.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Gives a setting this value, which is written as TOML.
pub fn set(text: &mut String, key: &str, value: &str) {
    if let Some(span) = span_of(text, key) {
        text.replace_range(span, value);
    } else {
        let id = span_of(text, "id").expect("a checked file has an id");
        text.insert_str(end_of_line(text, id.end), &format!("{key} = {value}\n"));
    }
}

/// Puts what `edit` gives, if anything, in place of each `[[node]]` table. It is told which.
pub fn edit_nodes(text: &mut String, edit: impl Fn(usize) -> Option<String>) {
    let extent = |table: &Spanned<DeValue>| {
        let values = table.get_ref().as_table().into_iter().flat_map(|table| table.values());
        let end = values.map(|value| value.span().end).fold(table.span().end, usize::max);
        let before = &text[..table.span().start];
        // The blank line above is the table's own.
        before.len() - usize::from(before.ends_with("\n\n"))..end_of_line(text, end)
    };
    let nodes = setting(text, "node").map(Spanned::into_inner);
    let tables = nodes.iter().filter_map(DeValue::as_array).flat_map(|array| array.iter());
    let extents: Vec<_> = tables.map(extent).collect();
    drop(nodes);
    for (place, extent) in extents.into_iter().enumerate().rev() {
        if let Some(table) = edit(place) {
            text.replace_range(extent, &table);
        }
    }
}

fn setting<'a>(text: &'a str, key: &str) -> Option<Spanned<DeValue<'a>>> {
    let mut settings = DeTable::parse(text).ok()?.into_inner().into_iter();
    settings.find(|(name, _)| name.get_ref() == key).map(|(_, value)| value)
}

fn span_of(text: &str, key: &str) -> Option<Range<usize>> {
    setting(text, key).map(|value| value.span())
}

fn end_of_line(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |length| from + length + 1)
}
