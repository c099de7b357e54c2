//! Three nodes of each system on one host: throughput, latency, memory and idleness.

use std::time::Duration;

use anyhow::Result;

use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Table, Target, median, number};
use crate::servers::Layout;
use crate::system::{Figures, System, Work, start_all};
use crate::{floor, plot};

const REPEATS: usize = 3;

type Systems = [Box<dyn System>; 3];

/// What is measured both with a disk and without.
struct Headline {
    systems: Systems,
    table: Table,
    saturated: [f64; 3],
    lone: [f64; 3],
    tail: [f64; 3],
}

impl Headline {
    fn measure(layout: &Layout) -> Result<Self> {
        let systems = start_all(layout)?;
        let names = systems.each_ref().map(|system| system.name());
        let mut table =
            Table::new(&[&["measure"], &names[..], &["to the better peer", "target"]].concat());
        systems.iter().try_for_each(|system| system.warm_up())?;
        let saturated = throughput(&systems, Work::SATURATING)?;
        more_is_better(
            &mut table,
            "writes a second, 1,024 clients",
            saturated,
            Some(AtLeast(20.0)),
        );
        let lone = interleave(&systems, |it| it.load(Work::LONE), |it| it.p50_us)?;
        less_is_better(&mut table, "one client, p50, µs", lone, Some(AtMost(0.7)));

        let rate = (saturated[1].max(saturated[2]) / 2.0).round();
        let paced = Work { rate: Some(rate), ..Work::SATURATING };
        let tail = interleave(&systems, |it| it.load(shared(it, paced)), |it| it.p99_us)?;
        let name = format!("open loop at {} a second, p99, µs", number(rate));
        less_is_better(&mut table, &name, tail, Some(AtMost(0.33)));
        Ok(Self { systems, table, saturated, lone, tail })
    }
}

/// Shows how much of each figure is the disk's doing.
pub fn without_disk() -> Result<Table> {
    Ok(Headline::measure(&Layout::one_site(3)?.in_memory())?.table)
}

pub fn run() -> Result<Table> {
    let layout = Layout::one_site(3)?;
    let Headline { systems, mut table, saturated, lone, tail } = Headline::measure(&layout)?;
    let memory = each(&systems, |system| system.servers().peak_memory())?;

    rustix::fs::sync();
    let (flush, hop) = (floor::concurrent_flushes()?, floor::round_trip()?);
    let floor = flush + 2.0 * hop;
    let name = format!(
        "one client's p50 over the floor of {} µs: three flushes at once ({}) and two UDP round trips ({} each)",
        number(floor),
        number(flush),
        number(hop)
    );
    let verdict = [String::new(), AtMost(1.3).judge(lone[0] / floor)];
    table.row(&name, lone.map(|p50| number(p50 / floor)).into_iter().chain(verdict));
    let floor = floor::flush_tail()?;
    let name =
        format!("the open loop's p99 over that of bare flushes back to back, {} µs", number(floor));
    table.row(&name, tail.map(|p99| number(p99 / floor)));

    let verdict = [String::new(), AtMost(64.0).judge(memory[0])];
    table.row("peak memory of a node so far, MB", memory.map(number).into_iter().chain(verdict));
    let idle = each(&systems, |system| system.servers().busyness(Duration::from_secs(2)))?;
    let verdict = [String::new(), AtMost(1.0).judge(idle[0])];
    table.row("idle node, % of a core", idle.map(number).into_iter().chain(verdict));

    let large = Work { size: 4 << 10, length: Work::LONE.length, ..Work::SATURATING };
    more_is_better(&mut table, "writes a second, 4 KiB", throughput(&systems, large)?, None);
    let largest = Work { size: 1 << 20, clients: 16, ..large };
    let largest = throughput(&systems, largest)?;
    let name = format!(
        "writes a second, 1 MiB, 16 clients; the bare disk takes {} MB/s",
        number(floor::bandwidth()?)
    );
    more_is_better(&mut table, &name, largest, None);
    // Last, because the sessions that it leaves take ZooKeeper a while to expire.
    let apart = Work { connections: Work::SATURATING.clients, ..Work::SATURATING };
    let apart = interleave(&systems, |it| it.load(apart), |it| it.ops_per_second)?;
    more_is_better(&mut table, "writes a second, a connection for each of 1,024", apart, None);

    let most = each(&systems, |system| system.servers().peak_memory())?;
    let verdict = [String::new(), AtMost(64.0).judge(most[0])];
    table.row("peak memory after those too, MB", most.map(number).into_iter().chain(verdict));

    let panels = [
        ("Flushed 128-byte writes a second, 1,024 clients (more is better)", saturated),
        ("Median latency of one client, µs (less is better)", lone),
        ("99th percentile at half the better peer's capacity, µs (less is better)", tail),
        ("Peak memory of a node under those loads, MB (less is better)", memory),
    ];
    plot::bars("benchmarks.svg", systems.each_ref().map(|system| system.name()), &panels)?;
    Ok(table)
}

fn shared(system: &dyn System, work: Work) -> Work {
    Work { connections: system.best_connections().min(work.clients), ..work }
}

fn throughput(systems: &Systems, work: Work) -> Result<[f64; 3]> {
    interleave(systems, |it| it.load(shared(it, work)), |it| it.ops_per_second)
}

fn each(systems: &Systems, measure: impl Fn(&dyn System) -> Result<f64>) -> Result<[f64; 3]> {
    Ok([measure(&*systems[0])?, measure(&*systems[1])?, measure(&*systems[2])?])
}

/// The systems take turns, so that a noisy spell hits all alike, and each gets its median.
fn interleave(
    systems: &Systems,
    load: impl Fn(&dyn System) -> Result<Figures>,
    figure: impl Fn(Figures) -> f64,
) -> Result<[f64; 3]> {
    let measure = |system: &dyn System| {
        // One system's unwritten pages must not slow the next one's flushes.
        rustix::fs::sync();
        load(system).map(&figure)
    };
    let rounds: Vec<_> = (0..REPEATS).map(|_| each(systems, measure)).collect::<Result<_>>()?;
    Ok([0, 1, 2].map(|system| median(rounds.iter().map(|round| round[system]))))
}

fn more_is_better(table: &mut Table, name: &str, figures: [f64; 3], target: Option<Target>) {
    compare(table, name, figures, figures[1].max(figures[2]), target);
}

fn less_is_better(table: &mut Table, name: &str, figures: [f64; 3], target: Option<Target>) {
    compare(table, name, figures, figures[1].min(figures[2]), target);
}

fn compare(table: &mut Table, name: &str, figures: [f64; 3], peer: f64, target: Option<Target>) {
    let ratio = figures[0] / peer;
    let cells = figures.into_iter().chain([ratio]).map(number);
    table.row(name, cells.chain(target.map(|target| target.judge(ratio))));
}
