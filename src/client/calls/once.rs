//! Messages that commit once for their idempotency key.

use futures_lite::future::block_on;

use super::{Caller, Subject};
use crate::client::{Error, NotTaken};
use crate::service::{Answer, KeyedOutcome, KeyedRequest, MAX_MESSAGE, Operation};
use crate::wire::sha256;

impl Caller {
    /// Commits the message unless the key has been used, by any client, within
    /// [`crate::service::KEY_LIFETIME`]. After a timeout, call again with the same key.
    pub fn submit_once(&self, key: &[u8], message: &[u8]) -> Result<KeyedOutcome, Error> {
        block_on(self.submit_once_async(key, message))
    }

    /// Like [`Self::submit_once`].
    pub async fn submit_once_async(
        &self,
        key: &[u8],
        message: &[u8],
    ) -> Result<KeyedOutcome, Error> {
        if message.len() > MAX_MESSAGE {
            return Err(NotTaken::TooLarge(message.len()).into());
        }
        let digest = |bytes| *sha256(&[bytes]).first_chunk().expect("a digest is 32 bytes");
        let keyed = KeyedRequest { key: digest(key), message: digest(message) };
        let subject = Subject::Once { key: keyed.key, message: keyed.message };
        match self.log(subject, self.proposal(Operation::Once(keyed), message)).await? {
            Answer::Once(_, outcome) => Ok(outcome),
            _ => unreachable!("an answer has its call's subject"),
        }
    }
}
