//! Work that is done one at a time, and how long it takes.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use diarchy::client::{Change, Client};
use diarchy::service::kv::{Conditions, MAX_ITEMS};
use diarchy::service::leases::Terms;
use futures_lite::future::block_on;

use crate::calls::in_parallel;
use crate::support::local::Local;
use crate::support::process::{Pipe, count_lines, output};
use crate::support::report::{Table, number};
use crate::support::run::full_or_quick;
use crate::{in_python, rate, table};

const PATIENCE: Duration = Duration::from_secs(30);

/// A rate for each column of the table.
type Rates = [f64; 6];

pub fn run(cluster: &Local) -> Result<Table> {
    let (mut table, client) = (table("work"), cluster.client()?);
    let mut row = |name: &str, rates: Rates| table.row(name, rates.map(|it| number(1e3 / it)));
    row("take a free lease, and release it", lease(cluster, &client)?);
    row("put a key, and delete it", delete(cluster, &client)?);
    row("put a key, until a follower has it", follow(cluster, &client)?);
    for (prefix, count) in [("few/", 100), ("many/", full_or_quick(MAX_ITEMS - 101, 1000))] {
        let names = RefCell::new((0..count).map(|number| format!("{prefix}{number}")));
        in_parallel(&client, "put", &[b'x'; 300], || names.borrow_mut().next())?;
        let name = format!("list {} keys of 300 B", number(count as f64));
        row(&name, list(cluster, &client, prefix, count)?);
    }
    Ok(table)
}

fn lease(cluster: &Local, client: &Client) -> Result<Rates> {
    let terms = || Terms::new("grid", "one");
    let is_gain = |change| matches!(change, Some(Change::Gained(_)));
    let blocking = rate(|| {
        ensure!(is_gain(client.contend(terms())?.next_change(PATIENCE)));
        Ok(())
    })?;
    let asynchronous = rate(|| {
        block_on(async {
            let lease = client.contend_async(terms()).await?;
            ensure!(is_gain(lease.next_change_async(PATIENCE).await));
            lease.release_async(false).await;
            Ok(())
        })
    })?;
    let ([python, asyncio], mut http) = (in_python(cluster, "lease", "grid")?, cluster.http()?);
    let web = rate(|| {
        let mut terms = serde_json::json!({ "id": "one" });
        loop {
            let lease = http.call("POST /leases/grid", terms.to_string().as_bytes())?;
            let instance = lease["instance"].as_str().context("no instance")?;
            if lease["state"] == "holding" {
                return http
                    .call(&format!("DELETE /leases/grid?instance={instance}"), b"")
                    .map(drop);
            }
            terms["instance"] = instance.into();
        }
    })?;
    let command =
        rate(|| output(cluster.command(&["elect"]).args(["grid", "--", "true"])).map(drop))?;
    Ok([blocking, asynchronous, python, asyncio, web, command])
}

fn delete(cluster: &Local, client: &Client) -> Result<Rates> {
    let (keys, any, mut http) = (client.keys()?, Conditions::default, cluster.http()?);
    let blocking = rate(|| {
        keys.put("k", b"x", any())?;
        ensure!(keys.delete("k", any())?);
        Ok(())
    })?;
    let asynchronous = rate(|| {
        block_on(async {
            keys.put_async("k", b"x", any()).await?;
            ensure!(keys.delete_async("k", any()).await?);
            Ok(())
        })
    })?;
    let [python, asyncio] = in_python(cluster, "delete", "k")?;
    let web = rate(|| {
        http.call("PUT /keys/k", b"x")?;
        http.call("DELETE /keys/k", b"").map(drop)
    })?;
    let command = rate(|| {
        output(cluster.command(&["kv", "put"]).args(["k", "x"]))?;
        output(cluster.command(&["kv", "delete"]).arg("k")).map(drop)
    })?;
    Ok([blocking, asynchronous, python, asyncio, web, command])
}

fn follow(cluster: &Local, client: &Client) -> Result<Rates> {
    let (keys, any, mut http) = (client.keys()?, Conditions::default, cluster.http()?);
    keys.put("k", b"x", any())?;
    let mut watch = keys.follow("k")?;
    watch.next_event()?;
    let blocking = rate(|| {
        keys.put("k", b"x", any())?;
        Ok(watch.next_event().map(drop)?)
    })?;
    let asynchronous = rate(|| {
        block_on(async {
            keys.put_async("k", b"x", any()).await?;
            Ok(watch.next_event_async().await.map(drop)?)
        })
    })?;
    drop(watch);
    let [python, asyncio] = in_python(cluster, "follow", "k")?;
    let mut after = http.call("GET /keys?prefix=k", b"")?["version"].take();
    let web = rate(|| {
        http.call("PUT /keys/k", b"x")?;
        let mut page = http.call(&format!("GET /changes?prefix=k&after={after}"), b"")?;
        ensure!(page["changes"][0].is_object(), "no change in {page}");
        after = page["next"].take();
        Ok(())
    })?;
    let mut follower = Pipe::spawn(cluster.command(&["kv", "list", "--follow"]).arg("k"))?;
    follower.read()?;
    let command = rate(|| {
        output(cluster.command(&["kv", "put"]).args(["k", "x"]))?;
        follower.read()
    })?;
    Ok([blocking, asynchronous, python, asyncio, web, command])
}

fn list(cluster: &Local, client: &Client, prefix: &str, count: usize) -> Result<Rates> {
    let (keys, mut http) = (client.keys()?, cluster.http()?);
    let listing = |list: &mut dyn FnMut() -> Result<usize>| {
        rate(|| {
            ensure!(list()? == count, "some keys are missing");
            Ok(())
        })
    };
    let blocking = listing(&mut || Ok(keys.list(prefix)?.len()))?;
    let asynchronous = listing(&mut || Ok(block_on(keys.list_async(prefix))?.len()))?;
    let [python, asyncio] = in_python(cluster, "items", prefix)?;
    let web = listing(&mut || {
        let (mut listed, mut after) = (0, String::new());
        loop {
            let page = http.call(&format!("GET /keys?prefix={prefix}{after}"), b"")?;
            listed += page["keys"].as_array().map_or(0, Vec::len);
            let Some(next) = page["next"].as_str() else { return Ok(listed) };
            after = format!("&after={next}");
        }
    })?;
    let command = listing(&mut || count_lines(cluster.command(&["kv", "list"]).arg(prefix)))?;
    Ok([blocking, asynchronous, python, asyncio, web, command])
}
