//! How cost grows with the nodes, the clients and the log.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::ours::Diarchy;
use crate::report::{Table, number};
use crate::servers::{Layout, eventually, output};
use crate::system::{System, Work};

pub fn run() -> Result<Table> {
    let headings = ["cluster", "writes a second", "one client, p50, µs", "peak MB", "restart, s"];
    let mut table = Table::new(&headings);
    for nodes in [3, 5, 9, 15] {
        let layout = Layout::one_site(nodes)?;
        let cluster = Diarchy::start(&layout, &[])?;
        table.row(&format!("{nodes} nodes"), measure(&cluster, Work::SATURATING)?);
    }
    let layout = Layout::one_site(3)?;
    let crowd = Work { clients: 10_240, ..Work::SATURATING };
    table.row("3 nodes, 10,240 clients", measure(&Diarchy::start(&layout, &[])?, crowd)?);

    let mut cluster = Diarchy::start(&layout, &[])?;
    let mut written = 0;
    for length in [2_000_000, 20_000_000] {
        while written < length {
            written += cluster.load(Work { length: Work::LONE.length, ..Work::SATURATING })?.ops;
        }
        let name = format!("3 nodes, after {} messages", number(written as f64));
        let restart = number(restart(&mut cluster, &layout)?);
        let cells = measure(&cluster, Work::SATURATING)?;
        table.row(&name, cells.into_iter().chain([restart]));
    }
    Ok(table)
}

fn measure(cluster: &Diarchy, work: Work) -> Result<[String; 3]> {
    rustix::fs::sync();
    let lone = cluster.load(Work::LONE)?.p50_us;
    Ok([cluster.load(work)?.ops_per_second, lone, cluster.0.peak_memory()?].map(number))
}

/// In seconds, from killing a node until it has rebuilt its state and answers.
fn restart(cluster: &mut Diarchy, layout: &Layout) -> Result<f64> {
    let start = Instant::now();
    cluster.start_node(layout, 2)?;
    eventually(|| {
        let status = output(cluster.command("status").arg("--json"))?;
        let status: serde_json::Value = serde_json::from_slice(&status)?;
        ensure!(status["nodes"][2]["up"] == true, "the node is not up");
        Ok(())
    })?;
    let taken = start.elapsed().as_secs_f64();
    cluster.when_all_in_sync(layout)?;
    Ok(taken)
}
