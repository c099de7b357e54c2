//! The sequencer's side of the application's timers: it appends an entry for each that falls due.

use std::collections::VecDeque;
use std::time::Duration;

use crate::protocol::{Index, Term};
use crate::server::Context;
use crate::server::admission::EntryClass;
use crate::service::{Internal, TimerOutlook};

/// The timers after some entry, as an application that has got there sees them.
pub(super) type Sighting = (Index, TimerOutlook);

#[derive(Debug, Default)]
pub(super) struct Firing {
    term: Term,
    /// This term's entries that no application is known to have reached. There are never more than
    /// an outlook counts as due.
    proposed: VecDeque<Index>,
}

impl Firing {
    /// How many entries are wanted now.
    fn wanted(&self, cx: &Context, (processed, outlook): Sighting) -> usize {
        let has_come = outlook.next.is_some_and(|next| next <= cx.clock().wall());
        let on_their_way = match self.term == cx.node().term() {
            true => self.proposed.len() - self.proposed.partition_point(|&it| it <= processed),
            false => 0,
        };
        (outlook.due as usize).max(has_come.into()).saturating_sub(on_their_way)
    }

    pub(super) fn propose(&mut self, cx: &mut Context, sighting: Sighting) {
        if std::mem::replace(&mut self.term, cx.node().term()) != self.term {
            self.proposed.clear();
        }
        while self.proposed.pop_front_if(|index| *index <= sighting.0).is_some() {}
        for _ in 0..self.wanted(cx, sighting) {
            if cx.propose(EntryClass::Message, Internal::Fire.encode(&[])).is_err() {
                return;
            }
            self.proposed.push_back(cx.log().last().index);
        }
    }

    pub(super) fn deadline(&self, cx: &Context, sighting: Sighting) -> Option<Duration> {
        if self.wanted(cx, sighting) > 0 {
            return cx.may_propose(EntryClass::Message).ok().map(|()| cx.now());
        }
        let wait = sighting.1.next?.since(cx.clock().wall());
        (wait > 0).then(|| cx.now() + Duration::from_micros(wait))
    }
}
