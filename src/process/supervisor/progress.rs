//! Follows `--progress-file`, on a thread, so that a file system that hangs holds up nothing else.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::anyhow;

const READ_EVERY: Duration = Duration::from_millis(100);
const LONGEST_FILE: usize = 256;

type Reading = Result<u64, String>;

pub struct Progress(Receiver<Reading>);

impl Progress {
    /// Also gives the present progress.
    pub fn follow(file: Option<PathBuf>) -> anyhow::Result<(u64, Self)> {
        let (changes, news) = mpsc::sync_channel(1);
        let Some(file) = file else { return Ok((0, Self(news))) };
        let first = read(&file).unwrap_or(Ok(0)).map_err(|why| anyhow!(why))?;
        let mut last = Ok(first);
        thread::Builder::new().spawn(move || {
            loop {
                thread::sleep(READ_EVERY);
                if let Some(reading) = read(&file).filter(|reading| *reading != last) {
                    last = reading.clone();
                    let Ok(()) = changes.send(reading) else { return };
                }
            }
        })?;
        Ok((first, Self(news)))
    }

    pub fn news(&self) -> Option<Reading> {
        self.0.try_recv().ok()
    }
}

/// A missing file reads 0. An empty one is being rewritten, and says nothing.
fn read(file: &Path) -> Option<Reading> {
    let text = File::open(file).and_then(|it| io::read_to_string(it.take(LONGEST_FILE as u64)));
    let text = match text {
        Ok(text) => text,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Some(Ok(0)),
        Err(error) => return Some(Err(format!("cannot read {}: {error}", file.display()))),
    };
    let word = Some(text.trim_start_matches('\u{feff}').trim()).filter(|it| !it.is_empty())?;
    let number = word.parse().ok().filter(|_| text.len() < LONGEST_FILE);
    Some(number.ok_or_else(|| format!("{} must hold one whole number, 0 or more", file.display())))
}
