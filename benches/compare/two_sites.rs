//! The leader and its client in one site, and the other two nodes a fixed delay away.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::drive::{self, Connection};
use crate::etcd::{Etcd, Grpc};
use crate::support::ours::{Diarchy, samples};
use crate::support::report::Target::AtMost;
use crate::support::report::{Table, median, number};
use crate::support::servers::Layout;

const DELAY: Duration = Duration::from_millis(20);

pub fn run() -> Result<Table> {
    let layout = Layout::apart(&[0, 1, 1], DELAY)?;
    let ours = {
        let cluster = Diarchy::current(&layout)?;
        Diarchy::time_to_output(&mut cluster.writer()?, &mut cluster.reader()?)?
    };
    let delays = [ours, put_to_watch(&layout)?].map(|it| it / DELAY.as_secs_f64());
    let mut table = Table::new(&["measure", "diarchy", "etcd", "target"]);
    let cells = delays.map(number).into_iter().chain([AtMost(1.25).judge(delays[0])]);
    table.row("write in one site to read in the other, median, in D = 20 ms", cells);
    Ok(table)
}

/// In seconds, from a put at the leader to its event at a follower.
fn put_to_watch(layout: &Layout) -> Result<f64> {
    let cluster = Etcd::start(layout)?;
    let far =
        layout.network.site(1).within(|| std::net::TcpStream::connect(&cluster.addresses[1]))??;
    drive::block_on(async {
        let mut watch = Grpc::over(far).await?.watch(0).await?;
        let mut near = Grpc::connect(&cluster.addresses[0]).await?;
        let mut times = Vec::new();
        for _ in 0..samples() {
            let start = Instant::now();
            let seen = async { watch.next().await.map(|()| start.elapsed().as_secs_f64()) };
            times.push(tokio::try_join!(near.write(0, vec![b'x'; 128].into()), seen)?.1);
        }
        Ok(median(times))
    })
}
