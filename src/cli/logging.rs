//! Which `tracing` events reach standard error, and in what form.

use std::env;
use std::io::{self, IsTerminal};

use diarchy::client::NETWORK_LOG;
use diarchy::process::stderr::{self, Stderr};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{fmt, registry};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(is_node: bool, format: Format) {
    let layer = fmt::layer().with_writer(|| Stderr).log_internal_errors(false);
    let layer = match format {
        Format::Text => layer.with_ansi(io::stderr().is_terminal()).with_target(false).boxed(),
        Format::Json => {
            stderr::write_json();
            layer.json().flatten_event(true).boxed()
        }
    };
    let asked = env::var("RUST_LOG").unwrap_or_default();
    let directives = asked.split(',').map(str::trim).filter(|it| !it.is_empty());
    let mut targets = usual_targets(is_node);
    for directive in directives {
        match directive.parse::<Targets>() {
            Ok(parsed) => {
                if let Some(level) = parsed.default_level() {
                    targets = targets.with_default(level);
                }
                targets = targets.with_targets(parsed);
            }
            // The variable may be meant for a child program as well.
            Err(_) => stderr::note(format_args!(
                "warning: leaving out {directive:?} of RUST_LOG; write a level such as warn, or TARGET=LEVEL"
            )),
        }
    }
    // Other commands tell only of their network: `simulate` runs whole nodes, whose logs are noise.
    if targets.default_level().is_none()
        && targets.iter().all(|(name, _)| !NETWORK_LOG.starts_with(name))
    {
        targets = targets.with_target(NETWORK_LOG, LevelFilter::WARN);
    }
    registry().with(layer).with(targets).init();
}

fn usual_targets(is_node: bool) -> Targets {
    // That library reports each attempt to connect; the node reports each outage once.
    let targets = Targets::new().with_target("zookeeper_client", LevelFilter::OFF);
    if is_node { targets.with_default(LevelFilter::INFO) } else { targets }
}
