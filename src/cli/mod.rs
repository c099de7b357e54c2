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
mod signals;
mod simulate;
mod snapshot;
mod status;
mod stderr;
mod submit;
mod switchover;
mod systemd;
mod tail;
mod takeover;

use std::process::ExitCode;

use clap::Parser;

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
    logging::start(matches!(command, Node(_)));
    command.run()
}
