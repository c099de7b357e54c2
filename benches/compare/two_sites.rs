//! The leader and its client in one site, and the other two nodes a fixed delay away.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::drive::{self, Connection};
use crate::etcd::{Etcd, Grpc};
use crate::network::Sites;
use crate::ours::Diarchy;
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Table, median, number};
use crate::servers::Layout;
use crate::system::{System, Work};
use crate::zookeeper::ZooKeeper;

const SITES: [usize; 3] = [0, 1, 1];
const SAMPLES: usize = 300;

pub fn run() -> Result<Table> {
    let mut table = Table::new(&["measure", "diarchy", "etcd", "ZooKeeper", "target"]);
    for (millis, target) in [(5, 1.15), (20, 1.25)] {
        let delay = Duration::from_millis(millis);
        let layout = Layout::new(&SITES, delay)?;
        let ours = submit_to_tail(&layout)? / delay.as_secs_f64();
        let etcd = put_to_watch(&layout)? / delay.as_secs_f64();
        let name = format!("write in one site to read in the other, median, in D = {millis} ms");
        table.row(&name, [number(ours), number(etcd), String::new(), AtMost(target).judge(ours)]);
    }

    // One system at a time, since the packets are counted on the link.
    let layout = Layout::new(&SITES, Duration::from_millis(5))?;
    let figures = [
        across(&layout, Diarchy::start(&layout, &[])?)?,
        across(&layout, Etcd::start(&layout)?)?,
        across(&layout, ZooKeeper::start(&layout)?)?,
    ];
    let rows = [
        ("packets between sites for each write of one client", Some(AtMost(5.0))),
        ("writes a second, 1,024 clients, D = 5 ms", None),
        ("the share of that left with 1% loss", Some(AtLeast(0.5))),
    ];
    for (at, (name, target)) in rows.into_iter().enumerate() {
        let verdict = target.map(|target| target.judge(figures[0][at]));
        table.row(name, figures.iter().map(|system| number(system[at])).chain(verdict));
    }
    Ok(table)
}

/// In seconds, from the write to `submit`'s input to the read from `tail`'s output.
fn submit_to_tail(layout: &Layout) -> Result<f64> {
    let cluster = Diarchy::start(layout, &[])?;
    let mut submit = cluster.pipe(layout, 0, &["submit"])?;
    let mut tail = cluster.pipe(layout, 1, &["tail", "--follow"])?;
    let sample = |_| {
        let start = Instant::now();
        submit.write()?;
        tail.read()?;
        let taken = start.elapsed().as_secs_f64();
        submit.read().map(|()| taken)
    };
    Ok(median((0..SAMPLES).map(sample).collect::<Result<Vec<_>>>()?))
}

/// In seconds, from a put at the leader to its event at a follower.
fn put_to_watch(layout: &Layout) -> Result<f64> {
    let cluster = Etcd::start(layout)?;
    let far =
        layout.network.site(1).within(|| std::net::TcpStream::connect(&cluster.addresses[1]))??;
    drive::block_on(async {
        let mut watch = Grpc::over(far).await?.watch(0).await?;
        let mut near = Grpc::connect(&cluster.addresses[0]).await?;
        let mut samples = Vec::new();
        for _ in 0..SAMPLES {
            let start = Instant::now();
            let seen = async { watch.next().await.map(|()| start.elapsed().as_secs_f64()) };
            samples.push(tokio::try_join!(near.write(0, vec![b'x'; 128].into()), seen)?.1);
        }
        Ok(median(samples))
    })
}

/// Packets for each lone write, writes a second, and the share of those left under loss.
fn across(layout: &Layout, system: impl System) -> Result<[f64; 3]> {
    let work = Work { connections: system.best_connections(), ..Work::SATURATING };
    system.warm_up()?;
    let clean = system.load(work)?.ops_per_second;
    let before = layout.network.crossings();
    let writes = system.load(Work { length: 2 * Work::LONE.length, ..Work::LONE })?.ops;
    let packets = (layout.network.crossings() - before) as f64 / writes as f64;

    let lose = |site: usize| {
        format!("ip saddr {} numgen random mod 100 0 drop", Sites::address(1 - site, 0))
    };
    (0..2).try_for_each(|site| layout.network.site(site).filter(&[lose(site)]))?;
    let lossy = system.load(work)?.ops_per_second;
    (0..2).try_for_each(|site| layout.network.site(site).filter(&[]))?;
    Ok([packets, clean, lossy / clean])
}
