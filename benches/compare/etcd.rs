//! etcd, driven over its own gRPC interface.

use std::net::TcpStream;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytes::{BufMut, Bytes};
use h2::client::SendRequest;
use h2::{RecvStream, SendStream};
use itertools::Itertools;

use crate::drive::{self, Connection};
use crate::support::process::{eventually, output};
use crate::support::servers::{Layout, Servers};
use crate::support::work::{Figures, Work};
use crate::system::System;

pub struct Etcd {
    servers: Servers,
    /// Where clients reach each node.
    pub addresses: Vec<String>,
}

impl Etcd {
    pub fn start(layout: &Layout) -> Result<Self> {
        let mut servers = Servers::new(layout)?;
        let (addresses, peers) = (layout.addresses(), layout.addresses());
        let members =
            layout.nodes().map(|node| format!("n{node}=http://{}", peers[node])).join(",");
        for node in layout.nodes() {
            let mut etcd = Command::new("etcd");
            etcd.current_dir(servers.folder())
                .args(["--pre-vote", "--logger=zap", "--log-level=error"])
                .arg("--quota-backend-bytes=8000000000")
                .arg(format!("--name=n{node}"))
                .arg(format!("--initial-cluster={members}"))
                .arg(format!("--listen-client-urls=http://{}", addresses[node]))
                .arg(format!("--advertise-client-urls=http://{}", addresses[node]))
                .arg(format!("--listen-peer-urls=http://{}", peers[node]))
                .arg(format!("--initial-advertise-peer-urls=http://{}", peers[node]));
            servers.start(layout, node, &mut etcd)?;
        }
        eventually(|| lead_from_first(&addresses))?;
        Ok(Self { servers, addresses })
    }
}

fn lead_from_first(addresses: &[String]) -> Result<()> {
    let control = |endpoints: &str, words: &[&str]| {
        output(Command::new("etcdctl").arg(format!("--endpoints={endpoints}")).args(words))
    };
    let status = control(&addresses[0], &["endpoint", "status", "--write-out=json"])?;
    let status = &serde_json::from_slice::<serde_json::Value>(&status)?[0]["Status"];
    let first = status["header"]["member_id"].as_u64().context("no member id")?;
    if status["leader"] != first {
        control(&addresses.join(","), &["move-leader", &format!("{first:x}")])?;
    }
    Ok(())
}

impl System for Etcd {
    fn name(&self) -> String {
        "etcd".into()
    }

    fn servers(&self) -> &Servers {
        &self.servers
    }

    fn best_connections(&self) -> usize {
        4
    }

    fn load(&self, work: Work) -> Result<Figures> {
        drive::load(work, async || Grpc::connect(&self.addresses[0]).await)
    }
}

/// The two calls are framed here, because the generated clients need protoc to build.
#[derive(Clone)]
pub struct Grpc(SendRequest<Bytes>);

/// The events of one key.
pub struct Watch {
    events: RecvStream,
    _requests: SendStream<Bytes>,
}

impl Grpc {
    pub async fn connect(address: &str) -> Result<Self> {
        Self::over(TcpStream::connect(address)?).await
    }

    pub async fn over(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let stream = tokio::net::TcpStream::from_std(stream)?;
        let mut settings = h2::client::Builder::new();
        let (sender, connection) =
            settings.initial_connection_window_size(16 << 20).handshake(stream).await?;
        tokio::task::spawn_local(connection);
        Ok(Self(sender))
    }

    async fn call(&self, method: &str, message: &[u8], is_last: bool) -> Result<Watch> {
        let request = hyper::Request::post(format!("http://etcd/etcdserverpb.{method}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers");
        let (response, mut requests) =
            self.0.clone().ready().await?.send_request(request.body(())?, false)?;
        let mut frame = vec![0];
        frame.put_u32(message.len() as u32);
        frame.put_slice(message);
        requests.send_data(frame.into(), is_last)?;
        Ok(Watch { events: response.await?.into_body(), _requests: requests })
    }

    pub async fn watch(&self, client: usize) -> Result<Watch> {
        let mut watch = self.call("Watch/Watch", &field(1, &key(client)), false).await?;
        watch.next().await?;
        Ok(watch)
    }
}

impl Watch {
    pub async fn next(&mut self) -> Result<()> {
        let data = self.events.data().await.context("etcd gave no answer")??;
        Ok(self.events.flow_control().release_capacity(data.len())?)
    }
}

impl Connection for Grpc {
    async fn write(&mut self, client: usize, value: Bytes) -> Result<()> {
        let mut answer =
            self.call("KV/Put", &[key(client), field(2, &value)].concat(), true).await?;
        answer.next().await?;
        let trailers = answer.events.trailers().await?.context("no status")?;
        ensure!(trailers.get("grpc-status").is_some_and(|code| code == "0"), "{trailers:?}");
        Ok(())
    }
}

fn key(client: usize) -> Vec<u8> {
    field(1, client.to_string().as_bytes())
}

/// A protobuf field of bytes. Its length is the same varint that postcard writes.
fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    let head = postcard::to_stdvec(&(number << 3 | 2, bytes.len())).expect("a Vec has room");
    [&head, bytes].concat()
}
