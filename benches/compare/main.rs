//! diarchy beside etcd, ZooKeeper and NATS, on this machine and in one run. It rewrites the
//! tables and the plot of `docs/benchmarks.md`, which gives the method.
//!
//! `cargo bench --features compare --bench compare [-- PART…]`

mod drive;
mod etcd;
mod failover;
mod growth;
mod nats;
mod one_host;
mod plot;
#[path = "../support/mod.rs"]
mod support;
mod system;
mod two_sites;
mod zookeeper;

use anyhow::{Context, Result};
use support::{client, report, run, servers};

type Part = fn() -> Result<report::Table>;

const PARTS: [(&str, Part); 5] = [
    ("one-host", one_host::run),
    ("no-disk", one_host::without_disk),
    ("two-sites", two_sites::run),
    ("failover", failover::run),
    ("growth", growth::run),
];

fn main() -> Result<()> {
    if client::is_called() {
        return client::main().map_err(anyhow::Error::from_boxed);
    }
    if !run::is_wanted() {
        return Ok(());
    }
    servers::allow_many_files();
    for (name, part) in run::chosen(&PARTS)? {
        part().with_context(|| format!("{name} failed"))?.publish(name)?;
    }
    Ok(())
}
