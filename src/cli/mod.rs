//! The command line: one file for each command.

mod application;
mod args;
mod backup;
mod check;
mod completions;
mod demo;
mod detach;
mod duration;
mod elect;
mod explore;
mod history;
mod init;
mod key;
mod leases;
mod load;
mod logging;
mod man;
mod member;
mod node;
mod operating;
mod outcome;
mod printing;
mod private;
mod replay;
mod restore;
mod simulate;
mod status;
mod submit;
mod switchover;
mod tail;
mod takeover;

use std::process::ExitCode;

use clap::Parser;

pub fn main() -> ExitCode {
    let command = args::Args::parse().command;
    logging::start(matches!(command, args::Command::Node(_)));
    outcome::exit_code(command.run())
}
