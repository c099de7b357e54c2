//! Times queries and keys through each interface, against three real nodes, in one run.
//!
//! PYTHON may name an interpreter that has the `diarchy` package, to time that too.

use std::cell::Cell;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Result, ensure};
use diarchy::client::{Client, Error};
use diarchy::service::kv::{Conditions, MAX_ITEMS, MAX_VALUE};
use futures_lite::future::{block_on, try_zip};

const SPAN: Duration = Duration::from_millis(500);
const TOKEN: &str = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";

/// What is done, and the size of the value.
const WORK: [(&str, usize); 5] =
    [("query", 4), ("put", 16), ("get", 16), ("put", MAX_VALUE), ("get", MAX_VALUE)];

struct Node(Child);

impl Drop for Node {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn diarchy(words: &[&str], folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_diarchy"));
    command.args(words).arg(folder).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// How often it is done in a second.
fn rate(mut once: impl FnMut() -> Result<()>) -> Result<f64> {
    let (start, mut count) = (Instant::now(), 0.0);
    while start.elapsed() < SPAN {
        once()?;
        count += 1.0;
    }
    Ok(count / start.elapsed().as_secs_f64())
}

async fn call(client: &Client, work: &str, key: &str, value: &[u8]) -> Result<(), Error> {
    match work {
        "query" => client.query_async(b"best").await.map(drop),
        "put" => client.keys()?.put_async(key, value, Conditions::default()).await.map(drop),
        _ => client.keys()?.get_async(key).await.map(drop),
    }
}

type Task<'a> = std::pin::Pin<Box<dyn Future<Output = Result<(), Error>> + 'a>>;

/// Runs so many copies of a task at once.
fn together<'a>(count: usize, task: &'a dyn Fn() -> Task<'a>) -> Task<'a> {
    if count == 1 {
        return task();
    }
    Box::pin(async move {
        try_zip(together(count / 2, task), together(count / 2, task)).await.map(drop)
    })
}

/// How long it takes to make calls, 256 at once, until `key` gives no more.
fn in_parallel(
    client: &Client,
    work: &str,
    value: &[u8],
    key: impl Fn() -> Option<String>,
) -> Result<f64> {
    let (start, key) = (Instant::now(), &key);
    let task = || -> Task {
        Box::pin(async move {
            while let Some(key) = key() {
                call(client, work, &key, value).await?;
            }
            Ok(())
        })
    };
    block_on(together(256, &task))?;
    Ok(start.elapsed().as_secs_f64())
}

fn http(address: SocketAddr, request: &str, body: &[u8]) -> Result<()> {
    let (mut stream, mut answer) = (TcpStream::connect(address)?, Vec::new());
    let headers = format!("Host: x\r\nConnection: close\r\nAuthorization: Bearer {TOKEN}");
    let head = format!("{request} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len());
    stream.write_all(&[head.as_bytes(), body].concat())?;
    stream.read_to_end(&mut answer)?;
    ensure!(answer.starts_with(b"HTTP/1.1 200"), "{}", answer.escape_ascii());
    Ok(())
}

fn run(mut command: Command) -> Result<()> {
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(())
}

/// Their data is in memory if it can be, so that the disk hides nothing.
fn start() -> Result<(Vec<Node>, tempfile::TempDir, SocketAddr)> {
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
    let (path, names) = (folder.path(), ["a", "b", "c"]);
    let sockets =
        names.iter().map(|_| UdpSocket::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
    let addresses = sockets.into_iter().map(|it| it.local_addr()).collect::<Result<Vec<_>, _>>()?;
    let mut init = diarchy(&["init", "--app", "matching"], path);
    init.args(names.iter().zip(&addresses).map(|(name, at)| format!("--node={name}=here@{at}")));
    run(init)?;
    let (file, line) = (path.join("cluster.toml"), "name = \"a\"\n");
    let with_http = format!("{line}http = \"{}\"\n", addresses[0]);
    fs::write(&file, fs::read_to_string(&file)?.replace(line, &with_http))?;
    fs::write(path.join("http.token"), TOKEN)?;
    fs::set_permissions(path.join("http.token"), fs::Permissions::from_mode(0o600))?;
    let nodes = names.iter().map(|name| diarchy(&["node"], path).arg(name).spawn().map(Node));
    Ok((nodes.collect::<Result<_, _>>()?, folder, addresses[0]))
}

fn main() -> Result<()> {
    // `cargo test --benches` runs it too, unoptimised and without this flag.
    if !env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let (_nodes, folder, address) = start()?;
    let (folder, client) = (folder.path(), Client::connect(folder.path())?);
    let (session, keys) = (client.session()?, client.keys()?);
    keys.put("k", b"", Conditions::default())?;
    let submits = rate(|| Ok(session.submit(b"1,3,1,1,1,1")?.wait().map(drop)?))?;
    println!("For comparison, submit one at a time: {submits:.0} a second\n");
    println!(
        "| a second | blocking | async, 256 at once | Python | asyncio, 256 at once | HTTP | command |"
    );
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    for (work, size) in WORK {
        let value = "x".repeat(size);
        let blocking = rate(|| Ok(block_on(call(&client, work, "k", value.as_bytes()))?))?;
        let (start, count) = (Instant::now(), Cell::new(0.0));
        let key =
            || (start.elapsed() < SPAN).then(|| count.set(count.get() + 1.0)).map(|()| "k".into());
        let took = in_parallel(&client, work, value.as_bytes(), key)?;
        let mut python = [f64::NAN; 2];
        if let Ok(program) = env::var("PYTHON") {
            let mut command = Command::new(program);
            command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/reads.py")).arg(folder);
            python =
                serde_json::from_slice(&command.args([work, &size.to_string()]).output()?.stdout)?;
        }
        let (request, body, words, rest): (_, &str, &[_], &[&str]) = match work {
            "query" => ("POST /query", "best", &["query"], &["best"]),
            "put" => ("PUT /keys/k", &value, &["kv", "put"], &["k", &value]),
            _ => ("GET /keys/k", "", &["kv", "get"], &["k"]),
        };
        let web = rate(|| http(address, request, body.as_bytes()))?;
        let command = rate(|| {
            let mut command = diarchy(words, folder);
            command.args(rest);
            run(command)
        })?;
        let rates = [blocking, count.get() / took, python[0], python[1], web, command];
        println!("| {work}, {size} B | {} |", rates.map(|it| format!("{it:.0}")).join(" | "));
    }
    let count = Cell::new(1);
    let key =
        || (count.get() < MAX_ITEMS).then(|| format!("many/{}", count.replace(count.get() + 1)));
    println!("\nFilling the table: {:.2} s", in_parallel(&client, "put", &[b'x'; 300], key)?);
    let start = Instant::now();
    ensure!(keys.list("")?.len() == MAX_ITEMS);
    println!("Listing it: {:.2} s", start.elapsed().as_secs_f64());
    println!(
        "Listing it with the command: {:.2} s",
        1.0 / rate(|| run(diarchy(&["kv", "list"], folder)))?
    );
    Ok(())
}
