//! What makes a model finite. Every bound is part of its stated scope.

use std::fmt;

use itertools::Itertools;

use crate::protocol::{Term, Timer};

/// A step that would pass a bound is not taken. Loss, duplication and reordering have none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The highest term, and the highest round.
    pub terms: Term,
    /// The commands that a log may gain.
    pub entries: u8,
    /// The rosters that a log may gain, besides the first of each term.
    pub rosters: u8,
    /// How often each node may crash, losing all that it has not flushed.
    pub crashes: Budget,
    /// The inputs that a node may take while one flush is outstanding.
    pub overlap: Budget,
    /// The inputs that may follow another before the end of their burst.
    pub bursts: Budget,
    /// The heartbeats that each node may send.
    pub heartbeats: Budget,
    /// The `Reject`s of its own term that each node may heed as sequencer.
    pub resends: Budget,
    /// How often each node in doubt may give up waiting for answers, and ask again.
    pub inquiries: Budget,
    /// An `Ack` or `Commit` for what the opening committed may arrive. If not, all are lost.
    pub echoes: bool,
    pub endorse: Choosing,
    /// The timers that may fire, besides the heartbeat and those of the pre-election.
    pub timers: Vec<Watchdog>,
    /// A node may replace all that it has applied with a snapshot.
    pub snapshots: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    Most(u8),
    /// Often the cheapest to check: with nothing to count, more states are equal.
    Any,
}

/// How a node comes to endorse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choosing {
    /// By the pre-election, with one window in each round.
    Ranked,
    /// By the pre-election, whose window may open again any number of times.
    Retried,
    /// It may endorse any member at any moment, as it would on a `Handover`. That covers every
    /// choice that a pre-election could make, and sends no credentials.
    Anyone,
    /// As `Anyone`, but all who endorse in a term choose the same member. If no term has two
    /// candidates, which other scopes check, an endorsement of anyone else is as good as a lost one.
    Agreed,
    /// Only on a real `Handover`.
    Told,
}

/// A kind of [`Timer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watchdog {
    Silence,
    Absence,
    Lag,
    Penalty,
    Steady,
    SlowFlush,
    Handover,
}

const CHOOSINGS: [(&str, Choosing); 5] = [
    ("ranked", Choosing::Ranked),
    ("retried", Choosing::Retried),
    ("anyone", Choosing::Anyone),
    ("agreed", Choosing::Agreed),
    ("told", Choosing::Told),
];

const WATCHDOGS: [(&str, Watchdog); 7] = [
    ("silence", Watchdog::Silence),
    ("absence", Watchdog::Absence),
    ("lag", Watchdog::Lag),
    ("penalty", Watchdog::Penalty),
    ("steady", Watchdog::Steady),
    ("slow-flush", Watchdog::SlowFlush),
    ("handover", Watchdog::Handover),
];

const ANSWERS: [(&str, bool); 2] = [("yes", true), ("no", false)];

impl Default for Bounds {
    /// One term, in which only the network misbehaves.
    fn default() -> Self {
        Self {
            terms: Term(1),
            entries: 0,
            rosters: 0,
            crashes: Budget::Most(0),
            overlap: Budget::Most(0),
            bursts: Budget::Most(0),
            heartbeats: Budget::Most(0),
            resends: Budget::Most(0),
            inquiries: Budget::Most(0),
            echoes: true,
            endorse: Choosing::Ranked,
            timers: Vec::new(),
            snapshots: false,
        }
    }
}

impl Bounds {
    /// Changes one bound, written as it is displayed: `terms=3`.
    ///
    /// # Errors
    /// What is wrong with the text, and what would be right.
    pub fn set(&mut self, bound: &str) -> Result<(), String> {
        let (key, value) = bound.split_once('=').ok_or("write KEY=VALUE, such as terms=3")?;
        let value = value.trim();
        let count = || value.parse::<u8>().map_err(|_| "give a number from 0 to 255");
        let budget = || match value {
            "any" => Ok(Budget::Any),
            _ => count().map(Budget::Most).map_err(|remedy| format!("{remedy}, or any")),
        };
        match key.trim() {
            "terms" => self.terms = Term(count()?.into()),
            "entries" => self.entries = count()?,
            "rosters" => self.rosters = count()?,
            "crashes" => self.crashes = budget()?,
            "overlap" => self.overlap = budget()?,
            "bursts" => self.bursts = budget()?,
            "heartbeats" => self.heartbeats = budget()?,
            "resends" => self.resends = budget()?,
            "inquiries" => self.inquiries = budget()?,
            "echoes" => self.echoes = lookup(&ANSWERS, value)?,
            "endorse" => self.endorse = lookup(&CHOOSINGS, value)?,
            "snapshots" => self.snapshots = lookup(&ANSWERS, value)?,
            "timers" if value == "none" => self.timers.clear(),
            "timers" => {
                self.timers = value.split(',').map(|it| lookup(&WATCHDOGS, it)).try_collect()?;
            }
            _ => return Err(format!("there is no such key; the bounds are {self}")),
        }
        Ok(())
    }

    pub(super) fn lets_fire(&self, timer: Timer) -> bool {
        let watchdog = match timer {
            Timer::NoSequencer | Timer::Window | Timer::Retry => {
                return matches!(self.endorse, Choosing::Ranked | Choosing::Retried);
            }
            Timer::Heartbeat => return self.heartbeats != Budget::Most(0),
            Timer::Inquiry => return self.inquiries != Budget::Most(0),
            Timer::SlowFlush => Watchdog::SlowFlush,
            Timer::Handover => Watchdog::Handover,
            Timer::Silence(_) => Watchdog::Silence,
            Timer::Absence(_) => Watchdog::Absence,
            Timer::Lag(_) => Watchdog::Lag,
            Timer::Penalty(_) => Watchdog::Penalty,
            Timer::Steady(_) => Watchdog::Steady,
        };
        self.timers.contains(&watchdog)
    }

    /// Nothing is held back.
    pub(super) fn none() -> Self {
        Self {
            terms: Term::MAX,
            entries: u8::MAX,
            rosters: u8::MAX,
            crashes: Budget::Any,
            overlap: Budget::Any,
            bursts: Budget::Most(0),
            heartbeats: Budget::Any,
            resends: Budget::Any,
            inquiries: Budget::Any,
            echoes: true,
            endorse: Choosing::Retried,
            timers: WATCHDOGS.map(|(_, watchdog)| watchdog).into(),
            snapshots: true,
        }
    }
}

impl Budget {
    /// Counts one more use, if there is one left.
    pub(super) fn spend(self, used: &mut u8) -> Option<()> {
        match self {
            Self::Any => Some(()),
            Self::Most(most) => (*used < most).then(|| *used += 1),
        }
    }
}

fn lookup<T: Copy>(names: &[(&str, T)], name: &str) -> Result<T, String> {
    let known = || format!("choose from {}", names.iter().map(|it| it.0).join(", "));
    names.iter().find(|it| it.0 == name.trim()).map(|it| it.1).ok_or_else(known)
}

fn name_of<T: PartialEq>(names: &[(&'static str, T)], value: &T) -> &'static str {
    names.iter().find(|it| it.1 == *value).expect("every value has a name").0
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Most(most) => most.fmt(f),
            Self::Any => f.write_str("any"),
        }
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { terms, entries, rosters, crashes, overlap, bursts, heartbeats, .. } = self;
        let timers = self.timers.iter().map(|it| name_of(&WATCHDOGS, it)).join(",");
        write!(
            f,
            "terms={terms} entries={entries} rosters={rosters} crashes={crashes} \
             overlap={overlap} bursts={bursts} heartbeats={heartbeats} resends={} inquiries={} \
             echoes={} endorse={} timers={} snapshots={}",
            self.resends,
            self.inquiries,
            name_of(&ANSWERS, &self.echoes),
            name_of(&CHOOSINGS, &self.endorse),
            if timers.is_empty() { "none" } else { &timers },
            name_of(&ANSWERS, &self.snapshots),
        )
    }
}
