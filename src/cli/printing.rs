//! Users' bytes on standard output, and words on standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

pub use diarchy::process::stderr::note;

use super::outcome::Outcome;

/// Writes one record a line, whatever bytes it holds.
pub struct Records {
    out: BufWriter<StdoutLock<'static>>,
    is_terminal: bool,
}

impl Records {
    pub fn new() -> Self {
        let out = io::stdout().lock();
        Self { is_terminal: out.is_terminal(), out: BufWriter::with_capacity(64 << 10, out) }
    }

    /// A pipe gets the bytes as they are, but for a line feed, which could forge a record.
    pub fn text(&mut self, label: impl Display, bytes: &[u8]) -> io::Result<()> {
        write!(self.out, "{label}\t")?;
        if self.is_terminal {
            self.out.write_all(printable(bytes).as_bytes())?;
        } else if bytes.contains(&b'\n') {
            let lines: Vec<_> = bytes.split(|&byte| byte == b'\n').collect();
            self.out.write_all(&lines.join(&b"\\n"[..]))?;
        } else {
            self.out.write_all(bytes)?;
        }
        self.out.write_all(b"\n")
    }

    /// For the only record, which may have lines of its own. A pipe gets the bytes as they are.
    pub fn whole(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !self.is_terminal {
            return self.out.write_all(bytes).and_then(|()| self.out.write_all(b"\n"));
        }
        bytes
            .split(|&byte| byte == b'\n')
            .try_for_each(|it| writeln!(self.out, "{}", printable(it)))
    }

    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    pub fn json(&mut self, value: &impl serde::Serialize) -> io::Result<()> {
        let mut line = serde_json::to_string(value)?;
        if line.contains(is_command) {
            let escape =
                |c| if is_command(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() };
            line = line.chars().map(escape).collect();
        }
        writeln!(self.out, "{line}")
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Whether a terminal would obey it, or reorder the text around it.
fn is_command(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The bytes as text that a terminal only shows.
pub fn printable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            if is_command(c) { text.extend(c.escape_default()) } else { text.push(c) }
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// Says why a command that ran has failed.
pub fn answer_no(why: impl Display) -> anyhow::Result<Outcome> {
    note(format_args!("error: {why}"));
    Ok(Outcome::No)
}
