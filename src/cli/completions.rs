//! `diarchy completions`

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;

use super::args::Args;
use super::outcome::Outcome;

/// Print the script that completes diarchy's commands in a shell.
#[derive(clap::Args)]
pub struct Completions {
    /// The shell to write it for.
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<Outcome> {
        // The library panics at a failed write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Args::command(), "diarchy", &mut script);
        io::stdout().write_all(&script)?;
        Ok(Outcome::Yes)
    }
}
