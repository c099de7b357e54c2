//! What a user implements to run their own logic on the log.

use bytes::Bytes;

use super::Outputs;

/// The longest message, reply or output, in bytes.
pub const MAX_MESSAGE: usize = 1 << 20;

/// Why an application cannot go on. It stops the node, and no message is skipped; a message that
/// is merely bad should get a reply that says so.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A state machine that every node runs over the committed messages.
///
/// It must be deterministic: no clock, no randomness, no iteration over a `HashMap`.
pub trait Application: Send {
    /// Applies the next message, pushes any outputs, and gives the reply for its sender.
    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure>;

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
}

/// A captured state. Make it from a `Vec<u8>`, or with [`Image::later`].
pub struct Image(Box<dyn FnOnce() -> Result<Vec<u8>, Failure> + Send>);

impl Image {
    /// `encode` runs on a disk thread, so a large state that is cheap to clone holds up no commit.
    pub fn later(encode: impl FnOnce() -> Result<Vec<u8>, Failure> + Send + 'static) -> Self {
        Self(Box::new(encode))
    }

    pub fn encode(self) -> Result<Vec<u8>, Failure> {
        (self.0)()
    }
}

impl From<Vec<u8>> for Image {
    fn from(bytes: Vec<u8>) -> Self {
        Self::later(|| Ok(bytes))
    }
}
