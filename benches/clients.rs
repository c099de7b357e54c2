//! Times `submit` and `tail` through each interface, against one real node, in one run.
//!
//! PYTHON must name an interpreter that has the `diarchy` package.

#[path = "support/interfaces.rs"]
mod support;

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{fs, iter, thread};

use anyhow::{Context, Result, ensure};
use diarchy::client::Reading;
use futures_lite::future::block_on;
use itertools::Itertools;
use rustix::time::{ClockId, clock_gettime};
use support::local::{Local, submit_all};
use support::process::{Pipe, count_lines, output};
use support::report::{Table, median, number};
use support::run::{self, full_or_quick};

#[derive(Clone, Copy)]
struct Load {
    count: usize,
    size: usize,
    /// How many may be unanswered.
    window: usize,
}

const LOADS: [(&str, Load); 3] = [
    ("128 B", Load { count: 200_000, size: 128, window: 4096 }),
    ("256 KiB", Load { count: 400, size: 256 << 10, window: 4096 }),
    ("128 B, one at a time", Load { count: 5000, size: 128, window: 1 }),
];

/// Seconds for each message: elapsed, and of the client's processor time on all its threads.
type Cost = [f64; 2];

/// Gives the cost of submitting the load, and of reading it back.
type Interface = fn(&Local, Load) -> Result<[Cost; 2]>;

const INTERFACES: [(&str, Interface); 6] = [
    ("Rust", blocking),
    ("Rust, async", asynchronous),
    ("Python", |node, load| python(node, "blocking", load)),
    ("asyncio", |node, load| python(node, "asyncio", load)),
    ("command", command),
    ("HTTP", http),
];

const HTTP_CONNECTIONS: usize = 32;

/// By this process, and by those children that have ended.
fn seconds_used() -> Result<f64> {
    let figures = fs::read_to_string("/proc/self/stat")?;
    let after_name = figures.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks: Vec<f64> = after_name.skip(13).take(2).map(str::parse).try_collect()?;
    let own = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime))?;
    Ok(own.as_secs_f64() + ticks.iter().sum::<f64>() / 100.0)
}

/// `work` says how many messages it has done, which must be `count`.
fn timed(count: usize, work: impl FnOnce() -> Result<usize>) -> Result<Cost> {
    let (before, start) = (seconds_used()?, Instant::now());
    let done = work()?;
    ensure!(done == count, "{done} messages of {count}");
    Ok([start.elapsed().as_secs_f64(), seconds_used()? - before].map(|it| it / count as f64))
}

fn blocking(node: &Local, Load { count, size, window }: Load) -> Result<[Cost; 2]> {
    let (client, message) = (node.client()?, vec![b'x'; size]);
    let session = client.session()?;
    let submit = || submit_all(&session, iter::repeat_n(&message, count), window).map(|()| count);
    let tail = || Ok(client.tail(Reading::default())?.process_results(|all| all.count())?);
    Ok([timed(count, submit)?, timed(count, tail)?])
}

fn asynchronous(node: &Local, Load { count, size, window }: Load) -> Result<[Cost; 2]> {
    let (client, message) = (node.client()?, vec![b'x'; size]);
    let session = client.session()?;
    let submit = async {
        let mut tickets = VecDeque::new();
        for sent in 1..=count {
            tickets.push_back(session.submit_async(&message).await?);
            while tickets.len() >= if sent < count { window } else { 1 } {
                tickets.pop_front().expect("there is one").await?;
            }
        }
        Ok(count)
    };
    let tail = async {
        let (mut outputs, mut read) = (client.tail(Reading::default())?, 0);
        while let Some(output) = outputs.next_async().await {
            read += output.map(|_| 1)?;
        }
        Ok(read)
    };
    Ok([timed(count, || block_on(submit))?, timed(count, || block_on(tail))?])
}

fn python(node: &Local, kind: &str, Load { count, size, window }: Load) -> Result<[Cost; 2]> {
    let load = [count, size, window].map(|it| it.to_string());
    let printed = output(node.python("clients.py")?.arg(kind).args(load))?;
    let costs: [Cost; 2] = serde_json::from_slice(&printed)?;
    Ok(costs.map(|cost| cost.map(|it| it / count as f64)))
}

fn command(node: &Local, Load { count, size, window }: Load) -> Result<[Cost; 2]> {
    let (line, file) = ("x".repeat(size), node.folder_of("messages"));
    fs::write(&file, format!("{line}\n").repeat(count))?;
    let submit = || {
        if window > 1 {
            return count_lines(node.command(&["submit"]).arg(file));
        }
        let mut pipe = Pipe::spawn(&mut node.command(&["submit"]))?;
        (0..count).try_for_each(|_| pipe.exchange(line.as_bytes())).map(|()| count)
    };
    Ok([timed(count, submit)?, timed(count, || count_lines(&mut node.command(&["tail"])))?])
}

fn http(node: &Local, Load { count, size, window }: Load) -> Result<[Cost; 2]> {
    let (connections, message) = (window.min(HTTP_CONNECTIONS), &vec![b'x'; size]);
    // A request for each message is too slow for the longest load.
    let each = count.min(20_000).div_ceil(connections);
    let (posted, mut reader) = (each * connections, node.http()?);
    let writers: Vec<_> = (0..connections).map(|_| node.http()).try_collect()?;
    let submit = timed(posted, || {
        thread::scope(|scope| {
            let threads = writers.into_iter().map(|mut http| {
                scope.spawn(move || {
                    (0..each).try_for_each(|_| http.call("POST /submit", message).map(drop))
                })
            });
            let mut threads = threads.collect_vec().into_iter();
            threads.try_for_each(|it| it.join().ok().context("a writer has crashed")?)?;
            Ok(posted)
        })
    })?;
    let rest = count.saturating_sub(posted);
    submit_all(&node.client()?.session()?, iter::repeat_n(message, rest), 4096)?;
    Ok([submit, timed(posted + rest, || reader.count_outputs(""))?])
}

fn main() -> Result<()> {
    if !run::is_wanted() {
        return Ok(());
    }
    let mut table = Table::new(&[&["work"], &INTERFACES.map(|(name, _)| name)[..]].concat());
    for (name, load) in LOADS {
        let load = Load { count: load.count / full_or_quick(1, 50), ..load };
        let mut costs = INTERFACES.map(|_| Vec::new());
        for _ in 0..full_or_quick(5, 1) {
            for ((kind, interface), costs) in INTERFACES.iter().zip(&mut costs) {
                costs.push(interface(&Local::start(1, "log")?, load).context(*kind)?);
            }
        }
        let works: &[_] = if load.window > 1 { &["submit", "tail"] } else { &["submit"] };
        for (place, work) in works.iter().enumerate() {
            let cell = |rounds: &Vec<[Cost; 2]>| {
                let [time, used] =
                    [0, 1].map(|part| median(rounds.iter().map(|it| it[place][part])));
                format!("{} ({})", number(1.0 / time), number(used * 1e6))
            };
            table.row(&format!("{work} {name}"), costs.iter().map(cell));
        }
    }
    table.publish("clients")
}
