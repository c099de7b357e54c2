//! How a command ends.

use std::io;
use std::process::ExitCode;

use diarchy::client::Error;

use super::printing::note;

/// The answer of a command that ran. Bad usage or a bad file is an error instead, and exits 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Yes = 0,
    No = 1,
    CutOff = 3,
}

pub fn exit_code(result: anyhow::Result<Outcome>) -> ExitCode {
    match result {
        Ok(outcome) => ExitCode::from(outcome as u8),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("error: {error:#}"));
            let is_forbidden = matches!(error.downcast_ref(), Some(Error::Forbidden(_)));
            ExitCode::from(if is_forbidden { Outcome::No as u8 } else { 2 })
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
