//! Which application a node runs: one that ships, or a child process.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use anyhow::bail;
use diarchy::apps::{self, BUILT_IN, Child};
use diarchy::config::Cluster;
use diarchy::process::stderr;
use diarchy::server::{Error, Server};

use crate::cli::duration;

#[derive(clap::Args)]
pub struct Choice {
    /// How long COMMAND may be silent on a message before it is killed and started again
    #[arg(long, value_name = "D", default_value = "10s", value_parser = duration::parse)]
    app_timeout: Duration,
    /// The program of an application that is not built in; see docs/applications.md
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Choice {
    /// A node that ran another application than the rest would give other outputs.
    pub fn check(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let (app, built_in) = (&cluster.app, BUILT_IN.join(", "));
        match (BUILT_IN.contains(&&**app), self.is_child()) {
            (true, true) => bail!(
                "cluster.toml names the built-in application {app:?}, which takes no command\n  \
                 remedy: leave the command out, or make the cluster with `init --app NAME`, under \
                 a name of your own"
            ),
            (false, false) => bail!(
                "cluster.toml names the application {app:?}, which is not built in\n  remedy: give \
                 its program after `--`, or set `app` to one of {built_in}"
            ),
            _ if self.app_timeout.is_zero() => bail!("--app-timeout must be above 0"),
            _ => Ok(()),
        }
    }

    fn is_child(&self) -> bool {
        !self.command.is_empty()
    }

    /// Opens the node with its application, once [`Self::check`] has passed.
    pub fn open(&self, cluster: &Cluster, name: &str) -> Result<Server, Error> {
        let application = match self.command.split_first() {
            None => apps::built_in(&cluster.app).expect("the name was checked"),
            Some((program, arguments)) => {
                let mut command = Command::new(program);
                command.args(arguments).stderr(stderr::for_child()?);
                Box::new(Child::spawn(command, self.app_timeout).map_err(|error| {
                    Error::Application(format!("cannot run {}: {error}", program.display()).into())
                })?)
            }
        };
        Server::open_in(cluster, name, application)
    }
}
