//! The work that both builds are given, and the targets.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::Result;

use crate::orders;
use crate::rivals::Rivals;
use crate::support::floor;
use crate::support::ours::Diarchy;
use crate::support::report::Target::{AtLeast, AtMost};
use crate::support::report::number;
use crate::support::servers::Layout;
use crate::support::work::{Work, each, in_turns};

type Case = fn(&mut Rivals) -> Result<()>;

pub const ALL: [(&str, Case); 9] = [
    ("throughput", throughput),
    ("latency", latency),
    ("load", by_command),
    ("connections", connections),
    ("standby", standby),
    ("accounts", accounts),
    ("orders", orders::run),
    ("large", large),
    ("far", far),
];

const DEEP: Work = Work { in_flight: 8192, ..Work::SATURATING };
const DELAY: Duration = Duration::from_millis(5);

fn warm(clusters: [Diarchy; 2]) -> Result<[Diarchy; 2]> {
    each(&clusters, |it| Ok(it.load(Work { seconds: 0.5, ..Work::SATURATING })?.ops_per_second))?;
    Ok(clusters)
}

fn three_sites(rivals: &Rivals) -> Result<[Diarchy; 2]> {
    warm(rivals.start(Layout::three_sites, &[], None)?)
}

fn rates(clusters: &[Diarchy; 2], work: Work) -> Result<[f64; 2]> {
    in_turns(clusters, |cluster| Ok(cluster.load(work)?.ops_per_second))
}

fn throughput(rivals: &mut Rivals) -> Result<()> {
    let clusters = three_sites(rivals)?;
    let saturated = rates(&clusters, Work::SATURATING)?;
    rivals.ratio("messages a second, 1,024 in flight", saturated, AtLeast(2.7));
    rivals.ratio("messages a second, 8,192 in flight", rates(&clusters, DEEP)?, AtLeast(3.3));

    let rate = (saturated[0] / 2.0).round();
    let paced = Work { rate: Some(rate), ..Work::SATURATING };
    let tails = in_turns(&clusters, |cluster| Ok(cluster.load(paced)?.p99_us))?;
    rivals.ratio(&format!("open loop at {} a second, p99, µs", number(rate)), tails, AtMost(0.5));
    let peaks = rivals.stop(clusters)?;
    rivals.bound("peak memory of a node under those loads, MB", peaks, AtMost(64.0));
    Ok(())
}

fn latency(rivals: &mut Rivals) -> Result<()> {
    let clusters = three_sites(rivals)?;
    let lone = in_turns(&clusters, |cluster| Ok(cluster.load(Work::LONE)?.p50_us))?;
    rivals.ratio("one client, p50, µs", lone, AtMost(0.7));
    rivals.stop(clusters)?;
    let [flush, hop] = in_turns(&[floor::concurrent_flushes, floor::round_trip], |it| it())?;
    let floor = flush + 2.0 * hop;
    let name = format!(
        "that p50 over the floor of {} µs: three flushes at once ({}) and two UDP round trips ({} each)",
        number(floor),
        number(flush),
        number(hop)
    );
    rivals.bound(&name, lone.map(|p50| p50 / floor), AtMost(1.25));
    Ok(())
}

fn by_command(rivals: &mut Rivals) -> Result<()> {
    let clusters = three_sites(rivals)?;
    for (work, sessions) in [(Work::SATURATING, "1,024"), (DEEP, "8,192")] {
        let rates = in_turns(&clusters, |it| Ok(it.load_by_command(work)?.ops_per_second))?;
        rivals.note(&format!("`diarchy load` with {sessions} sessions, a second"), rates);
    }
    rivals.stop(clusters).map(drop)
}

fn connections(rivals: &mut Rivals) -> Result<()> {
    let clusters = three_sites(rivals)?;
    let rates = rates(&clusters, Work { connections: 1024, ..Work::SATURATING })?;
    rivals.ratio("a connection for each of 1,024 clients, a second", rates, AtLeast(3.0));
    rivals.stop(clusters).map(drop)
}

fn standby(rivals: &mut Rivals) -> Result<()> {
    let layout = || Ok(Layout::together(&[0, 0, 1, 1, 2])?.with_standby(4));
    let clusters = warm(rivals.start(layout, &[], None)?)?;
    for (connections, name, target) in [(1, "one connection", 2.5), (64, "64 connections", 5.0)] {
        let rates = rates(&clusters, Work { connections, ..Work::SATURATING })?;
        rivals.ratio(&format!("2 + 2 + a standby, {name}, a second"), rates, AtLeast(target));
    }
    rivals.stop(clusters).map(drop)
}

fn accounts(rivals: &mut Rivals) -> Result<()> {
    let script = Some("checks/examples/accounts.py");
    let clusters = warm(rivals.start(Layout::three_sites, &["--app=accounts"], script)?)?;
    let rates = rates(&clusters, Work::SATURATING)?;
    rivals.ratio("`accounts.py` as the application, a second", rates, AtLeast(4.0));
    rivals.stop(clusters).map(drop)
}

fn large(rivals: &mut Rivals) -> Result<()> {
    let [disk] = in_turns(&[floor::bandwidth], |it| it())?;
    for (size, in_flight, name) in [(4 << 10, 1024, "4 KiB"), (1 << 20, 16, "1 MiB")] {
        let clusters = three_sites(rivals)?;
        let rates = rates(&clusters, Work { size, in_flight, ..Work::SATURATING })?;
        // The least that any design can write is one copy for each of three nodes.
        let most = disk * 1e6 / (3 * size) as f64;
        let work = format!(
            "{name} messages a second; the bare disk takes {} MB/s, or three copies of {}",
            number(disk),
            number(most)
        );
        let is_met = rates[1] >= (1.5 * rates[0]).min(0.8 * most);
        rivals.row(&work, rates, "ratio ≥ 1.5, or 80% of the disk", is_met);
        rivals.stop(clusters)?;
    }
    Ok(())
}

fn far(rivals: &mut Rivals) -> Result<()> {
    for (sites, name) in [([0, 1, 2], "three sites"), ([0, 1, 1], "1 + 2 in two sites")] {
        let clusters = rivals.start(|| Layout::apart(&sites, DELAY), &[], None)?;
        let name = format!("D = 5 ms, {name}");
        let delays = time_to_output(&clusters)?.map(|seconds| seconds / DELAY.as_secs_f64());
        rivals.bound(&format!("{name}: to an output in the far site, in D"), delays, AtMost(1.1));

        let packets = in_turns(&clusters, packets_for_a_write)?;
        rivals.bound(
            &format!("{name}: packets between sites for a lone write"),
            packets,
            AtMost(5.0),
        );

        let clusters = warm(clusters)?;
        let work = Work { seconds: 1.5, ..Work::SATURATING };
        let shares = in_turns(&clusters, |cluster| {
            let clean = cluster.load(work)?.ops_per_second;
            Ok(cluster.layout.with_loss(|| cluster.load(work))?.ops_per_second / clean)
        })?;
        rivals.bound(
            &format!("{name}: share of throughput left with 1% loss"),
            shares,
            AtLeast(0.85),
        );
        rivals.stop(clusters)?;
    }
    Ok(())
}

fn time_to_output(clusters: &[Diarchy; 2]) -> Result<[f64; 2]> {
    let pipes = |it: &Diarchy| anyhow::Ok(RefCell::new((it.writer()?, it.reader()?)));
    in_turns(&[pipes(&clusters[0])?, pipes(&clusters[1])?], |pipes| {
        let (writer, reader) = &mut *pipes.borrow_mut();
        Diarchy::time_to_output(writer, reader)
    })
}

/// A run of one write shows what it takes to connect and to leave, and that is taken off.
fn packets_for_a_write(cluster: &Diarchy) -> Result<f64> {
    let count = |work| {
        let before = cluster.layout.network.crossings();
        let writes = cluster.load(work)?.ops;
        anyhow::Ok([cluster.layout.network.crossings() - before, writes].map(|it| it as f64))
    };
    let (one, many) = (count(Work { seconds: 0.0, ..Work::LONE })?, count(Work::LONE)?);
    Ok((many[0] - one[0]) / (many[1] - one[1]))
}
