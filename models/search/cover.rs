//! The `cover` reduction: a state is not expanded if one that covers it has been.
//!
//! One state covers another if they have one history, its network holds every message of the
//! other's, and each of its sets holds the other's. It can then follow any path of the other step
//! for step, still covering it. By induction on the length of a path, every reachable state is
//! covered by one that is expanded. Which states are skipped depends on the order of the search, so
//! with several threads the count varies a little from run to run.

use ahash::AHashMap;
use itertools::Itertools;

use super::closure::{Folding, HostSet};
use super::intern::Id;
use super::plain::place;
use super::reduced::Standing;
use super::tables::{Addressed, Inbox, Tables};
use crate::models::cluster::MOST_NODES;
use crate::models::invariants::History;

#[derive(Default)]
pub struct Covering {
    /// The expanded states that no other covers.
    widest: AHashMap<Id<History>, Vec<Outline>>,
    set_covers: AHashMap<(Id<HostSet>, Id<HostSet>), bool>,
    inbox_covers: AHashMap<(Id<Inbox>, Addressed<HostSet>), bool>,
}

#[derive(Default)]
struct Outline {
    /// A bit for each message, stand-ins apart, which rules most pairs out at once.
    sketch: [u64; 4],
    nodes: [Addressed<HostSet>; MOST_NODES],
}

impl Covering {
    /// Whether the state is covered. If not, it is taken to be expanded from now on.
    pub fn skips(
        &mut self,
        (folding, tables): (&mut Folding, &mut Tables),
        history: Id<History>,
        standings: &[&Standing],
    ) -> bool {
        let mut new = Outline::default();
        for Standing { hosts, outlook } in standings {
            new.nodes[place(outlook.node)] = (*hosts, outlook.inbox);
            let inbox = tables.inboxes[outlook.inbox].iter();
            for cause in inbox.filter(|&&cause| !folding.is_stand_in(cause)) {
                let bit = (cause.index() * standings.len() + place(outlook.node)) % 251;
                new.sketch[bit / 64] |= 1 << (bit % 64);
            }
        }
        let mut widest = self.widest.remove(&history).unwrap_or_default();
        let mut covers = |wide: &Outline, narrow: &Outline| {
            (0..4).all(|word| narrow.sketch[word] & !wide.sketch[word] == 0)
                && (0..standings.len())
                    .all(|at| self.node_covers((folding, tables), wide.nodes[at], narrow.nodes[at]))
        };
        let is_covered = widest.iter().rev().any(|old| covers(old, &new));
        if !is_covered {
            widest.retain(|old| !covers(&new, old));
            widest.push(new);
        }
        self.widest.insert(history, widest);
        is_covered
    }

    fn node_covers(
        &mut self,
        (folding, tables): (&mut Folding, &mut Tables),
        (wide_set, wide_inbox): Addressed<HostSet>,
        (set, inbox): Addressed<HostSet>,
    ) -> bool {
        let holds_set = wide_set == set
            || *self
                .set_covers
                .entry((wide_set, set))
                .or_insert_with(|| folding.includes(wide_set, set));
        // The narrower set may be further on, and so have a stand-in for a message of the wider.
        let holds_inbox = || {
            let floor = folding.floor(tables, set);
            let wide = tables.inboxes[wide_inbox].clone();
            let live = wide.iter().filter_map(|&it| folding.fate(tables, it, floor)).collect_vec();
            tables.inboxes[inbox].iter().all(|cause| live.contains(cause))
        };
        holds_set
            && (wide_inbox == inbox
                || *self.inbox_covers.entry((wide_inbox, (set, inbox))).or_insert_with(holds_inbox))
    }
}
