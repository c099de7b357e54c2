//! Faults of the network, the disk, the clock and the name service. `checks/failures.md` lists them.

mod clocks;
mod disks;
mod firewall;
mod flushes;
mod history;
mod log_ends;
mod logs;
mod memory;
#[path = "../../../benches/support/network/mod.rs"]
mod network;
mod packets;
mod partitions;
mod random;
mod resolving;
mod rollbacks;
mod signals;
mod sites;
mod snapshots;
mod space;
mod stranded;
mod tampering;
mod thin_links;
mod vanishing;
mod watchdog;

use std::io;
use std::process::Command;

use crate::harness::{Cluster, ONE, names};

/// A node in sync that has no role.
#[track_caller]
fn follower(cluster: &Cluster) -> String {
    let status = cluster.await_status("a follower is in sync", |status| {
        status["can_commit"] == true && names(&status["in_sync"]).len() > 2
    });
    let has_no_role = |name: &&str| status["sequencer"] != *name && status["processor"] != *name;
    names(&status["in_sync"]).into_iter().rfind(has_no_role).unwrap().into()
}

/// Runs `command` by way of a program that ends with `exec`, such as `env`.
fn under(words: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(words[0]);
    outer.args(&words[1..]).arg(command.get_program()).args(command.get_args());
    outer
}

/// One node, whose application runs this shell command and then becomes the example.
fn with_child_that_first_runs(script: &str) -> Cluster {
    let mut cluster = ONE.create_with(&["--app", "accounts"]);
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/checks/examples/accounts.py");
    let script = format!(r#"{script}; exec python3 "$0""#);
    let words = ["--app-timeout", "10m", "--", "bash", "-c", &script, example];
    cluster.node_arguments.insert("a1", words.map(String::from).into());
    cluster
}

/// What the command prints, if it works.
fn output_of(words: &str) -> io::Result<String> {
    let mut parts = words.split(' ');
    let output = Command::new(parts.next().unwrap_or_default()).args(parts).output();
    match output.ok().filter(|output| output.status.success()) {
        Some(output) => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        None => Err(io::Error::other(format!("`{words}` fails"))),
    }
}
