//! A blocking reader of outputs.

use std::time::Duration;
use std::vec;

use super::connection::Connection;
use super::{Access, Error, Reading, Stall, TailState, TailStep};
use crate::service::Output;

/// The outputs, in order, each once. It has no thread: while it is not read it holds up nothing,
/// and afterwards it goes on from its position.
///
/// It can be read on after [`Error::TimedOut`]. After any other error it has ended.
pub struct Tail {
    connection: Connection,
    state: TailState,
    follows: bool,
    timeout: Duration,
    page: vec::IntoIter<Output>,
    has_failed: bool,
    end_at: Duration,
}

impl Tail {
    pub(super) fn new(access: &Access, reading: Reading, timeout: Duration) -> Result<Self, Error> {
        Ok(Self {
            connection: Connection::new(access)?,
            state: TailState::new(access.routes(), access.timeout(), reading),
            follows: reading.follow,
            timeout,
            page: Vec::new().into_iter(),
            has_failed: false,
            end_at: Duration::MAX,
        })
    }

    /// Makes one that follows end once it has nothing to give and this long has passed.
    #[must_use]
    pub fn ending_after(mut self, length: Duration) -> Self {
        self.end_at = self.connection.now().saturating_add(length);
        self
    }

    /// Whether the next output is at hand. If not, this is the time to flush what has been written.
    pub fn is_ready(&self) -> bool {
        self.page.len() > 0
    }

    fn next_page(&mut self) -> Result<Option<Vec<Output>>, Error> {
        let mut give_up_at = self.connection.now().saturating_add(self.timeout);
        // Even with pages in hand, so that credit flows and the links stay open.
        self.connection.turn(&mut self.state, Duration::ZERO)?;
        loop {
            match self.state.step() {
                TailStep::Page(page) => return Ok(Some(page.outputs().collect())),
                TailStep::End => return Ok(None),
                TailStep::Failed(why) => return Err(why.into()),
                TailStep::Waiting => {}
            }
            let (now, stall) = (self.connection.now(), self.state.stall());
            if stall == Some(Stall::Superseded) {
                return Err(Error::Superseded);
            } else if now >= self.end_at && stall.is_none() {
                return Ok(None);
            } else if self.follows && stall.is_none() {
                give_up_at = now.saturating_add(self.timeout);
            } else if now >= give_up_at {
                return Err(Error::TimedOut(stall.unwrap_or(Stall::NoProgress)));
            }
            let until = if now < self.end_at { give_up_at.min(self.end_at) } else { give_up_at };
            self.connection.turn(&mut self.state, until)?;
        }
    }
}

impl Iterator for Tail {
    type Item = Result<Output, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.is_ready() && !self.has_failed {
            match self.next_page() {
                Ok(page) => self.page = page?.into_iter(),
                Err(error) => {
                    self.has_failed = !matches!(error, Error::TimedOut(_));
                    return Some(Err(error));
                }
            }
        }
        self.page.next().map(Ok)
    }
}
