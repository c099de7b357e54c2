//! A cluster on loopback, with its data in memory so that the disk hides nothing.

use std::collections::VecDeque;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use diarchy::client::{Client, Session};
use itertools::Itertools;
use tempfile::TempDir;

use super::http::Http;
use super::process::{Process, eventually, output};

/// The first node serves HTTP.
pub struct Local {
    pub nodes: Vec<Process>,
    pub address: SocketAddr,
    count: usize,
    root: TempDir,
}

impl Local {
    pub fn start(count: usize, app: &str) -> Result<Self> {
        Self::create(count, app)?.started(|_| {})
    }

    /// Writes the folder, and starts nothing.
    pub fn create(count: usize, app: &str) -> Result<Self> {
        let listeners: Vec<_> =
            (0..count).map(|_| TcpListener::bind("127.0.0.1:0")).try_collect()?;
        let addresses: Vec<_> = listeners.into_iter().map(|it| it.local_addr()).try_collect()?;
        let root = tempfile::tempdir_in("/dev/shm")?;
        let cluster = Self { nodes: Vec::new(), address: addresses[0], count, root };
        let mut init = cluster.command(&["init"]);
        init.args([format!("--app={app}"), format!("--http=0={}", cluster.address)]);
        init.args(
            addresses.iter().enumerate().map(|(node, at)| format!("--node={node}=here@{at}")),
        );
        output(&mut init)?;
        Ok(cluster)
    }

    /// Starts the nodes, each by a command that `adapt` may change, and waits for a commit.
    pub fn started(mut self, adapt: impl Fn(&mut Command)) -> Result<Self> {
        for node in 0..self.count {
            let mut command = self.command(&["node"]);
            adapt(command.arg(node.to_string()));
            self.nodes.push(Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?));
        }
        eventually(|| output(&mut self.command(&["status"])))?;
        self.client()?.session()?;
        Ok(self)
    }

    /// The cluster's own folder, whose client is `default`.
    pub fn folder(&self) -> PathBuf {
        self.folder_of("default")
    }

    pub fn folder_of(&self, client: &str) -> PathBuf {
        self.root.path().join(client)
    }

    /// The folder follows `words`.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_diarchy"));
        command.args(words).arg(self.folder());
        command
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::connect(self.folder())?)
    }

    pub fn token(&self, client: &str) -> Result<String> {
        Ok(fs::read_to_string(self.folder_of(client).join("http.token"))?.trim().into())
    }

    pub fn http(&self) -> Result<Http> {
        Http::connect(self.address, &self.token("default")?, None)
    }

    /// Runs a script of `benches`, with the folder as its first argument.
    pub fn python(&self, script: &str) -> Result<Command> {
        let missing = "set PYTHON to an interpreter that has the diarchy package";
        let mut command = Command::new(env::var_os("PYTHON").context(missing)?);
        command.arg(format!("{}/benches/{script}", env!("CARGO_MANIFEST_DIR"))).arg(self.folder());
        Ok(command)
    }
}

/// Commits every message, with at most `window` unanswered.
pub fn submit_all(
    session: &Session,
    messages: impl IntoIterator<Item: AsRef<[u8]>>,
    window: usize,
) -> Result<()> {
    let mut tickets = VecDeque::new();
    for message in messages {
        tickets.push_back(session.submit(message.as_ref())?);
        if tickets.len() == window {
            tickets.pop_front().expect("there is one").wait()?;
        }
    }
    Ok(tickets.iter_mut().try_for_each(|ticket| ticket.wait().map(drop))?)
}
