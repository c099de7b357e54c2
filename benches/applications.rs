//! Times timers and topics through each interface, against one real node, in one run.
//!
//! PYTHON must name an interpreter that has the `diarchy` package.

#[path = "support/interfaces.rs"]
mod support;

use std::env;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use bytes::Bytes;
use diarchy::client::{Client, Reading};
use diarchy::server::Server;
use diarchy::service::{Application, Failure, Image, Outputs, Topics};
use futures_lite::future::block_on;
use itertools::Itertools;
use support::local::{Local, submit_all};
use support::process::{count_lines, output};
use support::report::{Table, number};
use support::run::{self, full_or_quick};

const REMINDERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/checks/examples/reminders.py");
const INTERFACES: [&str; 6] = ["Rust", "Rust, async", "Python", "asyncio", "HTTP", "command"];

/// `reminders.py`, in Rust.
struct Reminders;

impl Application for Reminders {
    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        match str::from_utf8(message)?.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["in", id, delay] => {
                let due = outputs.time() + 1000 * delay.parse::<u64>()?;
                outputs.set_timer(id, due);
                outputs.set_topic("set/");
                outputs.push(format!("{id} {}", due.0));
            }
            ["say", topic, text] => {
                outputs.set_topic(topic);
                outputs.push(text);
            }
            _ => return Err("an unknown message".into()),
        }
        Ok(Bytes::from_static(b"ok"))
    }

    fn fire(&mut self, id: &str, outputs: &mut Outputs) -> Result<(), Failure> {
        outputs.set_topic("due/");
        outputs.push(format!("{id} {}", outputs.time().0));
        Ok(())
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(Vec::new().into())
    }

    fn restore(&mut self, _: &[u8]) -> Result<(), Failure> {
        Ok(())
    }
}

struct Node {
    client: Client,
    cluster: Local,
}

impl Node {
    fn start(is_in_rust: bool) -> Result<Self> {
        let this = env::current_exe()?;
        let cluster = Local::create(1, "reminders")?.started(|node| {
            if is_in_rust {
                let mut embedded = Command::new(&this);
                embedded.args(node.get_args());
                *node = embedded;
            } else {
                node.args(["--", "python3", REMINDERS]);
            }
        })?;
        Ok(Self { client: cluster.client()?, cluster })
    }

    /// Gives the seconds taken.
    fn submit(&self, count: usize, message: impl Fn(usize) -> String) -> Result<f64> {
        let (session, start) = (self.client.session()?, Instant::now());
        submit_all(&session, (1..=count).map(message), 4096)?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// The times in the first outputs of a topic, in order.
    fn times(&self, topic: &str, count: usize) -> Result<Vec<u64>> {
        let tail = self.client.tail(Reading { follow: true, ..Reading::default() })?;
        let mut times = Vec::new();
        for output in tail.with_topics(Topics::new([topic])?).take(count) {
            times.push(str::from_utf8(&output?.bytes)?.rsplit(' ').next().unwrap_or("").parse()?);
        }
        times.sort_unstable();
        Ok(times)
    }

    /// Gives the number of outputs, and the seconds taken.
    fn read(&self, interface: &str, prefix: &str) -> Result<(usize, f64)> {
        let topics = Topics::new([prefix])?;
        let tail = || self.client.tail(Reading::default()).map(|it| it.with_topics(topics));
        let (cluster, start) = (&self.cluster, Instant::now());
        let count = match interface {
            "Rust" => tail()?.process_results(|all| all.count())?,
            "Rust, async" => block_on(async {
                let (mut tail, mut count) = (tail()?, 0);
                while let Some(output) = tail.next_async().await {
                    count += output.map(|_| 1)?;
                }
                anyhow::Ok(count)
            })?,
            "HTTP" => cluster.http()?.count_outputs(&format!("&topic={prefix}"))?,
            "command" => count_lines(cluster.command(&["tail"]).args(["--topic", prefix]))?,
            // It times itself, to leave out the interpreter's start.
            _ => {
                let printed = output(cluster.python("topics.py")?.args([interface, prefix]))?;
                return Ok(serde_json::from_slice(&printed)?);
            }
        };
        Ok((count, start.elapsed().as_secs_f64()))
    }
}

fn topics() -> Result<()> {
    let mut table = Table::new(&[&["outputs"], &INTERFACES[..]].concat());
    for count in [1000, full_or_quick(1_000_000, 10_000)] {
        let node = Node::start(true)?;
        node.submit(count, |number| format!("say t/{}/ {number:040}", number % 1000))?;
        let shares = [("all", "t/", count), ("one topic in a thousand", "t/7/", count / 1000)];
        for (share, prefix, due) in shares {
            let time = |interface| {
                let (read, seconds) = node.read(interface, prefix)?;
                ensure!(read == due, "{interface} read {read} of {due}");
                Ok(number(seconds * 1e3))
            };
            let cells: Vec<_> = INTERFACES.into_iter().map(time).try_collect()?;
            table.row(&format!("{}, {share}", number(count as f64)), cells);
        }
    }
    table.publish("topics")
}

fn timers() -> Result<()> {
    let mut table = Table::new(&[
        "timers",
        "set a second",
        "rate of other messages, to that with none pending",
        "set and fired a second",
        "one is late by, ms",
    ]);
    let shortened = |count: usize| count / full_or_quick(1, 100);
    // Each message to a child costs a round trip, so a million would take minutes.
    for (count, is_in_rust) in [(1000, true), (1000, false), (1_000_000, true), (100_000, false)] {
        let count = shortened(count);
        let node = Node::start(is_in_rust)?;
        let late = {
            node.submit(1, |_| "in one 200".into())?;
            (node.times("due/", 1)?[0] - node.times("set/", 1)?[0]) as f64 / 1e3
        };
        let other_count = shortened(if is_in_rust { 500_000 } else { 50_000 });
        let others = || node.submit(other_count, |_| "say t x".into());
        let with_none = others()?;
        let set = count as f64 / node.submit(count, |id| format!("in {id} 86400000"))?;
        let ratio = with_none / others()?;
        let start = Instant::now();
        node.submit(count, |id| format!("in {id} 0"))?;
        node.times("due/", count + 1)?;
        let fired = count as f64 / start.elapsed().as_secs_f64();
        let name =
            format!("{}, in {}", number(count as f64), if is_in_rust { "Rust" } else { "Python" });
        table.row(&name, [set, ratio, fired, late].map(number));
    }
    table.publish("timers")
}

fn main() -> Result<()> {
    match &env::args().collect::<Vec<_>>()[1..] {
        [node, dir, name, ..] if node == "node" => Ok(Server::open(dir, name, Reminders)?.run()?),
        _ if run::is_wanted() => topics().and_then(|()| timers()),
        _ => Ok(()),
    }
}
