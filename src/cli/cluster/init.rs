//! `diarchy init`: writes a cluster folder.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use diarchy::apps::BUILT_IN;
use diarchy::config::{self, Cluster, Spec, Survival};
use diarchy::service::Position;
use itertools::Itertools;

use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::verify::check::describe_survival;

/// Write a new cluster folder: its file, its keys and a data folder for each node.
#[derive(clap::Args)]
pub struct Init {
    /// The folder to write; nothing in it is ever overwritten
    dir: PathBuf,
    /// A node, such as a1=east@10.0.0.1:7000; give one for each
    #[arg(long = "node", value_name = "NAME=SITE@HOST:PORT", required = true, value_parser = placement)]
    nodes: Vec<Placement>,
    /// A node that votes, but that commits wait for only when they must
    #[arg(long, value_name = "NAME")]
    standby: Vec<String>,
    /// Where the sequencer should be [default: the first node's site, or that of the upstream's processor]
    #[arg(long, value_name = "SITE")]
    prefer_site: Option<String>,
    /// How many sites must hold a message before it commits [default: 1 of one site, 2 of three or more]
    #[arg(long, value_name = "N")]
    min_sites: Option<u8>,
    /// T: silence for this long is taken for a failure [default: 500ms]
    #[arg(long, value_name = "D", value_parser = duration::parse)]
    timeout: Option<Duration>,
    /// t0: how long a failed node usually takes to return [default: 1m]
    #[arg(long, value_name = "D", value_parser = duration::parse)]
    recovery_time: Option<Duration>,
    /// Make the sequencer the processor too
    #[arg(long)]
    classic_layout: bool,
    /// What the nodes do with each message: log, risk, matching, or the name of your own
    #[arg(long, value_name = "NAME", default_value = "log")]
    app: String,
    /// Make it a stage that consumes the outputs of the cluster in this folder, and nothing else
    #[arg(long, value_name = "DIR")]
    upstream: Option<PathBuf>,
    /// Leave out the upstream's outputs up to this position [default: consume all]
    #[arg(long, value_name = "POSITION", requires = "upstream")]
    after: Option<Position>,
    /// Where a node serves health, metrics and clients over HTTP [default: nowhere]
    #[arg(long, value_name = "NAME=HOST:PORT", value_parser = http_address)]
    http: Vec<(String, String)>,
    /// Register the nodes with this ensemble, and publish who holds each role there
    #[arg(long, value_name = "HOST:PORT[,...][/PATH]")]
    zookeeper: Option<String>,
}

#[derive(Clone)]
pub struct Placement {
    pub name: String,
    pub site: String,
    pub address: String,
}

pub fn placement(text: &str) -> Result<Placement, &'static str> {
    let form = "write NAME=SITE@HOST:PORT, as in a1=east@10.0.0.1:7000";
    let (name, rest) = text.split_once('=').ok_or(form)?;
    let (site, address) = rest.split_once('@').ok_or(form)?;
    let [name, site, address] = [name, site, address].map(|part| part.trim().to_owned());
    Ok(Placement { name, site, address })
}

fn http_address(text: &str) -> Result<(String, String), &'static str> {
    let (name, address) =
        text.split_once('=').ok_or("write NAME=HOST:PORT, as in a1=10.0.0.1:8000")?;
    Ok((name.trim().into(), address.trim().into()))
}

impl Init {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let cluster = config::create(&self.dir, &spec(&self)?)?;
        next_steps(&cluster, &mut io::stdout().lock())?;
        Ok(Outcome::Yes)
    }
}

fn spec(args: &Init) -> anyhow::Result<Spec> {
    let names = || args.nodes.iter().map(|node| &node.name);
    if let Some(unknown) = args.standby.iter().find(|name| !names().contains(name)) {
        let names = names().join(", ");
        return Err(anyhow!(
            "--standby names {unknown:?}, which is not a node\n  remedy: choose one of {names}"
        ));
    }
    let default = Spec::default();
    let mut spec = Spec {
        min_sites: args.min_sites,
        prefer_site: args.prefer_site.clone(),
        timeout: args.timeout.unwrap_or(default.timeout),
        recovery_time: args.recovery_time.unwrap_or(default.recovery_time),
        classic_layout: args.classic_layout,
        app: args.app.clone(),
        zookeeper: args.zookeeper.clone(),
        ..default
    };
    for Placement { name, site, address } in &args.nodes {
        spec.add_node(name, site, address).standby = args.standby.contains(name);
    }
    for (name, address) in &args.http {
        let node = spec.nodes.iter_mut().find(|node| node.name == *name).ok_or_else(|| {
            let names = names().join(", ");
            anyhow!("--http names {name:?}, which is not a node\n  remedy: choose one of {names}")
        })?;
        if node.http.replace(address.clone()).is_some() {
            return Err(anyhow!("--http names {name} twice\n  remedy: give each node one address"));
        }
    }
    if let Some(upstream) = &args.upstream {
        spec.consume(&Cluster::load(upstream)?, args.after.unwrap_or(Position::START))?;
    }
    Ok(spec)
}

fn next_steps(cluster: &Cluster, out: &mut impl Write) -> io::Result<()> {
    let dir = shell_word(&cluster.dir.to_string_lossy());
    writeln!(out, "Wrote the cluster folder {dir}.\n")?;
    describe_survival(&Survival::of(cluster), out)?;
    writeln!(out, "For more, run `diarchy check --cluster {dir}`.\n")?;
    let keys = if cluster.upstream.is_some() { "client.key, upstream.key" } else { "client.key" };
    writeln!(
        out,
        "Give each node's host cluster.toml, node.key, {keys} and its own folder in data/."
    )?;
    if cluster.contacts().any(|node| node.http.is_some()) {
        writeln!(out, "To submit, tail or lease over HTTP, both host and caller need http.token.")?;
        writeln!(
            out,
            "Except on loopback it is HTTPS: the host needs ca.key, and the caller ca.crt."
        )?;
    }
    let command = if BUILT_IN.contains(&&*cluster.app) { "" } else { " -- PROGRAM" };
    writeln!(out, "Give clients only cluster.toml and client.key. Then start every node:")?;
    for node in cluster.contacts() {
        writeln!(out, "  diarchy node {dir} {}{command}", node.name)?;
    }
    if cluster.upstream.is_some() {
        writeln!(out, "\nSee that it is up, submit to the first stage, and read what comes out:")?;
        return writeln!(out, "  diarchy status {dir}\n  diarchy tail {dir} --follow");
    }
    writeln!(out, "\nSee that it is up, send a message, and read it back:")?;
    writeln!(
        out,
        "  diarchy status {dir}\n  echo hello | diarchy submit {dir}\n  diarchy tail {dir}"
    )
}

/// Quotes a path if need be, so that the commands can be pasted.
pub fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
