//! The bytes of a backup. `docs/formats.md` describes them.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Error;
use crate::protocol::{Index, Time, Txid};
use crate::wire::{MAX_MESSAGE, codec};

const MAGIC: &[u8; 8] = b"diarchyB";
const VERSION: u8 = 1;

/// The longest part. What each holds came in one message.
const LONGEST: usize = 2 * MAX_MESSAGE;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Head {
    pub(super) app: String,
    pub(super) taken: Time,
    /// The entries after this one, up to `last`, were not known to be committed.
    pub(super) committed: Index,
    pub(super) last: Txid,
}

/// In the order in which they come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Part {
    Head(Head),
    Image(Bytes),
    /// The outputs up to this index were no longer kept.
    Dropped(Index),
    /// Whole records, as in a [`crate::service::Page`].
    Outputs(Bytes),
    End,
}

pub(super) struct Writer {
    file: BufWriter<File>,
    path: PathBuf,
    checksum: u32,
}

impl Writer {
    pub(super) fn create(path: &Path) -> Result<Self, Error> {
        let file = File::options().write(true).create_new(true).mode(0o600).open(path);
        let file = BufWriter::new(file.map_err(|error| Error::unwritable(path, &error))?);
        let mut writer = Self { file, path: path.into(), checksum: 0 };
        writer.put(MAGIC)?;
        writer.put(&[VERSION])?;
        Ok(writer)
    }

    /// Each checksum goes on from the one before, so no part can be lost, repeated or moved.
    pub(super) fn write(&mut self, part: &Part) -> Result<(), Error> {
        let bytes = codec::encode(part);
        self.put(&(bytes.len() as u32).to_le_bytes())?;
        self.put(&bytes)?;
        let written = self.file.write_all(&self.checksum.to_le_bytes());
        written.map_err(|error| Error::unwritable(&self.path, &error))
    }

    pub(super) fn finish(mut self) -> Result<(), Error> {
        self.write(&Part::End)?;
        let flushed = self.file.flush().and_then(|()| self.file.get_ref().sync_all());
        flushed.map_err(|error| Error::unwritable(&self.path, &error))
    }

    fn put(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.checksum = crc32c::crc32c_append(self.checksum, bytes);
        self.file.write_all(bytes).map_err(|error| Error::unwritable(&self.path, &error))
    }
}

pub(super) struct Reader {
    file: BufReader<File>,
    path: PathBuf,
    checksum: u32,
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<(Self, Head), Error> {
        let file = BufReader::new(File::open(path).map_err(|error| unreadable(path, &error))?);
        let mut reader = Self { file, path: path.into(), checksum: 0 };
        let mut start = [0; MAGIC.len() + 1];
        reader.take(&mut start)?;
        let Some(&[version]) = start.strip_prefix(MAGIC) else {
            let remedy = "name a file that `diarchy backup` wrote, and decompress it if need be";
            return Err(Error::file(path, "it is not a backup", remedy));
        };
        if version != VERSION {
            let cause = format_args!("it has format {version}, and this release reads {VERSION}");
            return Err(Error::file(path, cause, "run the release that wrote it, or a later one"));
        }
        match reader.read()? {
            Part::Head(head) if head.committed <= head.last.index => Ok((reader, head)),
            _ => Err(reader.damaged()),
        }
    }

    pub(super) fn read(&mut self) -> Result<Part, Error> {
        let (mut length, mut stored) = ([0; 4], [0; 4]);
        self.take(&mut length)?;
        let mut bytes = vec![0; LONGEST.min(u32::from_le_bytes(length) as usize)];
        self.take(&mut bytes)?;
        let checksum = self.checksum;
        self.take(&mut stored)?;
        self.checksum = checksum;
        let part = codec::decode(&bytes).ok().filter(|_| stored == checksum.to_le_bytes());
        part.ok_or_else(|| self.damaged())
    }

    pub(super) fn damaged(&self) -> Error {
        Error::file(&self.path, "it is damaged or incomplete", "copy it again, or use another")
    }

    fn take(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        self.file.read_exact(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => self.damaged(),
            _ => unreadable(&self.path, &error),
        })?;
        self.checksum = crc32c::crc32c_append(self.checksum, bytes);
        Ok(())
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    let remedy = "check that it is a file, and that this user may read it";
    Error::file(path, format_args!("cannot read it: {error}"), remedy)
}
