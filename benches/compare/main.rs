//! diarchy beside etcd and ZooKeeper, on this machine and in one run. It rewrites the tables and
//! the plot of `docs/benchmarks.md`, which gives the method.
//!
//! `cargo bench --features compare --bench compare [-- PART…]`

mod drive;
mod etcd;
mod failover;
mod floor;
mod growth;
#[allow(dead_code, reason = "it is shared with checks that use other parts of it")]
#[path = "../support/network/mod.rs"]
mod network;
mod one_host;
mod ours;
mod plot;
mod report;
mod servers;
mod system;
mod two_sites;
mod zookeeper;

use anyhow::{Context, Result, ensure};

type Part = fn() -> Result<report::Table>;

const PARTS: [(&str, Part); 5] = [
    ("one-host", one_host::run),
    ("no-disk", one_host::without_disk),
    ("two-sites", two_sites::run),
    ("failover", failover::run),
    ("growth", growth::run),
];

fn main() -> Result<()> {
    // `cargo test --benches` runs it too, unoptimised and without this flag.
    if !std::env::args().any(|word| word == "--bench") {
        return Ok(());
    }
    let asked: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let names = PARTS.map(|(name, _)| name);
    ensure!(asked.iter().all(|word| names.contains(&&**word)), "the parts are {names:?}");
    servers::allow_many_files();
    for (name, part) in PARTS {
        if asked.is_empty() || asked.iter().any(|word| word == name) {
            part().with_context(|| format!("{name} failed"))?.publish(name)?;
        }
    }
    Ok(())
}
