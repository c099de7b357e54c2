//! The bytes of a record file: a magic word, a version, and checksummed frames.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::protocol::{Effect, Input, Node, Roster, Settings, Time};
use crate::wire::codec;

const MAGIC: &[u8] = b"diarchyC";
const VERSION: u8 = 1;
const EXTENSION: &str = "record";

/// A file's first frame.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub cluster: [u8; 16],
    pub name: String,
    pub founding: Roster,
    pub settings: Settings,
    pub time: Time,
    /// The file goes on from the very step at which the one before it ends.
    pub follows_on: bool,
    pub node: Node,
}

/// Each later frame: one turn's inputs, each with the [`fingerprint`] of its effects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub time: Time,
    pub steps: Vec<(Input, u32)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordFile {
    pub head: Head,
    pub turns: Vec<Turn>,
    /// The bytes at its end that are no whole frame, as a crash or damage leaves them.
    pub unreadable: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{0} is not a node's record; move it out of the folder")]
    Foreign(PathBuf),
    #[error("{0} was written by another release; replay it with that one")]
    OtherRelease(PathBuf),
}

pub fn fingerprint(effects: &[Effect]) -> u32 {
    if effects.is_empty() { 0 } else { crc32c::crc32c(&codec::encode(effects)) }
}

pub(super) fn file_name(number: u64) -> String {
    format!("{number:020}.{EXTENSION}")
}

/// The record files in a folder, oldest first, each with its number.
pub fn record_files(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let number = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        files.extend(number.filter(|&it| path.ends_with(file_name(it))).map(|it| (it, path)));
    }
    files.sort();
    Ok(files)
}

impl Head {
    /// The start of a file.
    pub fn encode(&self) -> Vec<u8> {
        [MAGIC, &[VERSION], &frame(self)].concat()
    }
}

impl Turn {
    pub fn encode(&self) -> Vec<u8> {
        frame(self)
    }
}

/// The checksum covers the length too, so that zeros are no frame.
fn checksum(length: &[u8], body: &[u8]) -> [u8; 4] {
    crate::storage::checksum::of(&[length, body]).to_le_bytes()
}

fn frame(value: &impl Serialize) -> Vec<u8> {
    let body = codec::encode(value);
    let length = (body.len() as u32).to_le_bytes();
    [&length[..], &checksum(&length, &body), &body].concat()
}

fn take_frame<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk::<4>()?;
    let (sum, rest) = rest.split_first_chunk::<4>()?;
    let (body, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    (checksum(length, body) == *sum).then(|| {
        *bytes = rest;
        body
    })
}

impl RecordFile {
    /// None if not even its head is whole.
    pub fn read(path: &Path) -> Result<Option<Self>, RecordError> {
        let bytes = fs::read(path).map_err(|cause| RecordError::Unreadable(path.into(), cause))?;
        let mut rest = match bytes.strip_prefix(MAGIC) {
            Some([VERSION, rest @ ..]) => rest,
            Some([_, ..]) => return Err(RecordError::OtherRelease(path.into())),
            _ if MAGIC.starts_with(&bytes) || bytes.iter().all(|&byte| byte == 0) => {
                return Ok(None);
            }
            _ => return Err(RecordError::Foreign(path.into())),
        };
        let other_release = |_| RecordError::OtherRelease(path.into());
        let Some(head) = take_frame(&mut rest) else { return Ok(None) };
        let head = codec::decode(head).map_err(other_release)?;
        let mut turns = Vec::new();
        while let Some(turn) = take_frame(&mut rest) {
            turns.push(codec::decode(turn).map_err(other_release)?);
        }
        Ok(Some(Self { head, turns, unreadable: rest.len() }))
    }
}
