//! Calls that can be made many at once.

use std::cell::Cell;
use std::time::Instant;

use anyhow::{Result, ensure};
use diarchy::client::Client;
use diarchy::service::KeyedOutcome;
use diarchy::service::kv::{Conditions, MAX_VALUE};
use futures_lite::future::{block_on, try_zip};

use crate::support::local::Local;
use crate::support::process::output;
use crate::support::report::{Table, number};
use crate::{in_python, rate, span, table};

/// What is done, and the size of the message or value. A `get` reads the `put` before it.
const WORK: [(&str, usize); 8] = [
    ("submit_once", 16),
    ("submit_once", MAX_VALUE),
    ("query", 4),
    ("query", MAX_VALUE),
    ("put", 16),
    ("get", 16),
    ("put", MAX_VALUE),
    ("get", MAX_VALUE),
];

pub fn run(cluster: &Local) -> Result<Table> {
    let (mut table, client, mut http) = (table("call"), cluster.client()?, cluster.http()?);
    let serial = Cell::new(0_u64);
    let unused_key = || serial.replace(serial.get() + 1).to_string();
    for (work, size) in WORK {
        // It is a query to `matching`, and any bytes to the rest.
        let value = format!("best{}", " ".repeat(size - 4));
        let key = || if work == "submit_once" { unused_key() } else { "k".into() };
        let blocking = rate(|| block_on(call(&client, work, &key(), value.as_bytes())))?;

        let (start, span, count) = (Instant::now(), span(), Cell::new(0.0));
        let next = || (start.elapsed() < span).then(key).inspect(|_| count.update(|it| it + 1.0));
        in_parallel(&client, work, value.as_bytes(), next)?;
        let together = count.get() / start.elapsed().as_secs_f64();

        let [python, asyncio] = in_python(cluster, work, &value)?;
        let (request, body, words, rest): (_, &str, &[_], &[&str]) = match work {
            "submit_once" => ("POST /submit", &value, &[], &[]),
            "query" => ("POST /query", &value, &["query"], &[&value]),
            "put" => ("PUT /keys/k", &value, &["kv", "put"], &["k", &value]),
            _ => ("GET /keys/k", "", &["kv", "get"], &["k"]),
        };
        let web = rate(|| {
            let header = (work == "submit_once").then(|| format!("Idempotency-Key: {}\r\n", key()));
            http.call_with(request, &header.unwrap_or_default(), body.as_bytes()).map(drop)
        })?;
        let by_command = || rate(|| output(cluster.command(words).args(rest)).map(drop));
        let command = (!words.is_empty()).then(by_command).transpose()?;
        let rates = [blocking, together, python, asyncio, web].into_iter().chain(command);
        let length = if size < 1024 { format!("{size} B") } else { format!("{} KiB", size >> 10) };
        table.row(&format!("`{work}`, {length}"), rates.map(number));
    }
    Ok(table)
}

async fn call(client: &Client, work: &str, key: &str, value: &[u8]) -> Result<()> {
    match work {
        "submit_once" => {
            let outcome = client.caller()?.submit_once_async(key.as_bytes(), value).await?;
            ensure!(matches!(outcome, KeyedOutcome::Committed { .. }), "{outcome:?}");
        }
        "query" => drop(client.query_async(value).await?),
        "put" => _ = client.keys()?.put_async(key, value, Conditions::default()).await?,
        _ => ensure!(client.keys()?.get_async(key).await?.is_some_and(|it| it.value == value)),
    }
    Ok(())
}

type Task<'a> = std::pin::Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

/// Runs so many copies of a task at once.
fn together<'a>(count: usize, task: &'a dyn Fn() -> Task<'a>) -> Task<'a> {
    if count == 1 {
        return task();
    }
    Box::pin(async move {
        try_zip(together(count / 2, task), together(count / 2, task)).await.map(drop)
    })
}

/// Makes calls, 256 at once, until `key` gives no more.
pub fn in_parallel(
    client: &Client,
    work: &str,
    value: &[u8],
    key: impl Fn() -> Option<String>,
) -> Result<()> {
    let key = &key;
    let task = || -> Task {
        Box::pin(async move {
            while let Some(key) = key() {
                call(client, work, &key, value).await?;
            }
            Ok(())
        })
    };
    block_on(together(256, &task))
}
