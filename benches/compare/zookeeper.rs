//! ZooKeeper, driven over its own protocol.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use itertools::Itertools;
use zookeeper_client::{Acls, Client, CreateMode};

use crate::drive::{self, Connection};
use crate::support::process::eventually;
use crate::support::servers::{Layout, Servers};
use crate::support::work::{Figures, Work};
use crate::system::System;

const SETTINGS: &str = "tickTime=2000\ninitLimit=10\nsyncLimit=5\nmaxClientCnxns=0\n\
    globalOutstandingLimit=10000\nadmin.enableServer=false\ndigest.enabled=false\n";

const JAVA: [&str; 6] = [
    "-Xmx2g",
    "-XX:+UseParallelGC",
    "-Djute.maxbuffer=4194304",
    "-cp",
    "/usr/share/java/zookeeper.jar",
    "org.apache.zookeeper.server.quorum.QuorumPeerMain",
];

pub struct ZooKeeper {
    servers: Servers,
    leader: String,
}

impl ZooKeeper {
    pub fn start(layout: &Layout) -> Result<Self> {
        let mut servers = Servers::new(layout)?;
        let [clients, peers, elections] = [(); 3].map(|()| layout.addresses());
        // Among equals the highest number wins, and the first node is to lead.
        let number = |node| layout.nodes().len() - node;
        let line = |node: usize| {
            let election_port = elections[node].rsplit(':').next().unwrap_or_default();
            format!("server.{}={}:{election_port};{}", number(node), peers[node], clients[node])
        };
        let members = layout.nodes().map(line).join("\n");
        for node in layout.nodes() {
            let folder = servers.folder().join(node.to_string());
            fs::create_dir(&folder)?;
            fs::write(folder.join("myid"), number(node).to_string())?;
            let file = folder.join("zoo.cfg");
            fs::write(&file, format!("{SETTINGS}dataDir={}\n{members}\n", folder.display()))?;
            servers.start(layout, node, Command::new("java").args(JAVA).arg(file))?;
            match node {
                0 => {}
                1 => eventually(|| has_mode(&clients[0], "leader"))?,
                _ => eventually(|| has_mode(&clients[node], "follower"))?,
            }
        }
        drive::block_on(async {
            let client = Client::connect(&clients[0]).await?;
            let persistent = CreateMode::Persistent.with_acls(Acls::anyone_all());
            let paths = (0..Work::SATURATING.in_flight).map(path).collect_vec();
            for creation in
                paths.iter().map(|path| client.create(path, b"", &persistent)).collect_vec()
            {
                creation.await?;
            }
            Ok(())
        })?;
        Ok(Self { servers, leader: clients[0].clone() })
    }
}

fn has_mode(address: &str, mode: &str) -> Result<()> {
    let (mut stream, mut answer) = (TcpStream::connect(address)?, String::new());
    stream.set_read_timeout(Some(Duration::from_secs(1)))?;
    stream.write_all(b"srvr")?;
    stream.read_to_string(&mut answer)?;
    ensure!(answer.contains(&format!("Mode: {mode}")), "{address} is no {mode}: {answer}");
    Ok(())
}

fn path(client: usize) -> String {
    format!("/{client}")
}

impl System for ZooKeeper {
    fn name(&self) -> String {
        "ZooKeeper".into()
    }

    fn servers(&self) -> &Servers {
        &self.servers
    }

    /// For its compiler.
    fn warming(&self) -> f64 {
        20.0
    }

    fn best_connections(&self) -> usize {
        32
    }

    fn load(&self, work: Work) -> Result<Figures> {
        let connector = || Client::connector().with_session_timeout(Duration::from_secs(40));
        drive::load(work, async || Ok(connector().connect(&self.leader).await?))
    }
}

impl Connection for Client {
    async fn write(&mut self, client: usize, value: Bytes) -> Result<()> {
        self.set_data(&path(client), &value, None).await?;
        Ok(())
    }
}
