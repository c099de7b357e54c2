//! Which `tracing` events reach standard error.

use std::io::{self, IsTerminal};

use diarchy::client::NETWORK_LOG;
use diarchy::process::stderr::Stderr;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Other commands tell only of their network: `simulate` runs whole nodes, whose logs are noise.
pub fn start(is_node: bool) {
    let targets = if is_node {
        // The library reports each attempt to connect; the node reports each outage once.
        Targets::new()
            .with_default(LevelFilter::INFO)
            .with_target("zookeeper_client", LevelFilter::OFF)
    } else {
        Targets::new().with_target(NETWORK_LOG, LevelFilter::WARN)
    };
    tracing_subscriber::fmt()
        .with_writer(|| Stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false)
        .finish()
        .with(targets)
        .init();
}
