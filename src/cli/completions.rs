//! `diarchy completions`

use std::io::{self, Write};

use clap::builder::Resettable;
use clap::{Command, CommandFactory};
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
        let mut command = visible(Box::leak(Box::new(Args::command())));
        clap_complete::generate(self.shell, &mut command, "diarchy", &mut script);
        io::stdout().write_all(&script)?;
        Ok(Outcome::Yes)
    }
}

/// The library would offer the hidden commands and flags too. A command's name must be static.
fn visible(whole: &'static Command) -> Command {
    let arguments = || whole.get_arguments().filter(|it| !it.is_hide_set());
    let is_kept = |id| arguments().any(|it| it.get_id() == id);
    let groups = whole.get_groups().filter(|group| group.get_args().all(is_kept));
    Command::new(whole.get_name())
        .about(whole.get_about().cloned().unwrap_or_default())
        .version(whole.get_version().map_or(Resettable::Reset, |it| Resettable::Value(it.into())))
        .args(arguments().cloned())
        .groups(groups.cloned())
        .subcommands(whole.get_subcommands().filter(|it| !it.is_hide_set()).map(visible))
}
