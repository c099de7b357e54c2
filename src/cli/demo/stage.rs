//! The demo's folder and processes, which go when it does. SIGKILL leaves the folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::UdpSocket;
use std::path::PathBuf;
use std::process::{self, Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, io, thread};

use anyhow::Context;
use diarchy::config::{self, Spec};
use diarchy::service::Position;
use itertools::iproduct;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

const NODES: [(&str, &str); 5] =
    [("a1", "east"), ("a2", "east"), ("b1", "west"), ("b2", "west"), ("c1", "north")];
const STANDBY: &str = "c1";

pub struct Stage(Arc<Mutex<Props>>);

#[derive(Default)]
struct Props {
    /// By application and name.
    nodes: BTreeMap<(&'static str, String), Child>,
    folder: Option<TempDir>,
}

impl Props {
    fn kill(&mut self, is_chosen: impl Fn((&str, &str)) -> bool) {
        for (_, mut node) in self.nodes.extract_if(.., |(app, name), _| is_chosen((app, name))) {
            // Either fails only if the process has already gone.
            let _ = (node.kill(), node.wait());
        }
    }

    fn clear(&mut self) {
        self.kill(|_| true);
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

    /// Writes a cluster for each application, fed by the one before, on ports that are free now.
    /// Starts them, and gives their folders.
    pub fn set(&self, apps: &[&'static str]) -> anyhow::Result<Vec<PathBuf>> {
        let mut props = self.props();
        props.clear();
        let folder = TempDir::with_prefix("diarchy-demo-");
        props.folder = Some(folder.context("cannot make a temporary folder; set TMPDIR")?);
        let (mut clusters, mut ports) = (Vec::new(), Vec::new());
        for &app in apps {
            let mut spec = Spec { app: app.into(), ..Spec::default() };
            for (name, site) in NODES {
                let port =
                    UdpSocket::bind("127.0.0.1:0").context("cannot use the loopback address")?;
                spec.add_node(name, site, &port.local_addr()?.to_string()).standby =
                    name == STANDBY;
                ports.push(port);
            }
            if let Some(upstream) = clusters.last() {
                spec.consume(upstream, Position::START)?;
            }
            clusters.push(config::create(props.path(app), &spec)?);
        }
        drop((ports, props));
        iproduct!(apps, NODES).try_for_each(|(app, (name, _))| self.start(app, name))?;
        Ok(clusters.into_iter().map(|cluster| cluster.dir).collect())
    }

    pub fn start(&self, app: &'static str, name: &str) -> anyhow::Result<()> {
        let mut props = self.props();
        let mut node = Command::new(env::current_exe()?);
        node.arg("node").arg(props.path(app)).args([name, "--end-with-input"]);
        node.stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::create(props.path(app).join(name))?);
        let node = node.spawn().with_context(|| format!("cannot start node {name}"))?;
        props.nodes.insert((app, name.into()), node);
        Ok(())
    }

    pub fn kill(&self, app: &str, name: &str) {
        self.props().kill(|node| node == (app, name));
    }

    pub fn kill_site(&self, site: &str) {
        self.props().kill(|(_, name)| NODES.contains(&(name, site)));
    }

    /// The log of a node that has ended by itself.
    pub fn casualty(&self) -> Option<String> {
        let mut props = self.props();
        let mut nodes = props.nodes.iter_mut();
        let (app, name) =
            nodes.find_map(|(name, node)| node.try_wait().ok()?.map(|_| name.clone()))?;
        let log = fs::read_to_string(props.path(app).join(&name)).unwrap_or_default();
        Some(format!("node {name} of {app} stopped:\n{log}"))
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
