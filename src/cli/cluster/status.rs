//! `diarchy status`: says whether the cluster can commit, and if not, why.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use comfy_table::{Table, presets};
use diarchy::client::Client;
use diarchy::client::summary::{Document, Node, Watcher, Words};
use itertools::Itertools;

use super::init::shell_word;
use super::watch::watch;
use crate::cli::outcome::Outcome;
use crate::cli::printing::{Records, note, printable};

/// Show each node, and exit 0 if the cluster can commit now.
#[derive(clap::Args)]
pub struct Status {
    /// The cluster folder; only cluster.toml and client.key are read
    dir: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Show it again every second, with each node's pace, and never end
    #[arg(long, short)]
    watch: bool,
}

const COLUMNS: [&str; 7] = ["node", "site", "address", "role", "term", "commit", "faults"];

impl Status {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let client = Client::connect(&self.dir)?;
        let dir = shell_word(&self.dir.to_string_lossy());
        if self.watch {
            return watch(Watcher::new(client, dir), self.json);
        }
        let (report, min_sites) = (client.status()?, client.cluster().min_sites);
        let document = Document::new(&Words { report: &report, dir: &dir, min_sites });
        let printed = if self.json {
            print_json(&document)
        } else {
            print_text(&document, &[], |_| Vec::new(), &mut io::stdout())
        };
        // The exit code is the answer, whether or not anyone read the rest.
        match printed {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(if document.can_commit { Outcome::Yes } else { Outcome::No }),
        }
    }
}

fn print_json(document: &Document) -> io::Result<()> {
    let mut out = Records::new();
    out.json(document)?;
    document
        .reason
        .iter()
        .for_each(|reason| note(format_args!("cannot commit: {}", printable(reason.as_bytes()))));
    out.flush()
}

/// The table also has the columns `more`, for which `cells` gives each node's values.
pub fn print_text(
    document: &Document,
    more: &[&str],
    cells: impl Fn(&Node) -> Vec<String>,
    out: &mut impl Write,
) -> io::Result<()> {
    match &document.reason {
        Some(reason) => writeln!(out, "cannot commit: {}", printable(reason.as_bytes()))?,
        None => writeln!(out, "can commit")?,
    }
    if let Document { term: Some(term), sequencer: Some(sequencer), processor, .. } = document {
        writeln!(
            out,
            "term {term}, sequencer {sequencer}, processor {}",
            known(processor.as_ref())
        )?;
        writeln!(out, "in sync: {}", document.in_sync.join(", "))?;
    }
    writeln!(out, "voters: {}", document.voters.join(", "))?;
    if let Some(count) = document.survivable_failures {
        writeln!(out, "further failures that it can survive: {count}")?;
    }
    document.stages.print(out)?;
    let columns = [&COLUMNS, more].concat();
    let mut rows = document.nodes.iter().map(|node| [row(node).into(), cells(node)].concat());
    if io::stdout().is_terminal() {
        let mut table = Table::new();
        table.load_style(presets::UTF8_FULL_CONDENSED).set_header(columns);
        writeln!(out, "{}", table.add_rows(rows))?;
    } else {
        writeln!(out, "{}", columns.join("\t"))?;
        rows.try_for_each(|row: Vec<_>| writeln!(out, "{}", row.join("\t")))?;
    }
    print_versions(out, &document.nodes)?;
    for difference in document.differences.iter().filter(|it| it.may_differ) {
        writeln!(out, "{}", difference.sentence())?;
    }
    for node in &document.nodes {
        if let Some(count @ 1..) = node.failed_sends {
            writeln!(out, "sends that failed on {}: {count}", node.name)?;
        }
        let counts = node.dropped.iter().flatten();
        let counts = counts.map(|(cause, count)| format!("{count} {cause}")).join(", ");
        if !counts.is_empty() {
            writeln!(out, "dropped by {}: {counts}", node.name)?;
        }
    }
    let mut warnings = document.warnings.iter().map(|warning| printable(warning.as_bytes()));
    warnings.try_for_each(|warning| writeln!(out, "warning: {warning}"))
}

fn print_versions(out: &mut impl Write, nodes: &[Node]) -> io::Result<()> {
    let versions = nodes.iter().filter_map(|node| Some((node.version.as_ref()?, &node.name)));
    let mut groups = versions.into_group_map().into_iter().sorted();
    groups.try_for_each(|(it, names)| writeln!(out, "version {it}: {}", names.iter().join(", ")))
}

fn row(node: &Node) -> [String; 7] {
    let Node { name, site, address, role, term, commit, faults, .. } = node;
    let role = role.unwrap_or("down").into();
    [
        name.clone(),
        site.clone(),
        address.clone(),
        role,
        known(*term),
        known(*commit),
        known(*faults),
    ]
}

pub fn known(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
