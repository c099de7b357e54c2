//! NATS JetStream: one stream on three nodes, written at its leader.

use std::cell::Cell;
use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use async_nats::jetstream::stream::{Config, Info};
use async_nats::jetstream::{self, Context};
use async_nats::{ConnectOptions, Subject};
use bytes::Bytes;
use itertools::Itertools;

use crate::drive::{self, Connection};
use crate::support::process::{eventually, output};
use crate::support::servers::{Layout, Servers};
use crate::support::work::{Figures, Work};
use crate::system::System;

const STREAM: &str = "log";

/// The first version that has `sync_interval`.
const FLUSHING: [u32; 2] = [2, 10];

pub struct Nats {
    servers: Servers,
    addresses: Vec<String>,
    version: String,
    flushes: bool,
    acknowledged: Cell<u64>,
}

impl Nats {
    pub fn start(layout: &Layout) -> Result<Self> {
        let said = String::from_utf8(output(Command::new("nats-server").arg("--version"))?)?;
        let version = said.trim().rsplit([' ', 'v']).next().unwrap_or_default().to_owned();
        let numbers: Vec<u32> = version.split('.').take(2).map(str::parse).try_collect()?;
        let flushes = numbers[..] >= FLUSHING[..];
        let sync = if flushes { "sync_interval: always" } else { "" };

        let mut servers = Servers::new(layout)?;
        let (addresses, peers) = (layout.addresses(), layout.addresses());
        let routes = peers.iter().map(|peer| format!("\"nats://{peer}\"")).join(", ");
        for node in layout.nodes() {
            let (address, peer) = (&addresses[node], &peers[node]);
            let settings = format!(
                "server_name: n{node}\nlisten: \"{address}\"\n\
                 jetstream {{\nstore_dir: n{node}\n{sync}\n}}\n\
                 cluster {{\nname: bench\nlisten: \"{peer}\"\nroutes: [{routes}]\n}}\n"
            );
            let file = servers.folder().join(format!("{node}.conf"));
            fs::write(&file, settings)?;
            let mut nats = Command::new("nats-server");
            nats.current_dir(servers.folder()).arg("--config").arg(file);
            servers.start(layout, node, &mut nats)?;
        }
        let stream = Config { name: STREAM.into(), num_replicas: peers.len(), ..Config::default() };
        eventually(|| {
            drive::block_on(async {
                let mut context = connect(&addresses[0]).await?;
                // Until the nodes have a leader, the request gets no answer.
                context.set_timeout(Duration::from_secs(1));
                Ok(context.create_stream(stream.clone()).await.map(drop)?)
            })
        })?;
        Ok(Self { servers, addresses, version, flushes, acknowledged: Cell::new(0) })
    }

    fn stream(&self) -> Result<Info> {
        drive::block_on(async {
            Ok(connect(&self.addresses[0]).await?.get_stream(STREAM).await?.cached_info().clone())
        })
    }

    fn leader(&self) -> Result<&str> {
        let name = self.stream()?.cluster.and_then(|it| it.leader).context("no leader")?;
        Ok(&self.addresses[name.trim_start_matches('n').parse::<usize>()?])
    }
}

async fn connect(address: &str) -> Result<Context> {
    let client = ConnectOptions::new().ignore_discovered_servers().connect(address).await?;
    let mut context = jetstream::new(client);
    context.set_timeout(Duration::from_secs(30));
    Ok(context)
}

impl System for Nats {
    fn name(&self) -> String {
        format!("NATS {}, {}flushing", self.version, if self.flushes { "" } else { "not " })
    }

    fn servers(&self) -> &Servers {
        &self.servers
    }

    fn flushes(&self) -> bool {
        self.flushes
    }

    fn load(&self, work: Work) -> Result<Figures> {
        let leader = eventually(|| self.leader())?;
        let figures = drive::load(work, async || connect(leader).await)?;
        self.acknowledged.update(|count| count + figures.ops);
        let (stored, due) = (self.stream()?.state.messages, self.acknowledged.get());
        ensure!(stored == due, "NATS has stored {stored} messages, and acknowledged {due}");
        Ok(figures)
    }
}

impl Connection for Context {
    async fn write(&mut self, _: usize, value: Bytes) -> Result<()> {
        self.publish(Subject::from_static(STREAM), value).await?.await?;
        Ok(())
    }
}
