//! `diarchy status --watch`

use std::io::{self, IsTerminal, Write};
use std::thread;
use std::time::Duration;

use diarchy::client::summary::{Node, Overview, Watcher};

use super::history;
use super::status::{known, print_text};
use crate::cli::data::tail::end_with_the_pipe;
use crate::cli::outcome::Outcome;
use crate::cli::printing::{Records, printable};

const PAUSE: Duration = Duration::from_secs(1);
const CHANGES_SHOWN: usize = 3;
const COLUMNS: [&str; 4] = ["lag", "entries/s", "flush ms", "commit ms"];

/// Moves the cursor to the top, and clears all below it.
const CLEAR: &str = "\x1b[H\x1b[J";

pub fn watch(mut watcher: Watcher, json: bool) -> anyhow::Result<Outcome> {
    end_with_the_pipe()?;
    loop {
        let overview = watcher.look(CHANGES_SHOWN)?;
        if json {
            let mut out = Records::new();
            out.json(&overview)?;
            out.flush()?;
        } else {
            // One write, so that a terminal does not flicker.
            let mut screen = Vec::from(if io::stdout().is_terminal() { CLEAR } else { "" });
            print(&overview, &mut screen)?;
            io::stdout().write_all(&screen)?;
        }
        thread::sleep(PAUSE);
    }
}

fn print(overview: &Overview, out: &mut impl Write) -> io::Result<()> {
    let cells = |node: &Node| {
        let pace = overview.pace.get(&node.name);
        let millis = |time: f64| format!("{time:.2}");
        vec![
            known(pace.map(|it| it.lag)),
            known(pace.and_then(|it| it.entries_per_second).map(f64::round)),
            known(pace.and_then(|it| it.flush_ms).map(millis)),
            known(pace.and_then(|it| it.commit_ms).map(millis)),
        ]
    };
    print_text(&overview.status, &COLUMNS, cells, out)?;
    for (site, loss) in &overview.survival.sites {
        writeln!(out, "losing site {site}: {}", loss.meaning())?;
    }
    for lease in overview.leases.iter().flatten() {
        let (name, holder) = (&lease.name, lease.holder.as_deref().unwrap_or("nobody"));
        let line = format!("lease {name}: held by {holder}, with {} waiting", lease.waiting.len());
        writeln!(out, "{}", printable(line.as_bytes()))?;
    }
    overview.history.iter().try_for_each(|it| writeln!(out, "{}", history::headline(it)))?;
    writeln!(out)
}
