//! The objects that `submit --json` reads and prints.

use anyhow::{Context, bail, ensure};
use diarchy::client::Reply;
use diarchy::json::text_or_hex;
use diarchy::protocol::Index;
use diarchy::service::MAX_MESSAGE;
use serde::{Deserialize, Serialize};

/// A message of which every byte is written like `\u0000`, with room for other fields.
pub const LONGEST_LINE: usize = 7 * MAX_MESSAGE;

#[derive(Deserialize)]
struct Input {
    #[serde(alias = "output")]
    message: Option<String>,
    hex: Option<String>,
}

#[derive(Serialize)]
pub struct Committed<'a> {
    number: u64,
    index: Option<Index>,
    reply: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hex: Option<String>,
}

pub fn decode(line: &[u8]) -> anyhow::Result<Vec<u8>> {
    // serde would take an array for the fields in order.
    ensure!(line.trim_ascii_start().starts_with(b"{"), "it is not a JSON object");
    match serde_json::from_slice(line)? {
        Input { message: Some(text), hex: None } => Ok(text.into()),
        Input { message: None, hex: Some(digits) } => hex::decode(digits).context("its hex is bad"),
        Input { message: None, .. } => bail!(r#"it has neither "message" nor "hex""#),
        Input { .. } => bail!(r#"it has both "message" and "hex""#),
    }
}

impl<'a> Committed<'a> {
    /// `reply` is None if the cluster no longer keeps it.
    pub fn new(number: u64, reply: Option<&'a Reply>) -> Self {
        let (text, hex) = reply.map(|reply| text_or_hex(&reply.bytes)).unwrap_or_default();
        Self { number, index: reply.map(|reply| reply.index), reply: text, hex }
    }
}
