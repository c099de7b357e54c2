//! What a user implements to run their own logic on the log.

use std::io::{Read, Write};

use bytes::Bytes;

use super::Outputs;
use crate::protocol::{Index, Time};

/// The longest message, reply or output, in bytes.
pub const MAX_MESSAGE: usize = 1 << 20;

/// Why an application cannot go on. The node restores it and tries the message again, and skips
/// none; a message that is merely bad should get a reply that says so. A panic counts as one too.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A state machine that every node runs over the committed messages, on a thread of its own.
///
/// It must be deterministic: no clock but [`Outputs::time`], no randomness, no iteration over a
/// `HashMap`.
pub trait Application: Send {
    /// Applies the next message, pushes any outputs, and gives the reply for its sender.
    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure>;

    /// Takes a timer that [`Outputs::set_timer`] set, as `apply` takes a message. Pending timers are
    /// in the node's snapshots, so the application's need not hold them.
    fn fire(&mut self, id: &str, _outputs: &mut Outputs) -> Result<(), Failure> {
        Err(format!("it set the timer {id:?}, but does not implement `fire`").into())
    }

    /// Captures the whole state.
    fn snapshot(&mut self) -> Result<Image, Failure>;

    /// Replaces the whole state with one that `snapshot` captured, on this node or another.
    fn restore(&mut self, image: &[u8]) -> Result<(), Failure>;

    /// Takes the cluster file's `app_settings`, as a JSON object, in place of any earlier ones.
    /// They change only through the log, so every node applies each message under the same ones.
    /// It may be called again at any time, so it must change nothing else.
    fn configure(&mut self, _settings: &str) -> Result<(), Failure> {
        Ok(())
    }

    /// Answers a query from the present state. It runs on one node, and makes no log entry. An
    /// error or a panic goes to the asker, and stops nothing.
    fn query(&self, _query: &[u8]) -> Result<Bytes, Failure> {
        Err("the application answers no queries".into())
    }

    /// Writes the state straight to its file, so that a large one is never in memory twice. What
    /// it returns is written after that. By default it writes nothing, and returns `snapshot()`.
    fn snapshot_to(&mut self, _image: &mut dyn Write) -> Result<Image, Failure> {
        self.snapshot()
    }

    /// Reads the state, of `length` bytes, straight from its file. By default it reads all of
    /// them, and calls `restore`.
    fn restore_from(&mut self, image: &mut dyn Read, length: u64) -> Result<(), Failure> {
        let mut bytes = Vec::with_capacity(length as usize);
        image.read_to_end(&mut bytes)?;
        self.restore(&bytes)
    }

    /// Promises that `apply` always returns within microseconds. The node then calls it on the
    /// event loop, which saves each reply two hops between threads.
    fn is_quick(&self) -> bool {
        false
    }

    /// What the node calls for [`Self::query`]. The outer error says that a process has been lost.
    #[doc(hidden)]
    fn query_process(&mut self, query: &[u8]) -> Result<Result<Bytes, Failure>, Failure> {
        Ok(self.query(query))
    }

    /// Tells a process of a message that [`Self::apply`] is sure to be given, after those that it
    /// has been told of and before any other call. False if it takes no more for now.
    #[doc(hidden)]
    fn send_ahead(&mut self, _upcoming: Upcoming) -> bool {
        false
    }

    /// Whether [`Self::respawn`] gives the initial state.
    #[doc(hidden)]
    fn is_process(&self) -> bool {
        false
    }

    /// Called after a failure, before anything else.
    #[doc(hidden)]
    fn respawn(&mut self) -> Result<(), Failure> {
        Ok(())
    }
}

/// A message, with the context that [`Outputs`] will give for it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Upcoming<'a> {
    pub index: Index,
    /// As it will be if the application asks for the time of every message.
    pub time: Time,
    pub sender: Option<&'a str>,
    pub message: &'a [u8],
}

/// A captured state. Make it from a `Vec<u8>`, or with [`Image::later`] or [`Image::streamed`].
pub struct Image(Box<Encoder>);

type Encoder = dyn FnOnce(&mut dyn Write) -> Result<(), Failure> + Send;

impl Image {
    /// `encode` runs on a disk thread, so a large state that is cheap to clone holds up no message.
    pub fn later(encode: impl FnOnce() -> Result<Vec<u8>, Failure> + Send + 'static) -> Self {
        Self::streamed(|image| Ok(image.write_all(&encode()?)?))
    }

    /// Like [`Self::later`], but the bytes go straight to the file.
    pub fn streamed(
        encode: impl FnOnce(&mut dyn Write) -> Result<(), Failure> + Send + 'static,
    ) -> Self {
        Self(Box::new(encode))
    }

    pub fn write_to(self, image: &mut dyn Write) -> Result<(), Failure> {
        (self.0)(image)
    }

    pub fn encode(self) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes).map(|()| bytes)
    }
}

impl From<Vec<u8>> for Image {
    fn from(bytes: Vec<u8>) -> Self {
        Self::later(|| Ok(bytes))
    }
}
