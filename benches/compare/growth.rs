//! How cost grows with the nodes, the sessions and the log.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::support::ours::Diarchy;
use crate::support::process::{eventually, output};
use crate::support::report::{Table, number};
use crate::support::run::full_or_quick;
use crate::support::servers::Layout;
use crate::support::work::Work;

pub fn run() -> Result<Table> {
    let headings = ["cluster", "writes a second", "one client, p50, µs", "peak MB", "restart, s"];
    let mut table = Table::new(&headings);
    for nodes in [3, 5, 9, 15] {
        let sites: Vec<_> = (0..nodes).map(|node| node % 3).collect();
        let cluster = Diarchy::current(&Layout::together(&sites)?)?;
        table.row(&format!("{nodes} nodes"), measure(&cluster)?);
    }
    let crowded = Diarchy::current(&Layout::three_sites()?)?;
    let rate =
        crowded.load_by_command(Work { in_flight: 10_240, ..Work::SATURATING })?.ops_per_second;
    let cells = [rate, crowded.load(Work::LONE)?.p50_us, crowded.servers.peak_memory()?];
    table.row("3 nodes, `diarchy load` with 10,240 sessions", cells.map(number));
    drop(crowded);

    let mut cluster = Diarchy::current(&Layout::three_sites()?)?;
    let mut written = 0;
    for length in full_or_quick([2_000_000, 20_000_000], [1000, 10_000]) {
        while written < length {
            written += cluster.load(Work { in_flight: 8192, seconds: 1.0, ..Work::LONE })?.ops;
        }
        let name = format!("3 nodes, after {} messages", number(written as f64));
        let restart = number(restart(&mut cluster)?);
        table.row(&name, measure(&cluster)?.into_iter().chain([restart]));
    }
    Ok(table)
}

fn measure(cluster: &Diarchy) -> Result<[String; 3]> {
    rustix::fs::sync();
    let lone = cluster.load(Work::LONE)?.p50_us;
    let rate = cluster.load(Work::SATURATING)?.ops_per_second;
    Ok([rate, lone, cluster.servers.peak_memory()?].map(number))
}

/// In seconds, from killing a node until it has rebuilt its state and answers.
fn restart(cluster: &mut Diarchy) -> Result<f64> {
    let start = Instant::now();
    cluster.start_node(2)?;
    eventually(|| {
        let status = output(cluster.command("status").arg("--json"))?;
        let status: serde_json::Value = serde_json::from_slice(&status)?;
        ensure!(status["nodes"][2]["up"] == true, "the node is not up");
        Ok(())
    })?;
    let taken = start.elapsed().as_secs_f64();
    cluster.when_in_place()?;
    Ok(taken)
}
