//! Three nodes of each system on one host: throughput, latency, memory and idleness.

use std::time::Duration;

use anyhow::Result;

use crate::plot;
use crate::support::floor;
use crate::support::report::Target::AtMost;
use crate::support::report::{Table, number};
use crate::support::run::full_or_quick;
use crate::support::servers::Layout;
use crate::support::work::{Figures, Work, each, in_turns};
use crate::system::{Systems, start_all};

/// The measures that are taken both with a disk and without.
struct Headline {
    systems: Systems,
    table: Table,
    saturated: [f64; 4],
    lone: [f64; 4],
    tail: [f64; 4],
}

impl Headline {
    fn measure(layout: &Layout) -> Result<Self> {
        let systems = start_all(layout)?;
        let names = systems.each_ref().map(|system| system.name());
        let names = names.each_ref().map(String::as_str);
        let mut table =
            Table::new(&[&["measure"], &names[..], &["to the best peer that flushes"]].concat());
        systems.iter().try_for_each(|system| system.warm_up())?;
        let mut row = |name: &str, work: Work, figure: fn(Figures) -> f64, better| {
            let figures = in_turns(&systems, |system| {
                let connections = system.best_connections().min(work.in_flight);
                system.load(Work { connections, ..work }).map(figure)
            })?;
            let ratio = figures[0] / best_peer(&systems, figures, better);
            table.row(name, figures.into_iter().chain([ratio]).map(number));
            anyhow::Ok(figures)
        };
        let name = "writes a second, 1,024 in flight";
        let saturated = row(name, Work::SATURATING, |it| it.ops_per_second, f64::max as Better)?;
        let lone = row("one client, p50, µs", Work::LONE, |it| it.p50_us, f64::min)?;
        // Every system must be able to keep up, or its tail would only show how long the run was.
        let rate = (saturated.into_iter().fold(f64::MAX, f64::min) / 2.0).round();
        let name = format!("open loop at {} a second, p99, µs", number(rate));
        let paced = Work { rate: Some(rate), ..Work::SATURATING };
        let tail = row(&name, paced, |it| it.p99_us, f64::min)?;
        Ok(Self { systems, table, saturated, lone, tail })
    }
}

type Better = fn(f64, f64) -> f64;

fn best_peer(systems: &Systems, figures: [f64; 4], better: Better) -> f64 {
    let peers = systems.iter().zip(figures).skip(1).filter(|(system, _)| system.flushes());
    peers.map(|(_, figure)| figure).reduce(better).expect("etcd flushes")
}

/// Shows how much of each figure is the disk's doing.
pub fn without_disk() -> Result<Table> {
    Ok(Headline::measure(&Layout::three_sites()?.in_memory())?.table)
}

pub fn run() -> Result<Table> {
    let Headline { systems, mut table, saturated, lone, tail } =
        Headline::measure(&Layout::three_sites()?)?;
    rustix::fs::sync();
    let floor = floor::flush_tail()?;
    let name = format!("that p99 over the p99 of bare flushes back to back, {} µs", number(floor));
    table.row(&name, tail.map(|p99| number(p99 / floor)));

    let memory = each(&systems, |system| system.servers().peak_memory())?;
    table.row("peak memory of a node, MB", memory.map(number));
    let span = Duration::from_millis(full_or_quick(2000, 100));
    let idle = each(&systems, |system| system.servers().busyness(span))?;
    let name =
        format!("idle node, % of a core; diarchy's target is {}", AtMost(1.0).judge(idle[0]));
    table.row(&name, idle.map(number));

    let panels = [
        ("128-byte writes a second, 1,024 in flight (more is better)", saturated),
        ("Median latency of one client, µs (less is better)", lone),
        ("99th percentile at half the slowest system's capacity, µs (less is better)", tail),
        ("Peak memory of a node under those loads, MB (less is better)", memory),
    ];
    plot::bars("benchmarks.svg", systems.each_ref().map(|system| system.name()), &panels)?;
    Ok(table)
}
