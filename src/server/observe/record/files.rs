//! The record's files, kept within their limit.

use std::collections::VecDeque;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

use super::format::file_name;
use super::{Head, Turn, record_files};

/// Old records go in about this many parts.
const PARTS: u64 = 8;

pub(super) struct Files {
    folder: PathBuf,
    limit: u64,
    /// The number and size of each, oldest first.
    kept: VecDeque<(u64, u64)>,
    /// The last of `kept`, with the size of its head. None after a step has gone unrecorded.
    open: Option<(BufWriter<File>, u64)>,
}

impl Files {
    /// Earlier runs' files count against the limit. Only the owner may read them: they hold messages.
    pub(super) fn open(folder: PathBuf, limit: u64) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let sized = |(number, path): (u64, PathBuf)| Ok((number, path.metadata()?.len()));
        let kept = record_files(&folder)?.into_iter().map(sized).collect::<io::Result<_>>()?;
        Ok(Self { folder, limit, kept, open: None })
    }

    /// A large state is written less often, so that the cost for each step stays the same.
    pub(super) fn wants_head(&self) -> bool {
        let size = self.kept.back().map_or(0, |&(_, size)| size);
        self.open.as_ref().is_none_or(|&(_, head)| size - head >= head.max(self.limit / PARTS))
    }

    pub(super) fn begin(&mut self, mut head: Head) -> io::Result<()> {
        let closed = self.open.take().map(|(mut file, _)| file.flush());
        head.follows_on &= matches!(closed, Some(Ok(())));
        let number = self.kept.back().map_or(0, |&(number, _)| number.saturating_add(1));
        let path = self.folder.join(file_name(number));
        let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        let bytes = head.encode();
        self.kept.push_back((number, 0));
        self.open = Some((BufWriter::with_capacity(64 << 10, file), bytes.len() as u64));
        self.write(&bytes)
    }

    pub(super) fn append(&mut self, turn: &Turn) -> io::Result<()> {
        self.write(&turn.encode())
    }

    /// As far as the kernel, which a killed process does not lose.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        let flushed = self.open.as_mut().map_or(Ok(()), |(file, _)| file.flush());
        flushed.inspect_err(|_| self.open = None)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some((mut file, head)) = self.open.take() else { return Ok(()) };
        while self.kept.iter().map(|&(_, size)| size).sum::<u64>() + bytes.len() as u64 > self.limit
        {
            let (oldest, _) = self.kept[0];
            if self.kept.len() == 1 {
                return Err(io::Error::other("the limit is too small for this load"));
            }
            match fs::remove_file(self.folder.join(file_name(oldest))) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => self.kept.pop_front(),
            };
        }
        self.kept.back_mut().expect("the open file is kept").1 += bytes.len() as u64;
        file.write_all(bytes)?;
        self.open = Some((file, head));
        Ok(())
    }
}
