//! The command line: one file for each command.

mod args;
mod check;
mod demo;
mod duration;
mod explore;
mod init;
mod key;
mod load;
mod node;
mod outcome;
mod printing;
mod status;
mod submit;
mod tail;

use std::process::ExitCode;

use clap::Parser;

pub fn main() -> ExitCode {
    outcome::exit_code(args::Args::parse().command.run())
}
