//! Cuts input into messages.

use std::io::{BufRead, Read};

use anyhow::{Context, anyhow, bail};
use diarchy::service::MAX_MESSAGE;

use super::json;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The most that a line holds besides its message.
const FRAMING: usize = BYTE_ORDER_MARK.len() + "\r\n".len();

pub struct Lines<R> {
    input: R,
    line: Vec<u8>,
    number: u64,
    is_json: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R, is_json: bool) -> Self {
        Self { input, line: Vec::new(), number: 0, is_json }
    }

    /// The next message, with the number of its line.
    pub fn next(&mut self) -> anyhow::Result<Option<(u64, &[u8])>> {
        loop {
            self.line.clear();
            self.number += 1;
            let limit = self.longest_line() + FRAMING;
            let mut input = (&mut self.input).take(limit as u64);
            let read = input.read_until(b'\n', &mut self.line);
            if read.with_context(|| format!("cannot read line {}", self.number))? == 0 {
                return Ok(None);
            }
            self.check()?;
            if message(&self.line).trim_ascii().is_empty() {
                continue;
            }
            if !self.is_json {
                return Ok(Some((self.number, message(&self.line))));
            }
            self.line = self.decode()?;
            return Ok(Some((self.number, &self.line)));
        }
    }

    fn longest_line(&self) -> usize {
        if self.is_json { json::LONGEST_LINE } else { MAX_MESSAGE }
    }

    fn decode(&self) -> anyhow::Result<Vec<u8>> {
        match json::decode(message(&self.line)) {
            Ok(bytes) if bytes.len() > MAX_MESSAGE => Err(self.too_long()),
            Ok(bytes) => Ok(bytes),
            Err(cause) => bail!(
                "line {} is not a message, and nothing from it on was sent\n  cause: {cause:#}\n  \
                 remedy: write one object a line, like {{\"message\": \"buy 10\"}} or {{\"hex\": \"00ff\"}}",
                self.number
            ),
        }
    }

    fn too_long(&self) -> anyhow::Error {
        anyhow!(
            "line {} is longer than a message may be (1 MiB), and nothing from it on was sent\n  \
             remedy: split that line, and submit the input from there",
            self.number
        )
    }

    fn check(&self) -> anyhow::Result<()> {
        let (number, is_ended) = (self.number, self.line.ends_with(b"\n"));
        let message = message(&self.line);
        let is_utf16 = matches!(
            self.line[..],
            [0xff, 0xfe, 1..=127, 0, 1..=127, 0, ..] | [0xfe, 0xff, 0, 1..=127, 0, 1..=127, ..]
        );
        if number == 1 && is_utf16 {
            bail!(
                "the input is UTF-16, whose lines cannot be told apart as bytes\n  remedy: save it as UTF-8"
            );
        }
        let longest = self.longest_line();
        if message.len() > longest || (!is_ended && self.line.len() == longest + FRAMING) {
            return Err(self.too_long());
        }
        if number == 1 && !is_ended && message.contains(&b'\r') {
            bail!(
                "the input has carriage returns but no line feed, so it may be one message or many\n  \
                 remedy: end each message with LF or CRLF, as `tr '\\r' '\\n'` does"
            );
        }
        Ok(())
    }
}

/// Files that were joined have a byte-order mark at the start of a later line too.
fn message(line: &[u8]) -> &[u8] {
    let mut message = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    while let [rest @ .., b'\r' | b'\n'] = message {
        message = rest;
    }
    message
}
