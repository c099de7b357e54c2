//! Times `submit` and `tail` through each kind of client, against one real node, in one run.
//!
//! PYTHON may name an interpreter that has the `diarchy` package, to time that too.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, net};

use anyhow::{Result, ensure};
use diarchy::client::{Client, Reading};
use diarchy::service::Position;
use futures_lite::future::block_on;
use rustix::time::{ClockId, clock_gettime};

/// A name, how many messages, of what size, and how many of them may be unanswered.
const LOADS: [(&str, usize, usize, usize); 3] = [
    ("128 B, one at a time", 5_000, 128, 1),
    ("128 B", 200_000, 128, 4096),
    ("256 KiB", 400, 256 << 10, 4096),
];
const ROUNDS: usize = 5;
const CLIENTS: [&str; 4] = ["blocking", "async", "Python", "asyncio"];

/// Seconds of elapsed time, and of the client's processor time on all its threads.
type Cost = [f64; 2];

struct Node(Child);

impl Drop for Node {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<Cost> {
    let used = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    let (start, before) = (Instant::now(), used()?);
    work()?;
    Ok([start.elapsed(), used()? - before].map(|it| it.as_secs_f64()))
}

fn blocking(client: &Client, count: usize, message: &[u8], window: usize) -> Result<[Cost; 2]> {
    let session = client.session()?;
    let after = Some(Position::end_of(session.opened().id.0));
    let submit = timed(|| {
        let mut tickets = VecDeque::new();
        for sent in 1..=count {
            tickets.push_back(session.submit(message)?);
            while tickets.len() >= if sent < count { window } else { 1 } {
                tickets.pop_front().expect("there is one").wait()?;
            }
        }
        Ok(())
    })?;
    let tail = timed(|| {
        let mut outputs = client.tail(Reading { after, ..Reading::default() })?;
        let read = outputs.try_fold(0, |sum, output| output.map(|it| sum + it.bytes.len()))?;
        ensure!(read == count * message.len());
        Ok(())
    })?;
    Ok([submit, tail])
}

fn asynchronous(client: &Client, count: usize, message: &[u8], window: usize) -> Result<[Cost; 2]> {
    let session = client.session()?;
    let after = Some(Position::end_of(session.opened().id.0));
    let submit = async {
        let mut tickets = VecDeque::new();
        for sent in 1..=count {
            tickets.push_back(session.submit_async(message).await?);
            while tickets.len() >= if sent < count { window } else { 1 } {
                tickets.pop_front().expect("there is one").await?;
            }
        }
        Ok(())
    };
    let tail = async {
        let (mut outputs, mut read) = (client.tail(Reading { after, ..Reading::default() })?, 0);
        while let Some(output) = outputs.next_async().await {
            read += output?.bytes.len();
        }
        ensure!(read == count * message.len());
        Ok(())
    };
    Ok([timed(|| block_on(submit))?, timed(|| block_on(tail))?])
}

fn python(program: &str, kind: &str, folder: &Path, load: [usize; 3]) -> Result<[Cost; 2]> {
    let mut command = Command::new(program);
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/clients.py")).arg(kind).arg(folder);
    let output = command.args(load.map(|it| it.to_string())).stderr(Stdio::inherit()).output()?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn main() -> Result<()> {
    // `cargo test --benches` runs it too, unoptimised and without this flag.
    if !env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let program = env::var("PYTHON").ok();
    let kinds = &CLIENTS[..if program.is_some() { 4 } else { 2 }];
    println!("| work | client | a second | of blocking's | client's CPU for each |");
    println!("| --- | --- | --- | --- | --- |");
    for (name, count, size, window) in LOADS {
        let mut costs: BTreeMap<_, Vec<Cost>> = BTreeMap::new();
        for (place, &kind) in (0..ROUNDS).flat_map(|_| kinds.iter().enumerate()) {
            let (folder, _node) = start_node()?;
            let (client, message) = (Client::connect(&folder)?, vec![b'x'; size]);
            let both = match (kind, &program) {
                ("blocking", _) => blocking(&client, count, &message, window),
                ("async", _) | (_, None) => asynchronous(&client, count, &message, window),
                (_, Some(program)) => python(program, kind, folder.path(), [count, size, window]),
            };
            for (work, cost) in ["submit", "tail"].into_iter().zip(both?) {
                costs.entry((work, place)).or_default().push(cost);
            }
        }
        let median = |key, part: usize| {
            let mut values: Vec<_> = costs[&key].iter().map(|cost| cost[part]).collect();
            *values.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1 / count as f64
        };
        for &key @ (work, place) in costs.keys().filter(|key| window > 1 || key.0 == "submit") {
            let (each, cpu) = (median(key, 0), median(key, 1) * 1e6);
            let (kind, rate, ratio) = (kinds[place], 1.0 / each, median((work, 0), 0) / each);
            println!("| {work} {name} | {kind} | {rate:.0} | {ratio:.2} | {cpu:.2} µs |");
        }
    }
    Ok(())
}

/// Its data is in memory if it can be, so that the disk hides nothing.
fn start_node() -> Result<(tempfile::TempDir, Node)> {
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
    let address = net::UdpSocket::bind("127.0.0.1:0")?.local_addr()?;
    let diarchy = |command| {
        let mut diarchy = Command::new(env!("CARGO_BIN_EXE_diarchy"));
        diarchy.arg(command).arg(folder.path()).stdout(Stdio::null()).stderr(Stdio::null());
        diarchy
    };
    ensure!(diarchy("init").arg(format!("--node=a=here@{address}")).status()?.success());
    let node = Node(diarchy("node").arg("a").spawn()?);
    Ok((folder, node))
}
