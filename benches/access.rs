//! Times a named client against `default`, and HTTP with and without TLS and keep-alive, in one run.
//!
//! It reads the node's processor time from `/proc`, so it needs Linux.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Result, ensure};
use diarchy::client::Client;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

const ROUNDS: usize = 7;
const MESSAGE: [u8; 128] = [b'x'; 128];

/// A cluster of one, whose folder is `default`, with the named client `named` beside it.
struct Node {
    root: tempfile::TempDir,
    address: SocketAddr,
    tls: Option<Arc<ClientConfig>>,
    process: Child,
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

fn diarchy(root: &Path, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_diarchy"));
    command.args(words.split(' ')).current_dir(root).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

impl Node {
    /// Its data is in memory, so that the disk hides nothing.
    fn start(has_tls: bool) -> Result<Self> {
        let root = tempfile::tempdir_in("/dev/shm")?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let init = format!("init default --node=a=here@{address} --http=a={address}");
        ensure!(diarchy(root.path(), &init).status()?.success());
        let (file, mut roots) = (root.path().join("default/cluster.toml"), RootCertStore::empty());
        if has_tls {
            fs::write(&file, fs::read_to_string(&file)?.replace("unless-loopback", "always"))?;
        }
        roots.add(CertificateDer::from_pem_file(root.path().join("default/ca.crt"))?)?;
        #[allow(deprecated, reason = "it is the node's own provider")]
        let tls = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let process = diarchy(root.path(), "node default a").spawn()?;
        let node = Self { root, address, tls: has_tls.then(|| tls.into()), process };
        Client::connect(node.folder("default"))?.session()?;
        let grant = "access grant default named --may submit --into named";
        ensure!(diarchy(node.root.path(), grant).status()?.success());
        Ok(node)
    }

    fn folder(&self, client: &str) -> PathBuf {
        self.root.path().join(client)
    }

    fn seconds_used(&self) -> Result<f64> {
        let mut nanoseconds = 0.0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.process.id()))? {
            let figures = fs::read_to_string(thread?.path().join("schedstat"))?;
            nanoseconds += figures.split(' ').next().unwrap_or_default().parse::<f64>()?;
        }
        Ok(nanoseconds / 1e9)
    }

    fn submit(&self, client: &str, count: usize) -> Result<()> {
        let session = Client::connect(self.folder(client))?.session()?;
        let mut tickets = VecDeque::new();
        for sent in 1..=count {
            tickets.push_back(session.submit(&MESSAGE)?);
            while tickets.len() >= if sent < count { 4096 } else { 1 } {
                tickets.pop_front().expect("there is one").wait()?;
            }
        }
        Ok(())
    }

    fn connect(&self) -> Result<BufReader<Box<dyn Stream>>> {
        let stream = TcpStream::connect(self.address)?;
        stream.set_nodelay(true)?;
        let Some(tls) = self.tls.clone() else { return Ok(BufReader::new(Box::new(stream))) };
        let connection = ClientConnection::new(tls, self.address.ip().into())?;
        Ok(BufReader::new(Box::new(StreamOwned::new(connection, stream))))
    }

    fn post(&self, client: &str, count: usize, keeps_alive: bool) -> Result<()> {
        let token = fs::read_to_string(self.folder(client).join("http.token"))?;
        let head = format!(
            "POST /submit HTTP/1.1\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\r\n",
            token.trim(),
            MESSAGE.len()
        );
        let (request, mut kept) = ([head.as_bytes(), &MESSAGE].concat(), None);
        for _ in 0..count {
            let mut stream = kept.take().map_or_else(|| self.connect(), Ok)?;
            stream.get_mut().write_all(&request)?;
            let mut answer = Vec::new();
            stream.read_until(b'}', &mut answer)?;
            ensure!(answer.starts_with(b"HTTP/1.1 200"), "{}", answer.escape_ascii());
            kept = keeps_alive.then_some(stream);
        }
        Ok(())
    }
}

/// A name, whether the node has TLS, the client, and whether HTTP is kept alive, if it is used.
type Case = (&'static str, bool, &'static str, Option<bool>);

/// The cases take turns, and each is compared with the first.
fn compare(count: usize, cases: &[Case]) -> Result<()> {
    let mut costs = vec![[Vec::new(), Vec::new()]; cases.len()];
    for (place, &(_, has_tls, client, http)) in (0..ROUNDS).flat_map(|_| cases.iter().enumerate()) {
        let node = Node::start(has_tls)?;
        let (start, before) = (Instant::now(), node.seconds_used()?);
        match http {
            Some(keeps_alive) => node.post(client, count, keeps_alive)?,
            None => node.submit(client, count)?,
        }
        costs[place][0].push(start.elapsed().as_secs_f64());
        costs[place][1].push(node.seconds_used()? - before);
    }
    let median = |mut all: Vec<f64>| *all.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1;
    let medians: Vec<_> = costs.into_iter().map(|both| both.map(median)).collect();
    for ((name, ..), [time, cpu]) in cases.iter().zip(&medians) {
        let (rate, each) = (count as f64 / time, cpu / count as f64 * 1e6);
        let (speed, cost) = (medians[0][0] / time, cpu / medians[0][1]);
        println!("| {name} | {rate:.0} | {speed:.2} | {each:.2} µs | {cost:.2} |");
    }
    Ok(())
}

fn main() -> Result<()> {
    // `cargo test --benches` runs it too, unoptimised and without this flag.
    if !env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    println!("| 128 B messages | a second | ratio | node's CPU for each | ratio |");
    println!("| --- | --- | --- | --- | --- |");
    compare(
        200_000,
        &[("UDP, `default`", false, "default", None), ("UDP, named", false, "named", None)],
    )?;
    compare(
        1000,
        &[
            ("HTTP, kept alive, `default`", false, "default", Some(true)),
            ("HTTP, kept alive, named", false, "named", Some(true)),
            ("HTTPS, kept alive, named", true, "named", Some(true)),
            ("HTTP, a connection each, named", false, "named", Some(false)),
            ("HTTPS, a connection each, named", true, "named", Some(false)),
        ],
    )
}
