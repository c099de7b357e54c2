//! Pairs each arrival with the step that sent it.
//!
//! A trace names a message by what it says, so equal ones cannot be told apart. An arrival is
//! taken for the latest that is still under way: were it the earliest, one lost heartbeat would
//! make every later one look slow.

use std::collections::HashMap;

use super::table::Id;

#[derive(Default)]
pub struct Post(HashMap<Id, Copies>);

#[derive(Default)]
struct Copies {
    under_way: Vec<Id>,
    last_sent: Id,
}

impl Post {
    /// Tells whether an equal letter was sent before.
    pub fn send(&mut self, letter: Id, step: Id) -> bool {
        let copies = self.0.entry(letter).or_default();
        copies.under_way.push(step);
        std::mem::replace(&mut copies.last_sent, step) != 0
    }

    /// The step that sent it, or 0 if none did. With none under way, it is a duplicate.
    pub fn deliver(&mut self, letter: Id) -> Id {
        self.0.get_mut(&letter).map_or(0, |it| it.under_way.pop().unwrap_or(it.last_sent))
    }

    /// What never arrived, as (step, letter), in order.
    pub fn lost(self) -> Vec<(Id, Id)> {
        let mut lost = Vec::new();
        for (letter, copies) in self.0 {
            lost.extend(copies.under_way.into_iter().map(|step| (step, letter)));
        }
        lost.sort_unstable();
        lost
    }
}
