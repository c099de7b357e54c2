//! The command line: one file for each command.

mod args;
mod cluster;
mod completions;
mod data;
mod demo;
mod duration;
mod logging;
mod man;
mod outcome;
mod printing;
mod verify;

use std::process::ExitCode;

use clap::Parser;
use diarchy::process::{signals, stderr};

pub fn main() -> ExitCode {
    let code = outcome::exit_code(run(args::Args::parse().command));
    stderr::finish();
    code
}

fn run(command: args::Command) -> anyhow::Result<outcome::Outcome> {
    use args::Command::{Elect, Helper, Node};

    signals::reset_inherited();
    if matches!(command, Node(_) | Elect(_) | Helper(_)) {
        signals::disregard(signal_hook::consts::SIGHUP)?;
        stderr::never_block()?;
    }
    let format = match &command {
        Node(node) => node.log_format(),
        Elect(elect) => elect.log_format(),
        _ => logging::Format::Text,
    };
    logging::start(matches!(command, Node(_)), format);
    command.run()
}
