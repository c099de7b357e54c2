//! The one way into the log, where every entry is bounded so that a `Sync` can carry it.

use bytes::Bytes;

use super::{Driver, Error, World};
use crate::protocol::{Input, Newcomer, Order, Refusal};
use crate::service::{
    Answer, Command, MAX_MESSAGE, MAX_SESSION_NAME, Operation, SessionRefusal, Which,
};

const LONGEST_COMMAND: usize = MAX_MESSAGE + Command::OVERHEAD;

/// For each of a member's name, site and address. The longest host name and its port fit.
const LONGEST_LABEL: usize = 260;

/// Why an entry was not appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Barred {
    TooLong,
    ByCore(Refusal),
}

/// The answer to a command that every node would only refuse.
pub(super) fn foregone_refusal(operation: &Operation) -> Option<Answer> {
    match *operation {
        Operation::Open { tag, which: Which::Named(name), .. } if name.len() > MAX_SESSION_NAME => {
            Some(Answer::NotOpened { tag, why: SessionRefusal::NameTooLong })
        }
        _ => None,
    }
}

impl<W: World> Driver<W> {
    pub(super) fn propose(&mut self, command: Bytes) -> Result<Option<Barred>, Error> {
        self.admit(command.len() <= LONGEST_COMMAND, Input::Propose(command))
    }

    /// Logs a command of the node's own making, once it has seen that the core has room.
    pub(super) fn propose_own(&mut self, command: Bytes) -> Result<(), Error> {
        let size = command.len();
        if self.propose(command)? == Some(Barred::TooLong) {
            tracing::error!(size, "left out of the log a command that is longer than any message");
        }
        Ok(())
    }

    pub(super) fn give_order(&mut self, order: Order) -> Result<Option<Barred>, Error> {
        let fits = |label: &String| label.len() <= LONGEST_LABEL;
        let is_bounded = match &order {
            Order::Add(Newcomer { name, site, address, .. })
            | Order::Replace(_, Newcomer { name, site, address, .. }) => {
                [name, site, address].into_iter().all(fits)
            }
            Order::Prefer(site) => fits(site),
            _ => true,
        };
        self.admit(is_bounded, Input::Order(order))
    }

    fn admit(&mut self, is_bounded: bool, input: Input) -> Result<Option<Barred>, Error> {
        if !is_bounded {
            return Ok(Some(Barred::TooLong));
        }
        self.step(input)?;
        Ok(self.refusal.take().map(Barred::ByCore))
    }
}
