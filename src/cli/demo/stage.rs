//! The demo's folder and processes, which go when it does, however it ends.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::UdpSocket;
use std::path::PathBuf;
use std::process::{self, Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, io, thread};

use anyhow::Context;
use diarchy::config::{self, Spec};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

const NODES: [(&str, &str); 5] =
    [("a1", "east"), ("a2", "east"), ("b1", "west"), ("b2", "west"), ("c1", "north")];
const STANDBY: &str = "c1";

pub struct Stage(Arc<Mutex<Props>>);

#[derive(Default)]
struct Props {
    nodes: BTreeMap<String, Child>,
    folder: Option<TempDir>,
}

impl Props {
    fn kill(&mut self, name: &str) {
        if let Some(mut node) = self.nodes.remove(name) {
            // Either fails only if the process has already gone.
            let _ = (node.kill(), node.wait());
        }
    }

    fn clear(&mut self) {
        NODES.iter().for_each(|(name, _)| self.kill(name));
        self.folder = None;
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.as_ref().expect("the stage is set").path().join(name)
    }
}

impl Stage {
    pub fn new() -> io::Result<Self> {
        let props = Arc::new(Mutex::new(Props::default()));
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])?;
        let theirs = Arc::clone(&props);
        thread::Builder::new().spawn(move || {
            if let Some(signal) = signals.forever().next() {
                // The lock is held to the end, so that nothing more is started.
                let mut props = theirs.lock().unwrap_or_else(PoisonError::into_inner);
                props.clear();
                process::exit(128 + signal);
            }
        })?;
        Ok(Self(props))
    }

    /// Writes a new cluster on ports that are free now, starts it, and gives its folder.
    pub fn set(&self) -> anyhow::Result<PathBuf> {
        let mut props = self.props();
        props.clear();
        let folder = TempDir::with_prefix("diarchy-demo-");
        props.folder = Some(folder.context("cannot make a temporary folder; set TMPDIR")?);
        let (mut spec, mut ports) = (Spec::default(), Vec::new());
        for (name, site) in NODES {
            let port = UdpSocket::bind("127.0.0.1:0").context("cannot use the loopback address")?;
            spec.add_node(name, site, &port.local_addr()?.to_string()).standby = name == STANDBY;
            ports.push(port);
        }
        let cluster = config::create(props.path("cluster"), &spec)?;
        drop((ports, props));
        NODES.iter().try_for_each(|(name, _)| self.start(name))?;
        Ok(cluster.dir)
    }

    pub fn start(&self, name: &str) -> anyhow::Result<()> {
        let mut props = self.props();
        let mut node = Command::new(env::current_exe()?);
        node.arg("node").arg(props.path("cluster")).arg(name);
        node.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(props.path(name))?);
        let node = node.spawn().with_context(|| format!("cannot start node {name}"))?;
        props.nodes.insert(name.into(), node);
        Ok(())
    }

    pub fn kill(&self, name: &str) {
        self.props().kill(name);
    }

    /// The log of a node that has ended by itself.
    pub fn casualty(&self) -> Option<String> {
        let mut props = self.props();
        let mut nodes = props.nodes.iter_mut();
        let name = nodes.find_map(|(name, node)| node.try_wait().ok()?.map(|_| name.clone()))?;
        let log = fs::read_to_string(props.path(&name)).unwrap_or_default();
        Some(format!("node {name} stopped:\n{log}"))
    }

    fn props(&self) -> MutexGuard<'_, Props> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.props().clear();
    }
}
