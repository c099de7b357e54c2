//! A value that is stored whole: magic, version, value, attachment, checksum.

use std::path::Path;

use serde::{Serialize, de::DeserializeOwned};

use super::{Disk, Draft, Error, checksum, named::NamedFile};

const FORMAT_VERSION: u8 = 1;

pub type Magic = [u8; 8];

/// The bytes that go before and after `attachment`.
pub fn wrap(magic: &Magic, value: &impl Serialize, attachment: &[u8]) -> (Vec<u8>, [u8; 4]) {
    let head = [magic.as_slice(), &[FORMAT_VERSION]].concat();
    let head = postcard::to_extend(value, head).expect("our own types serialise");
    let checksum = checksum::of(&[&head, attachment]);
    (head, checksum.to_le_bytes())
}

/// The value and its attachment.
pub fn unwrap<'a, T: DeserializeOwned>(
    magic: &Magic,
    bytes: &'a [u8],
    path: &Path,
) -> Result<(T, &'a [u8]), Error> {
    let (summed, _) = bytes
        .split_last_chunk()
        .filter(|(summed, checksum)| crc32c::crc32c(summed) == u32::from_le_bytes(**checksum))
        .ok_or_else(|| Error::FileDamaged(path.into()))?;
    unwrap_verified(magic, summed, path)
}

/// The value at the start of bytes whose checksum is right, and those that follow it.
pub fn unwrap_verified<'a, T: DeserializeOwned>(
    magic: &Magic,
    bytes: &'a [u8],
    path: &Path,
) -> Result<(T, &'a [u8]), Error> {
    let damaged = || Error::FileDamaged(path.into());
    let (&version, rest) =
        bytes.strip_prefix(magic).and_then(<[u8]>::split_first).ok_or_else(damaged)?;
    if version > FORMAT_VERSION {
        let path = path.into();
        return Err(Error::NewerFormat { path, version });
    }
    postcard::take_from_bytes(rest).map_err(|_| damaged())
}

/// Append any attachment to it, and give it to [`finish`].
pub fn begin<D: Disk>(disk: &D, magic: &Magic, value: &impl Serialize) -> Draft<D> {
    let mut draft = Draft::new(disk.clone());
    draft.append(&wrap(magic, value, &[]).0);
    draft
}

/// Replaces the file atomically and durably.
pub fn finish(mut draft: Draft<impl Disk>, name: &str) -> Result<(), Error> {
    draft.append(&draft.checksum().to_le_bytes());
    draft.publish(name)
}

pub fn store(
    disk: &impl Disk,
    name: &str,
    magic: &Magic,
    value: &impl Serialize,
) -> Result<(), Error> {
    finish(begin(disk, magic, value), name)
}

/// The value in a file, if there is such a file.
pub fn load<T: DeserializeOwned>(
    disk: &impl Disk,
    name: &str,
    magic: &Magic,
) -> Result<Option<T>, Error> {
    NamedFile::open_if_present(disk, name)?
        .map(|file| Ok(unwrap(magic, &file.read_all()?, file.path())?.0))
        .transpose()
}
