//! What may enter the log just now. Every entry is bounded, so that a `Sync` can carry it.

use std::collections::VecDeque;

use super::Setup;
use crate::protocol::{Index, Newcomer, Node, Order, Refusal, Role};
use crate::service::{Busy, Command, MAX_MESSAGE};

const LONGEST_COMMAND: usize = MAX_MESSAGE + Command::OVERHEAD;

/// For each of a member's name, site and address. The longest host name and its port fit.
const LONGEST_LABEL: usize = 260;

/// Lease commands take one part in this many of the core's backlog. The rest is for messages, which
/// enough contenders would otherwise keep out.
const LEASE_SHARE: usize = 6;

/// Likewise for writes of keys, which must not keep renewals out.
const KEY_SHARE: usize = 12;

/// From the first to be refused to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryClass {
    /// Work for the application.
    Message,
    /// A write of a key. It waits for no application and no stage.
    Key,
    /// Keeps a session or ends it. It gives no outputs, and a session must outlast any wait.
    Session,
    /// A disk that is merely short stops messages, but must not stop the controllers too.
    Lease,
    /// It changes nothing: a client's barrier, or a note for `history`.
    Mark,
    /// The node's own, or an operator's. It may be what ends a push back.
    Upkeep,
}

/// Why an entry was not appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barred {
    TooLong,
    Busy(Busy),
    ByCore(Refusal),
}

/// What the other parts had to say at the end of the last turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pressure {
    /// This disk, or that of an in-sync replica, is into its reserve.
    pub is_short: bool,
    /// This disk's reserve is nearly gone too.
    pub is_exhausted: bool,
    pub is_stage_behind: bool,
    /// How far the application that answers clients has got, and how many more messages it takes.
    pub window: Option<(Index, u32)>,
}

#[derive(Debug, Default)]
pub struct Admission {
    pressure: Pressure,
    /// The messages that the application has yet to finish, as runs: the last index, and how many.
    messages: VecDeque<(Index, u64)>,
    message_count: u64,
    leases: Unapplied,
    keys: Unapplied,
}

/// The entries of one class that the core has yet to apply.
#[derive(Debug, Default)]
struct Unapplied {
    weights: VecDeque<(Index, usize)>,
    weight: usize,
}

impl Unapplied {
    fn add(&mut self, index: Index, weight: usize) {
        self.weights.push_back((index, weight));
        self.weight += weight;
    }

    fn forget(&mut self, applied: Index) {
        while let Some((_, weight)) = self.weights.pop_front_if(|(index, _)| *index <= applied) {
            self.weight -= weight;
        }
    }
}

impl Admission {
    pub fn check(&self, class: EntryClass, node: &Node, setup: &Setup) -> Result<(), Barred> {
        match self.busy(class, node, setup) {
            Some(why) => Err(Barred::Busy(why)),
            None => node.may_propose(&setup.settings).map_err(Barred::ByCore),
        }
    }

    /// Why it would refuse the entry, for reasons that the core cannot know.
    pub fn busy(&self, class: EntryClass, node: &Node, setup: &Setup) -> Option<Busy> {
        let Pressure { is_short, is_exhausted, is_stage_behind, window } = self.pressure;
        let is_full = match class {
            EntryClass::Upkeep => return None,
            EntryClass::Message | EntryClass::Key | EntryClass::Session if is_short => {
                return Some(Busy::NoSpace);
            }
            EntryClass::Message if is_stage_behind => return Some(Busy::StageBehind),
            EntryClass::Message => {
                let backlog =
                    node.log().backlog().saturating_sub(self.leases.weight + self.keys.weight);
                (node.role() == Role::Sequencer && backlog >= setup.message_backlog)
                    || window.is_some_and(|(_, most)| self.message_count >= most.into())
            }
            EntryClass::Key => self.keys.weight >= setup.settings.limits.backlog / KEY_SHARE,
            EntryClass::Lease => self.leases.weight >= setup.settings.limits.backlog / LEASE_SHARE,
            EntryClass::Session | EntryClass::Mark => false,
        };
        (is_full || is_exhausted).then_some(Busy::Overloaded)
    }

    pub fn note(&mut self, class: EntryClass, index: Index, weight: usize) {
        if class == EntryClass::Lease {
            self.leases.add(index, weight);
        } else if class == EntryClass::Key {
            self.keys.add(index, weight);
        } else if class == EntryClass::Message {
            let run = self.messages.pop_back_if(|(last, _)| *last + 1 == index);
            self.messages.push_back((index, run.map_or(1, |(_, count)| count + 1)));
            self.message_count += 1;
        }
    }

    pub fn update(&mut self, pressure: Pressure, node: &Node) {
        self.pressure = pressure;
        if node.role() != Role::Sequencer {
            return *self = Self { pressure, ..Self::default() };
        }
        let applied = node.log().applied();
        self.leases.forget(applied);
        self.keys.forget(applied);
        let processed = pressure.window.map_or(applied, |(processed, _)| processed);
        while let Some((last, count)) = self.messages.pop_front() {
            let left = last.since(processed).min(count);
            self.message_count -= count - left;
            if left > 0 {
                return self.messages.push_front((last, left));
            }
        }
    }
}

pub fn check_length(command: &[u8]) -> Result<(), Barred> {
    if command.len() <= LONGEST_COMMAND { Ok(()) } else { Err(Barred::TooLong) }
}

pub fn check_labels(order: &Order) -> Result<(), Barred> {
    let labels = match order {
        Order::Add(Newcomer { name, site, address, .. })
        | Order::Replace(_, Newcomer { name, site, address, .. }) => vec![name, site, address],
        Order::Prefer(site) => vec![site],
        _ => Vec::new(),
    };
    if labels.iter().all(|it| it.len() <= LONGEST_LABEL) { Ok(()) } else { Err(Barred::TooLong) }
}
