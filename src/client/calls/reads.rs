//! Requests that make no log entry.

use bytes::Bytes;
use futures_lite::future::block_on;

use super::{Call, Caller, Role, Subject};
use crate::client::{Client, Error, NotTaken, Reply};
use crate::protocol::Index;
use crate::service::{Answer, Found, MAX_MESSAGE, Read, Request, Response};

impl Client {
    /// Asks the application, and changes nothing. The answer is as of the entry at its `index`, and
    /// sees every message that was answered before the call began.
    pub fn query(&self, query: &[u8]) -> Result<Reply, Error> {
        block_on(self.query_async(query))
    }

    /// Like [`Self::query`].
    pub async fn query_async(&self, query: &[u8]) -> Result<Reply, Error> {
        if query.len() > MAX_MESSAGE {
            return Err(NotTaken::TooLarge(query.len()).into());
        }
        let (caller, query) = (self.caller()?, Read::Query(Bytes::copy_from_slice(query)));
        let mut outcome = caller.read(Role::Processor, query.clone()).await?;
        if matches!(outcome.1, Found::Unfit(_)) {
            outcome = caller.read(Role::Sequencer, query).await?;
        }
        match outcome {
            (index, Found::Reply(bytes)) => Ok(Reply { index, bytes }),
            (_, Found::Failed(why)) => Err(Error::QueryFailed(why)),
            (_, Found::Unfit(why)) => Err(Error::ApplicationDown(why)),
            _ => unreachable!("an answer has its call's subject"),
        }
    }
}

impl Call {
    pub fn read(to: Role, tag: u64, read: Read) -> Self {
        Self { to, subject: Subject::Tag(tag), request: Request::Read { tag, read } }
    }
}

impl Caller {
    /// Also gives the entry as of which it was answered.
    pub(in crate::client) async fn read(
        &self,
        to: Role,
        read: Read,
    ) -> Result<(Index, Found), Error> {
        let _place = self.place(read.size()).await?;
        self.read_in_place(to, read).await
    }

    /// For a call that has its place already, or that the node holds and so must not keep one.
    pub(in crate::client) async fn read_in_place(
        &self,
        to: Role,
        read: Read,
    ) -> Result<(Index, Found), Error> {
        let is_held = matches!(read, Read::Changes { .. });
        let call = Call::read(to, self.new_tag(), read);
        let response =
            if is_held { self.long_poll(call, false).await? } else { self.ask(call).await? };
        let Response::Answers(mut answers) = response else { unreachable!("it has the tag") };
        match answers.remove(0) {
            Answer::Read { index, found, .. } => Ok((index, found)),
            _ => unreachable!("an answer has its call's subject"),
        }
    }
}
