//! The command line: one file for each command.

mod args;
mod check;
mod duration;
mod init;
mod key;
mod outcome;

use std::process::ExitCode;

use clap::Parser;

pub fn main() -> ExitCode {
    outcome::exit_code(args::Args::parse().command.run())
}
