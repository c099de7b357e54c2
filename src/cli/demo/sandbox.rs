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

pub struct Sandbox(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    /// By application and name.
    nodes: BTreeMap<(&'static str, String), Child>,
    folder: Option<TempDir>,
}

impl Contents {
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
        self.folder.as_ref().expect("the folder is made").path().join(name)
    }
}

impl Sandbox {
    pub fn new() -> io::Result<Self> {
        let contents = Arc::new(Mutex::new(Contents::default()));
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])?;
        let theirs = Arc::clone(&contents);
        thread::Builder::new().spawn(move || {
            if let Some(signal) = signals.forever().next() {
                // The lock is held to the end, so that nothing more is started.
                let mut contents = theirs.lock().unwrap_or_else(PoisonError::into_inner);
                contents.clear();
                process::exit(128 + signal);
            }
        })?;
        Ok(Self(contents))
    }

    /// Writes a cluster for each application, fed by the one before, on ports that are free now.
    /// Starts them, and gives their folders.
    pub fn deploy(&self, apps: &[&'static str]) -> anyhow::Result<Vec<PathBuf>> {
        let mut contents = self.contents();
        contents.clear();
        let folder = TempDir::with_prefix("diarchy-demo-");
        contents.folder = Some(folder.context("cannot make a temporary folder; set TMPDIR")?);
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
            clusters.push(config::create(contents.path(app), &spec)?);
        }
        drop((ports, contents));
        iproduct!(apps, NODES).try_for_each(|(app, (name, _))| self.start(app, name))?;
        Ok(clusters.into_iter().map(|cluster| cluster.dir).collect())
    }

    pub fn start(&self, app: &'static str, name: &str) -> anyhow::Result<()> {
        let mut contents = self.contents();
        let mut node = Command::new(env::current_exe()?);
        node.arg("node").arg(contents.path(app)).args([name, "--end-with-input"]);
        node.stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::create(contents.path(app).join(name))?);
        let node = node.spawn().with_context(|| format!("cannot start node {name}"))?;
        contents.nodes.insert((app, name.into()), node);
        Ok(())
    }

    pub fn kill(&self, app: &str, name: &str) {
        self.contents().kill(|node| node == (app, name));
    }

    pub fn kill_site(&self, site: &str) {
        self.contents().kill(|(_, name)| NODES.contains(&(name, site)));
    }

    /// The log of a node that has ended by itself.
    pub fn crash_log(&self) -> Option<String> {
        let mut contents = self.contents();
        let mut nodes = contents.nodes.iter_mut();
        let (app, name) =
            nodes.find_map(|(name, node)| node.try_wait().ok()?.map(|_| name.clone()))?;
        let log = fs::read_to_string(contents.path(app).join(&name)).unwrap_or_default();
        Some(format!("node {name} of {app} stopped:\n{log}"))
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.contents().clear();
    }
}
