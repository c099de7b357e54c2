//! A follower's log, through appends, cuts, commits and compactions, against a `Vec`.

use std::sync::Arc;

use diarchy::protocol::{
    Checkpoint, Durable, Entry, Envelope, Incarnation, Index, Input, Kind, LogSlice, Message, Node,
    NodeId, Roster, Settings, Term, Time, Txid,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index as Pick;

use super::{member, seeded};

const CACHE: usize = 400;

#[derive(Clone, Debug)]
enum Change {
    /// Commands of these lengths, or else rosters, in a batch that repeats some that it has.
    Append(Vec<Option<usize>>, Pick),
    /// A new term replaces the entries after some uncommitted one.
    Replace(Pick),
    Commit(Pick),
    /// Also of entries that are not applied, or already gone, which must do nothing.
    Compact(Pick),
}

fn changes() -> impl Strategy<Value = Change> {
    prop_oneof![
        4 => (vec(proptest::option::weighted(0.7, 0..100usize), 1..5), any::<Pick>())
            .prop_map(|(sizes, pick)| Change::Append(sizes, pick)),
        1 => any::<Pick>().prop_map(Change::Replace),
        2 => any::<Pick>().prop_map(Change::Commit),
        1 => any::<Pick>().prop_map(Change::Compact),
    ]
}

fn roster(mark: usize) -> Arc<Roster> {
    Arc::new(Roster::founding(vec![member(0, 0), member(1, 0)], 1, mark.to_string()))
}

fn weight(entries: &[Entry]) -> usize {
    entries.iter().map(Entry::weight).sum()
}

struct Pair {
    node: Node,
    settings: Settings,
    term: Term,
    /// Entry 0 stands for the founding roster.
    entries: Vec<Entry>,
    base: usize,
    applied: usize,
}

impl Pair {
    fn new() -> Self {
        let mut settings = Settings::default();
        settings.limits.cache = CACHE;
        let disk = Durable::new(roster(0));
        let node = Node::restart(NodeId::new(0), Incarnation(0), disk, &settings, &mut Vec::new());
        let entries =
            vec![Entry { term: Term::ZERO, time: Time::ZERO, kind: Kind::Roster(roster(0)) }];
        Self { node, settings, term: Term(1), entries, base: 0, applied: 0 }
    }

    fn txid(&self, index: usize) -> Txid {
        Txid { term: self.entries[index].term, index: Index(index as u64) }
    }

    fn roster_at(&self, index: usize) -> (Index, Arc<Roster>) {
        let found = (0..=index).rev().find_map(|start| match &self.entries[start].kind {
            Kind::Roster(roster) => Some((Index(start as u64), roster.clone())),
            Kind::Command(_) => None,
        });
        found.unwrap()
    }

    fn give(&mut self, input: Input) {
        for input in [input, Input::BatchEnd, Input::Flushed, Input::BatchEnd] {
            self.node.step(&self.settings, input, &mut Vec::new());
        }
    }

    fn sync(&mut self, after: usize, kinds: Vec<Kind>, repeated: usize) {
        self.entries.truncate(after + 1);
        self.entries.extend(kinds.into_iter().map(|kind| Entry {
            term: self.term,
            time: Time::ZERO,
            kind,
        }));
        let (previous, entries) =
            (self.txid(after - repeated), self.entries[after - repeated + 1..].into());
        let slice = LogSlice { previous, entries, commit: Index(self.applied as u64) };
        let message = Message::Sync { term: self.term, slice };
        self.give(Input::Message(Envelope {
            from: NodeId::new(1),
            incarnation: Incarnation(1),
            message,
        }));
    }

    fn change(&mut self, change: Change) {
        let last = self.entries.len() - 1;
        let uncommitted = |pick: Pick| self.applied + pick.index(last - self.applied + 1);
        match change {
            Change::Append(sizes, pick) => {
                let kind = |(size, index): (Option<usize>, usize)| match size {
                    Some(size) => Kind::Command(vec![index as u8; size].into()),
                    None => Kind::Roster(roster(index)),
                };
                let kinds = sizes.into_iter().zip(last + 1..).map(kind).collect();
                self.sync(last, kinds, last - uncommitted(pick));
            }
            Change::Replace(pick) => {
                let kept = uncommitted(pick);
                self.term += 1;
                self.sync(kept, vec![Kind::Command("new".into())], 0);
            }
            Change::Commit(pick) => {
                self.applied = uncommitted(pick);
                self.sync(last, Vec::new(), 0);
            }
            Change::Compact(pick) => {
                let through = pick.index(last + 2);
                self.give(Input::Compacted(Index(through as u64)));
                if through <= self.applied {
                    self.base = self.base.max(through);
                }
            }
        }
    }

    fn compare(&self) {
        let (log, last) = (self.node.log(), self.entries.len() - 1);
        assert_eq!((log.base(), log.last()), (self.txid(self.base), self.txid(last)));
        for index in 0..=last + 1 {
            let known = (self.base..=last).contains(&index).then(|| self.txid(index));
            assert_eq!(log.txid(Index(index as u64)), known);
        }
        assert_eq!((log.roster_start(), log.roster().clone()), self.roster_at(last));
        let (_, roster) = self.roster_at(self.applied);
        assert_eq!(log.checkpoint(), Checkpoint { last: self.txid(self.applied), roster });
        assert_eq!(log.backlog(), weight(&self.entries[self.applied + 1..]));

        let fits = |&first: &usize| weight(&self.entries[first..=self.applied]) <= CACHE;
        let first = (self.base + 1..).find(fits).unwrap();
        assert_eq!(log.first_cached(), Index(first as u64));
        assert!(log.entries_from(Index(first as u64)).eq(&self.entries[first..]));
        for start in first..=last {
            let part = &self.entries[start..(start + 3).min(last + 1)];
            let mut shared = log.share(Index(start as u64), part.len());
            assert!(shared.iter().eq(part));
            shared.skip(1);
            assert_eq!(shared, part[1..].to_vec().into());
        }
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_log_is_a_vec_that_forgets_its_oldest_entries(changes in vec(changes(), 0..40)) {
        let mut pair = Pair::new();
        for change in changes {
            pair.change(change);
            pair.compare();
        }
    }
}
