//! Words on standard error that never hold up `elect`, which shares it with the program.

use std::fmt::Display;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;
use std::{io, thread};

use crate::cli::printing::note;

/// Beyond this many unwritten lines, new ones are dropped.
const BACKLOG: usize = 64;
const LAST_WORDS: Duration = Duration::from_secs(1);

pub struct Notes {
    lines: SyncSender<String>,
    /// Closes when all is written.
    written: Receiver<()>,
}

impl Notes {
    pub fn start(lease: &str) -> io::Result<Self> {
        let ((lines, queue), (done, written)) = (mpsc::sync_channel(BACKLOG), mpsc::channel());
        let label = format!("lease {lease:?}");
        thread::Builder::new().spawn(move || {
            queue.into_iter().for_each(|line| note(format!("{label}: {line}")));
            drop(done);
        })?;
        Ok(Self { lines, written })
    }

    pub fn say(&self, line: impl Display) {
        let _ = self.lines.try_send(line.to_string());
    }

    pub fn finish(self) {
        drop(self.lines);
        let _ = self.written.recv_timeout(LAST_WORDS);
    }
}
