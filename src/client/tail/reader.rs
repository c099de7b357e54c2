//! Gives a user the outputs, one at a time.

use std::time::Duration;
use std::vec;

use futures_lite::future::block_on;
use futures_lite::stream::{self, Stream};

use super::{Reading, TailState, TailStep};
use crate::client::transport::{Engine, Task, after};
use crate::client::{Access, Conversation, Error, Stall, boot_time};
use crate::service::{Output, Page, Position, Topics};

/// The outputs, in order, each once. The reading begins when the first is asked for. While it is not
/// read it holds up nothing, and afterwards it goes on from its position.
///
/// It can be read on after [`Error::TimedOut`]. After any other error it has ended.
pub struct Tail {
    access: Access,
    reading: Reading,
    topics: Option<Topics>,
    timeout: Duration,
    engine: Option<Engine<TailState>>,
    page: vec::IntoIter<Output>,
    /// The last output given, and where its page ends.
    given: Option<Position>,
    reached: Option<Position>,
    has_failed: bool,
    end_at: Duration,
}

impl Tail {
    pub(in crate::client) fn new(access: Access, reading: Reading, timeout: Duration) -> Self {
        let (topics, engine, page, has_failed) = Default::default();
        let (given, reached, end_at) = (reading.after, reading.after, Duration::MAX);
        Self { access, reading, topics, timeout, engine, page, given, reached, has_failed, end_at }
    }

    /// Makes it give only the outputs of these topics. The node passes over the rest.
    ///
    /// # Panics
    /// If the reading has begun.
    #[must_use]
    pub fn with_topics(mut self, topics: Topics) -> Self {
        assert!(self.engine.is_none(), "choose the topics before the first output is asked for");
        self.topics = Some(topics);
        self
    }

    /// Where a later reading should go on. It is at the last output given, or beyond any others that
    /// have been passed over since.
    pub fn position(&self) -> Option<Position> {
        if self.is_ready() { self.given } else { self.reached }
    }

    fn take_ready(&mut self) -> Option<Output> {
        self.page.next().inspect(|output| self.given = Some(output.position))
    }

    /// Makes one that follows end once it has nothing to give and this long has passed.
    #[must_use]
    pub fn ending_after(mut self, length: Duration) -> Self {
        self.end_at = after(length);
        self
    }

    /// Whether the next output is at hand. If not, this is the time to flush what has been written.
    pub fn is_ready(&self) -> bool {
        self.page.len() > 0
    }

    /// Like [`Iterator::next`]. Dropping the future loses nothing.
    pub async fn next_async(&mut self) -> Option<Result<Output, Error>> {
        while !self.is_ready() && !self.has_failed {
            match self.next_page().await {
                Ok(page) => {
                    let page = page?;
                    self.given = self.reached.replace(page.reached);
                    self.page = Vec::from_iter(page.outputs()).into_iter();
                    if !self.is_ready() && boot_time() >= self.end_at {
                        return None;
                    }
                }
                Err(error) => {
                    self.has_failed = !matches!(error, Error::TimedOut(_));
                    return Some(Err(error));
                }
            }
        }
        self.take_ready().map(Ok)
    }

    /// The same outputs, as a `futures::Stream`.
    pub fn into_stream(self) -> impl Stream<Item = Result<Output, Error>> + Send + Unpin {
        Box::pin(stream::unfold(self, |mut tail| async { Some((tail.next_async().await?, tail)) }))
    }

    async fn next_page(&mut self) -> Result<Option<Page>, Error> {
        let Self { ref access, ref topics, reading, timeout, end_at, .. } = *self;
        let state = |_| {
            TailState::new(access.routes(), access.timeout(), reading).with_topics(topics.clone())
        };
        let engine = match &mut self.engine {
            Some(engine) => engine,
            none => none.insert(Engine::start(access, state)?),
        };
        let page = engine.follow(timeout, end_at, |state| match (state.step(), state.stall()) {
            (TailStep::Page(page), _) => Ok(Ok(Some(page))),
            (TailStep::End, _) => Ok(Ok(None)),
            (TailStep::Failed(why), _) => Ok(Err(why.into())),
            (TailStep::Waiting, Some(Stall::Superseded)) => Ok(Err(Error::Superseded)),
            (TailStep::Waiting, None) if boot_time() >= end_at => Ok(Ok(None)),
            (TailStep::Waiting, None) if !reading.follow => Err(Some(Stall::NoProgress)),
            (TailStep::Waiting, stall) => Err(stall),
        });
        page.await.map_err(Error::stalled)?
    }
}

impl Iterator for Tail {
    type Item = Result<Output, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.take_ready().map(Ok).or_else(|| block_on(self.next_async()))
    }
}

impl Task for TailState {
    type Outcome = ();

    fn conversation(&mut self) -> &mut dyn Conversation {
        self
    }
}
