//! Submit-to-output latency through pipelines of real nodes in two sites, split against classic.
//!
//! It needs root, for network namespaces, and rewrites the table and the plot in `docs/`.

#[cfg(target_os = "linux")]
#[path = "pipeline/chain.rs"]
mod chain;
#[cfg(target_os = "linux")]
#[path = "support/network/mod.rs"]
#[allow(dead_code, unused_imports, reason = "each user of the network needs only a part")]
mod network;
#[cfg(target_os = "linux")]
#[path = "pipeline/report.rs"]
mod report;

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<()> {
    use anyhow::Context;

    // `cargo test --benches` runs it too, unoptimised and without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let mut rows = Vec::new();
    for delay in report::DELAYS {
        let sites = network::Sites::new(2, 1, delay).context("the benchmark needs root")?;
        for stages in report::STAGES {
            let [split, classic] = chain::compare(&sites, stages)?;
            let row = report::Row { delay, stages, split, classic };
            println!("{row}");
            rows.push(row);
        }
    }
    report::publish(&rows)
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("the benchmark needs Linux network namespaces");
}
