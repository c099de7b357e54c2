//! How long commits pause when the sequencer freezes.

use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::Signal;

use crate::support::ours::{Build, Diarchy, LINE};
use crate::support::report::Target::AtMost;
use crate::support::report::{Table, median, number};
use crate::support::run::full_or_quick;
use crate::support::servers::Layout;

const TIMEOUT: Duration = Duration::from_millis(100);

pub fn run() -> Result<Table> {
    let headings = ["nodes", "median, in T", "target", "worst, in T", "target", "second elections"];
    let mut table = Table::new(&headings);
    let trials = full_or_quick(100, 2);
    for nodes in [3, 5] {
        let layout = Layout::one_site(nodes)?;
        let timeout = format!("--timeout={}ms", TIMEOUT.as_millis());
        let cluster = Diarchy::start(&Build::current()?, &layout, &[&timeout], None)?;
        let mut submit = cluster.writer()?;
        let mut status = cluster.when_in_place()?;
        let (mut pauses, mut second_elections) = (Vec::new(), 0);
        for _ in 0..trials {
            let (term, sequencer) = (status.term, status.sequencer.parse()?);
            // The followers have just heard it, so they wait a whole T: the worst moment.
            submit.exchange(&LINE)?;
            cluster.servers.signal(sequencer, Signal::STOP)?;
            let frozen = Instant::now();
            submit.exchange(&LINE)?;
            pauses.push(frozen.elapsed().div_duration_f64(TIMEOUT));
            cluster.servers.signal(sequencer, Signal::CONT)?;
            status = cluster.when_in_place()?;
            second_elections += usize::from(status.term > term + 1);
        }
        let worst = pauses.iter().copied().fold(0.0, f64::max);
        let usual = median(pauses);
        let cells =
            [number(usual), AtMost(1.1).judge(usual), number(worst), AtMost(1.5).judge(worst)];
        let repeats = format!("{second_elections} of {trials}");
        table.row(&nodes.to_string(), cells.into_iter().chain([repeats]));
    }
    Ok(table)
}
