//! Follows the keys that have a prefix.

use std::collections::VecDeque;

use futures_lite::future::block_on;

use super::Keys;
use crate::client::Error;
use crate::protocol::Index;
use crate::service::kv::{Item, KeyChange};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyEvent {
    /// All the keys. It comes first, and again only if the follower has fallen so far behind that
    /// changes were missed. It replaces all that was known.
    Listed(Vec<Item>),
    Changed(KeyChange),
}

/// Gives each change once and in order, through failovers. It never ends, and can be read on after
/// [`Error::TimedOut`].
pub struct KeyWatch {
    keys: Keys,
    prefix: String,
    /// Every change up to here has been given, or is in `waiting`.
    reached: Option<Index>,
    waiting: VecDeque<KeyChange>,
}

impl KeyWatch {
    pub(super) fn new(keys: Keys, prefix: String) -> Self {
        Self { keys, prefix, reached: None, waiting: VecDeque::new() }
    }

    /// Waits for as long as nothing changes, but only for the timeout while it is out of touch.
    pub fn next_event(&mut self) -> Result<KeyEvent, Error> {
        block_on(self.next_event_async())
    }

    /// Like [`Self::next_event`]. Dropping the future loses nothing.
    pub async fn next_event_async(&mut self) -> Result<KeyEvent, Error> {
        loop {
            if let Some(change) = self.waiting.pop_front() {
                return Ok(KeyEvent::Changed(change));
            }
            let Some(after) = self.reached else {
                let (items, reached) = self.keys.list_with_index(&self.prefix).await?;
                self.reached = Some(reached);
                return Ok(KeyEvent::Listed(items));
            };
            let (changes, reached) = self.keys.changes(&self.prefix, after).await?.unzip();
            (self.waiting, self.reached) = (changes.unwrap_or_default().into(), reached);
        }
    }

    /// Whether the next event needs no wait.
    pub fn is_ready(&self) -> bool {
        !self.waiting.is_empty()
    }
}
