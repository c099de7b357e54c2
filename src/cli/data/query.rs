//! `diarchy query`: asks the application, and changes nothing.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use diarchy::client::{Client, Error, Reply};
use diarchy::json::text_or_hex;
use diarchy::protocol::Index;
use serde::Serialize;

use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::printing::{Records, answer_no, printable};

/// Print the application's answer, which sees every message that was answered before it began.
#[derive(clap::Args)]
pub struct Query {
    /// The cluster folder; only cluster.toml and client.key are read
    dir: PathBuf,
    /// What to ask. The application `matching` answers `best`
    #[arg(allow_negative_numbers = true)]
    text: OsString,
    /// Print an object, which carries any bytes
    #[arg(long)]
    json: bool,
    /// Give up after this long with no answer
    #[arg(long, value_name = "D", default_value = "15s", value_parser = duration::parse)]
    timeout: Duration,
}

#[derive(Serialize)]
struct Record<'a> {
    index: Index,
    reply: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hex: Option<String>,
}

impl Query {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let client = Client::connect(&self.dir)?.with_timeout(self.timeout);
        let Reply { index, bytes } = match client.query(self.text.as_encoded_bytes()) {
            Ok(reply) => reply,
            Err(error @ Error::QueryFailed(_)) => {
                return answer_no(printable(error.to_string().as_bytes()));
            }
            Err(error @ (Error::TimedOut(_) | Error::ApplicationDown(_))) => {
                let why = printable(error.to_string().as_bytes());
                return answer_no(format!("no answer: {why}\n  remedy: see `diarchy status`"));
            }
            Err(error) => return Err(error.into()),
        };
        let mut out = Records::new();
        if self.json {
            let (reply, hex) = text_or_hex(&bytes);
            out.json(&Record { index, reply, hex })?;
        } else {
            out.whole(&bytes)?;
        }
        out.flush()?;
        Ok(Outcome::Yes)
    }
}
