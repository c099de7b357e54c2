//! Times timers and topics through each interface, against one real node, in one run.
//!
//! PYTHON may name an interpreter that has the `diarchy` package, to time that too.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;
use std::{env, fs, net};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use diarchy::client::{Client, Reading};
use diarchy::server::Server;
use diarchy::service::{Application, Failure, Image, Outputs, Topics};
use futures_lite::future::block_on;
use serde_json::Value;

const DIARCHY: &str = env!("CARGO_BIN_EXE_diarchy");
const REMINDERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/checks/examples/reminders.py");
const SIZES: [usize; 2] = [1000, 1_000_000];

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
    process: Child,
    folder: tempfile::TempDir,
    client: Client,
    http: net::SocketAddr,
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

impl Node {
    /// Its data is in memory if it can be, so that the disk hides nothing.
    fn start(is_in_rust: bool) -> Result<Self> {
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
        let (dir, http) = (folder.path(), net::TcpListener::bind("127.0.0.1:0")?.local_addr()?);
        let mut init = Command::new(DIARCHY);
        init.arg("init").arg(dir).args(["--app=reminders", &format!("--node=a=here@{http}")]);
        ensure!(init.arg(format!("--http=a={http}")).output()?.status.success());
        let mut node = Command::new(if is_in_rust { env::current_exe()? } else { DIARCHY.into() });
        node.arg("node").arg(dir).args(["a", "--", "python3", REMINDERS]);
        let process = node.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { process, client: Client::connect(dir)?, folder, http })
    }

    /// Gives the seconds taken.
    fn submit(&self, count: usize, message: impl Fn(usize) -> String) -> Result<f64> {
        let (session, mut tickets) = (self.client.session()?, VecDeque::new());
        let start = Instant::now();
        for number in 1..=count {
            tickets.push_back(session.submit(message(number).as_bytes())?);
            while tickets.len() >= if number < count { 4096 } else { 1 } {
                tickets.pop_front().expect("there is one").wait()?;
            }
        }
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

    fn read_over_http(&self, prefix: &str) -> Result<usize> {
        let token = fs::read_to_string(self.folder.path().join("http.token"))?;
        let (mut count, mut after) = (0, "0.0".to_owned());
        loop {
            let (mut stream, mut answer) = (net::TcpStream::connect(self.http)?, String::new());
            let request = format!(
                "GET /tail?limit=10000&topic={prefix}&after={after} HTTP/1.1\r\nHost: a\r\n\
                 Connection: close\r\nAuthorization: Bearer {}\r\n\r\n",
                token.trim()
            );
            stream.write_all(request.as_bytes())?;
            stream.read_to_string(&mut answer)?;
            let page: Value = serde_json::from_str(answer.rsplit("\r\n").next().unwrap_or(""))?;
            match page["outputs"].as_array().context(answer)?.len() {
                0 => return Ok(count),
                more => (count, after) = (count + more, page["next"].as_str().unwrap_or("").into()),
            }
        }
    }

    fn read(&self, interface: &str, prefix: &str) -> Result<usize> {
        let mut tail = self.client.tail(Reading::default())?.with_topics(Topics::new([prefix])?);
        let lines = |command: &mut Command| {
            let printed = command.arg(prefix).stderr(Stdio::inherit()).output()?.stdout;
            Ok(printed.iter().filter(|&&byte| byte == b'\n').count())
        };
        let dir: &Path = self.folder.path();
        match interface {
            "blocking" => Ok(tail.try_fold(0, |count, output| output.map(|_| count + 1))?),
            "async" => block_on(async {
                let mut count = 0;
                while let Some(output) = tail.next_async().await {
                    count += output.map(|_| 1)?;
                }
                Ok(count)
            }),
            "tail" => lines(Command::new(DIARCHY).arg("tail").arg(dir).arg("--topic")),
            "HTTP" => self.read_over_http(prefix),
            _ => {
                let program = "import diarchy, sys\n\
                    print(end='\\n' * sum(1 for _ in diarchy.Client(sys.argv[1]).tail(topic=sys.argv[2])))";
                lines(Command::new(env::var("PYTHON")?).args(["-c", program]).arg(dir))
            }
        }
    }
}

fn topics() -> Result<()> {
    println!("| outputs | read through | all, in ms | one topic in a thousand, in ms |");
    println!("| ---: | --- | ---: | ---: |");
    let python = env::var("PYTHON").ok().map(|_| "Python");
    for count in SIZES {
        let node = Node::start(true)?;
        node.submit(count, |number| format!("say t/{}/ {number:040}", number % 1000))?;
        for interface in ["blocking", "async", "tail", "HTTP"].into_iter().chain(python) {
            let time = |prefix, due| {
                let start = Instant::now();
                ensure!(node.read(interface, prefix)? == due);
                Ok(start.elapsed().as_secs_f64() * 1e3)
            };
            let (all, one) = (time("t/", count)?, time("t/7/", count / 1000)?);
            println!("| {count} | {interface} | {all:.0} | {one:.0} |");
        }
    }
    Ok(())
}

fn timers() -> Result<()> {
    println!(
        "| timers | application | set a second | other messages, against none pending | set and fired a second | one is late by, in ms |"
    );
    println!("| ---: | --- | ---: | ---: | ---: | ---: |");
    // Each message to a child costs a round trip, so a million would take minutes.
    for (count, is_in_rust) in [(1000, true), (1000, false), (1_000_000, true), (100_000, false)] {
        let node = Node::start(is_in_rust)?;
        let late = {
            node.submit(1, |_| "in one 200".into())?;
            (node.times("due/", 1)?[0] - node.times("set/", 1)?[0]) as f64 / 1e3
        };
        let others =
            || node.submit(if is_in_rust { 500_000 } else { 50_000 }, |_| "say t x".into());
        let with_none = others()?;
        let set = count as f64 / node.submit(count, |id| format!("in {id} 86400000"))?;
        let ratio = with_none / others()?;
        let start = Instant::now();
        node.submit(count, |id| format!("in {id} 0"))?;
        node.times("due/", count + 1)?;
        let fired = count as f64 / start.elapsed().as_secs_f64();
        let kind = if is_in_rust { "Rust" } else { "Python frames" };
        println!("| {count} | {kind} | {set:.0} | {ratio:.2} | {fired:.0} | {late:.1} |");
    }
    Ok(())
}

fn main() -> Result<()> {
    match &env::args().collect::<Vec<_>>()[1..] {
        [node, dir, name, ..] if node == "node" => Ok(Server::open(dir, name, Reminders)?.run()?),
        // `cargo test --benches` runs it too, unoptimised and without this flag.
        words if words.iter().any(|word| word == "--bench") => topics().and_then(|()| timers()),
        _ => Ok(()),
    }
}
