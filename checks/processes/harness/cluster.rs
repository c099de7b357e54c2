//! A cluster deployed as the manual says: a folder for each host, and one for clients.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use diarchy::client::Client;
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::relay::Relay;
use super::{Finished, PATIENCE, Process, diarchy, eventually, private_address};

/// The nodes, each with its site, and any further arguments for `init`.
#[derive(Clone, Copy)]
pub struct Layout(pub &'static [(&'static str, &'static str)], pub &'static [&'static str]);

pub const ONE: Layout = Layout(&[("a1", "a")], &[]);
pub const THREE: Layout = Layout(&[("a1", "a"), ("a2", "a"), ("a3", "a")], &[]);
pub const FIVE: Layout = Layout(
    &[("a1", "a"), ("a2", "a"), ("b1", "b"), ("b2", "b"), ("c1", "c")],
    &["--standby", "c1"],
);

/// If the test fails, the log of every run of every node is shown.
pub struct Cluster {
    pub(super) running: BTreeMap<String, Process>,
    pub(super) earlier_logs: Vec<(String, String)>,
    pub(super) addresses: BTreeMap<&'static str, SocketAddr>,
    relay: Option<Relay>,
    pub(super) root: TempDir,
    /// What follows `node DIR NAME`, for the nodes that have more.
    pub node_arguments: BTreeMap<&'static str, Vec<String>>,
}

impl Layout {
    /// Writes the folders, and starts nothing.
    pub fn create(self) -> Cluster {
        self.create_with(&[])
    }

    /// Like `create`, with more arguments for `init`.
    pub fn create_with(self, more: &[&str]) -> Cluster {
        Cluster::create(self, &std::env::temp_dir(), more, false, |_| private_address())
    }

    /// Like `create`, with each node's address chosen by its name.
    pub fn create_at(self, address: impl Fn(&str) -> SocketAddr) -> Cluster {
        Cluster::create(self, &std::env::temp_dir(), &[], false, address)
    }

    /// Starts every node, and waits until the cluster can commit.
    pub fn start(self) -> Cluster {
        self.create().started()
    }

    /// Like `start`, where a flush is quick on any Linux host.
    pub fn start_in_memory(self) -> Cluster {
        Cluster::create(self, "/dev/shm".as_ref(), &[], false, |_| private_address()).started()
    }

    /// Like `start`, but with all traffic passing through [`Cluster::relay`].
    pub fn start_relayed(self) -> Cluster {
        self.create_relayed(&[]).started()
    }

    pub fn create_relayed(self, more: &[&str]) -> Cluster {
        Cluster::create(self, &std::env::temp_dir(), more, true, |_| private_address())
    }
}

impl Cluster {
    fn create(
        Layout(nodes, arguments): Layout,
        parent: &std::path::Path,
        more: &[&str],
        is_relayed: bool,
        address: impl Fn(&str) -> SocketAddr,
    ) -> Self {
        let root = TempDir::with_prefix_in("diarchy-test-", parent).unwrap();
        let known: BTreeMap<_, _> = nodes.iter().map(|&(name, _)| (name, address(name))).collect();
        let origin = root.path().join("init");
        let mut init = diarchy(["init"]);
        init.arg(&origin).args(arguments).args(more);
        init.args(nodes.iter().map(|(name, site)| format!("--node={name}={site}@{}", known[name])));
        Process::spawn(init).finish().exits(0);

        let listening = |address| if is_relayed { private_address() } else { address };
        let addresses: BTreeMap<_, _> =
            known.iter().map(|(&name, &at)| (name, listening(at))).collect();
        let pairs = known.values().copied().zip(addresses.values().copied());
        let relay = is_relayed.then(|| Relay::start(pairs));
        let cluster = Self {
            running: BTreeMap::new(),
            earlier_logs: Vec::new(),
            addresses,
            relay,
            root,
            node_arguments: BTreeMap::new(),
        };
        copy(&origin, &cluster.client_folder(), &["cluster.toml", "client.key"]);
        for (name, address) in known {
            copy(&origin, &cluster.host(name), &["cluster.toml", "client.key", "node.key"]);
            if more.contains(&"--upstream") {
                copy(&origin, &cluster.host(name), &["upstream.key"]);
            }
            cluster.edit_file(name, &address.to_string(), &cluster.address(name).to_string());
            cluster.give_fresh_data(name);
        }
        cluster
    }

    pub fn started(mut self) -> Self {
        self.start_all();
        self
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.addresses.keys().copied().collect()
    }

    /// Where the node listens.
    pub fn address(&self, name: &str) -> SocketAddr {
        self.addresses[name]
    }

    /// The node's cluster folder, which has the node key.
    pub fn host(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn data(&self, name: &str) -> PathBuf {
        self.host(name).join("data").join(name)
    }

    /// It has only the cluster file and the client key.
    pub fn client_folder(&self) -> PathBuf {
        self.root.path().join("client")
    }

    /// A further client folder, whose traffic alone passes through a relay of its own.
    pub fn relayed_client(&self, name: &str) -> (PathBuf, Relay) {
        copy(&self.client_folder(), &self.host(name), &["cluster.toml", "client.key"]);
        let pairs: Vec<_> = self.addresses.values().map(|&at| (private_address(), at)).collect();
        for (known, listening) in &pairs {
            self.edit_file(name, &listening.to_string(), &known.to_string());
        }
        (self.host(name), Relay::start(pairs))
    }

    pub fn relay(&self) -> &Relay {
        self.relay.as_ref().expect("the cluster was started with a relay")
    }

    /// Changes one node's cluster file.
    #[track_caller]
    pub fn edit_file(&self, name: &str, from: &str, to: &str) {
        let path = self.host(name).join("cluster.toml");
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(from), "{from:?} is not in:\n{text}");
        fs::write(path, text.replace(from, to)).unwrap();
    }

    /// Puts a copy of the data folder as `init` wrote it in place of the node's own.
    pub fn give_fresh_data(&self, name: &str) {
        let _ = fs::remove_dir_all(self.data(name));
        let fresh = self.root.path().join("init/data").join(name);
        let files: Vec<_> =
            fs::read_dir(&fresh).unwrap().map(|it| it.unwrap().file_name()).collect();
        copy(&fresh, &self.data(name), &files);
    }

    pub fn node_command(&self, name: &str) -> Command {
        let mut node = diarchy(["node".as_ref(), self.host(name).as_os_str(), name.as_ref()]);
        node.args(self.node_arguments.get(name).into_iter().flatten());
        node
    }

    pub fn start(&mut self, name: &str) {
        self.start_with(name, self.node_command(name));
    }

    /// `command` must end up as the node's own process.
    pub fn start_with(&mut self, name: &str, command: Command) {
        let earlier = self.running.insert(name.into(), Process::spawn(command));
        assert!(earlier.is_none(), "{name} was already running");
    }

    /// Starts those that are not running, and waits until all answer and the cluster can commit.
    pub fn start_all(&mut self) {
        for name in self.names() {
            if !self.running.contains_key(name) {
                self.start(name);
            }
        }
        self.await_status("all are up, and the cluster can commit", |status| {
            let nodes = status["nodes"].as_array().unwrap();
            status["can_commit"] == true && nodes.iter().all(|node| node["up"] == true)
        });
    }

    /// The running node, to signal it or read its log.
    pub fn node(&self, name: &str) -> &Process {
        &self.running[name]
    }

    /// Sends the signal, and waits for the node to end.
    pub fn stop(&mut self, name: &str, signal: Signal) -> Finished {
        self.node(name).signal(signal);
        self.await_end(name)
    }

    #[track_caller]
    pub fn await_end(&mut self, name: &str) -> Finished {
        let finished = self.running.remove(name).expect("the node is running").await_end();
        self.earlier_logs.push((name.into(), finished.stderr.clone()));
        finished
    }

    pub fn kill(&mut self, name: &str) {
        self.stop(name, Signal::KILL);
    }

    pub fn kill_all(&mut self) {
        self.running.values().for_each(|node| node.signal(Signal::STOP));
        self.running.keys().cloned().collect::<Vec<_>>().iter().for_each(|name| self.kill(name));
    }

    pub fn freeze(&self, name: &str) {
        self.node(name).signal(Signal::STOP);
    }

    pub fn thaw(&self, name: &str) {
        self.node(name).signal(Signal::CONT);
    }

    /// A client's command, written as words: `tail --node a1`. The folder is put in.
    pub fn command(&self, words: &str) -> Command {
        let mut words = words.split(' ');
        let mut command = diarchy(words.next());
        command.arg(self.client_folder()).args(words);
        command
    }

    pub fn spawn(&self, words: &str) -> Process {
        Process::spawn(self.command(words))
    }

    #[track_caller]
    pub fn run(&self, words: &str) -> Finished {
        self.spawn(words).finish()
    }

    #[track_caller]
    pub fn run_with(&self, words: &str, input: impl AsRef<[u8]>) -> Finished {
        self.spawn(words).write(input).finish()
    }

    pub fn client(&self) -> Client {
        Client::connect(self.client_folder()).unwrap().with_timeout(PATIENCE)
    }

    #[track_caller]
    pub fn await_status(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        let mut last = Value::Null;
        eventually(what, || {
            let status = self.run("status --json").json();
            if status["reason"] != last["reason"] {
                eprintln!("status: {status}");
            }
            last = status;
            test(&last).then(|| last.clone())
        })
    }

    /// Who is the `sequencer` or the `processor`, once the cluster can commit.
    #[track_caller]
    pub fn holder(&self, role: &str) -> String {
        let status = self.await_status("it can commit", |status| status["can_commit"] == true);
        status[role].as_str().unwrap().into()
    }

    /// The outputs are exactly these lines, at the same positions from the processor and from
    /// every running node.
    #[track_caller]
    pub fn assert_outputs(&self, lines: impl AsRef<[u8]>) {
        let whole = self.run("tail --timeout 60s").exits(0);
        let (found, expected) = (whole.bodies(), lines.as_ref());
        let same =
            found.iter().zip(expected).take_while(|(found, expected)| found == expected).count();
        let rest = |bytes: &[u8]| {
            bytes[same..].escape_ascii().take(80).map(char::from).collect::<String>()
        };
        assert_eq!(rest(&found), rest(expected), "the outputs differ from byte {same}");
        for name in self.running.keys() {
            eventually(&format!("{name} has every output"), || {
                let own = self.run(&format!("tail --timeout 60s --node {name}")).exits(0).stdout;
                assert!(whole.stdout.starts_with(&own), "{name} has other outputs");
                (own.len() == whole.stdout.len()).then_some(())
            });
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for (name, log) in self.earlier_logs.iter().filter(|_| thread::panicking()) {
            eprintln!("---- an earlier run of {name}\n{log}");
        }
    }
}

pub(super) fn copy(from: &Path, to: &Path, files: &[impl AsRef<Path>]) {
    fs::create_dir_all(to).unwrap();
    for file in files {
        fs::copy(from.join(file), to.join(file)).unwrap();
    }
}
