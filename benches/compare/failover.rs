//! How long commits pause when the sequencer freezes.

use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::Signal;

use crate::ours::Diarchy;
use crate::report::Target::AtMost;
use crate::report::{Table, median, number};
use crate::servers::Layout;

const TIMEOUT: Duration = Duration::from_millis(100);
const TRIALS: usize = 100;

pub fn run() -> Result<Table> {
    let headings = ["nodes", "median, in T", "target", "worst, in T", "target", "second elections"];
    let mut table = Table::new(&headings);
    for nodes in [3, 5] {
        let layout = Layout::one_site(nodes)?;
        let cluster = Diarchy::start(&layout, &[&format!("--timeout={}ms", TIMEOUT.as_millis())])?;
        let mut submit = cluster.pipe(&layout, 0, &["submit"])?;
        let mut status = cluster.when_all_in_sync(&layout)?;
        let (mut pauses, mut second_elections) = (Vec::new(), 0);
        for _ in 0..TRIALS {
            let (term, sequencer) = (status.term, status.sequencer.parse()?);
            // The followers have just heard it, so they wait a whole T: the worst moment.
            submit.commit()?;
            cluster.0.signal(sequencer, Signal::STOP)?;
            let frozen = Instant::now();
            submit.commit()?;
            pauses.push(frozen.elapsed().div_duration_f64(TIMEOUT));
            cluster.0.signal(sequencer, Signal::CONT)?;
            status = cluster.when_all_in_sync(&layout)?;
            second_elections += usize::from(status.term > term + 1);
        }
        let worst = pauses.iter().copied().fold(0.0, f64::max);
        let usual = median(pauses);
        let cells =
            [number(usual), AtMost(1.1).judge(usual), number(worst), AtMost(1.5).judge(worst)];
        let repeats = format!("{second_elections} of {TRIALS}");
        table.row(&nodes.to_string(), cells.into_iter().chain([repeats]));
    }
    Ok(table)
}
