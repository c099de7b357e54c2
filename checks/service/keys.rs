//! The table of keys: retries, limits, pages and changes.

use diarchy::protocol::Index;
use diarchy::service::kv::{
    CHANGES_KEPT, Conditions, KeyValues, KeyWrite, MAX_ITEMS, MAX_TOTAL, MAX_VALUE, OUTCOMES_KEPT,
    Rejection, WriteOutcome,
};
use diarchy::service::leases::Leases;
use diarchy::service::{Answer, Operation};

use crate::replica::{ALICE, BOB, Replica};

fn write(id: u64, key: &str, length: Option<usize>) -> KeyWrite {
    let (after, value) = (Index(id - 1), length.map(|length| vec![0; length].into()));
    let (id, conditions) = (u128::from(id).to_be_bytes(), Conditions::default());
    KeyWrite { id, after, key: key.into(), value, conditions }
}

#[derive(Default)]
struct Table {
    keys: KeyValues,
    last: u64,
}

impl Table {
    fn apply(&mut self, write: &KeyWrite) -> WriteOutcome {
        self.last += 1;
        self.keys.apply(Index(self.last), &None, write, &Leases::default())
    }

    fn set(&mut self, key: &str, length: Option<usize>) -> WriteOutcome {
        self.apply(&write(self.last + 1, key, length))
    }
}

#[test]
fn a_retry_gets_the_same_answer_and_changes_nothing_even_after_a_snapshot() {
    let apply = |replica: &mut Replica, client, write: &KeyWrite| match replica.apply(
        client,
        Operation::Write(write.clone().into()),
        "",
    ) {
        Some(Answer::Written { outcome, .. }) => outcome,
        other => panic!("{other:?} is no answer to a write"),
    };
    let create =
        |id| KeyWrite { conditions: Conditions::version(Index(0)), ..write(id, "k", Some(1)) };
    let writes = [create(1), create(2), write(3, "k", None)];
    let outcomes = [Ok(Some(Index(1))), Err(Rejection::OtherVersion(Index(1))), Ok(Some(Index(3)))];
    let mut first = Replica::new();
    assert_eq!(writes.each_ref().map(|it| apply(&mut first, ALICE, it)), outcomes);
    let mut second = Replica { index: first.index, ..Replica::new() };
    second.service.restore(&first.service.snapshot().unwrap()).unwrap();
    for (write, outcome) in writes.iter().zip(outcomes) {
        assert_eq!(apply(&mut second, BOB, write), outcome);
        assert_eq!(second.service.coordination().keys().get("k"), None);
    }
    // A follower that had every change needs none that the snapshot leaves out.
    let keys = second.service.coordination().keys();
    assert_eq!(
        (keys.changes("", Index(2)), keys.changes("", Index(3))),
        (None, Some((vec![], Index(3))))
    );
}

#[test]
fn a_retry_that_is_too_late_to_be_known_changes_nothing() {
    let mut table = Table::default();
    table.set("k", Some(1)).unwrap();
    assert!((1..OUTCOMES_KEPT).all(|_| table.set("k", Some(2)).is_ok()));
    assert_eq!(table.apply(&write(1, "k", Some(1))), Ok(Some(Index(1))));
    table.set("k", Some(2)).unwrap();
    assert_eq!(table.apply(&write(1, "k", Some(1))), Err(Rejection::Forgotten));
    assert_eq!(table.keys.get("k").unwrap().value.len(), 2);

    let oldest = Index(table.last - 2 - CHANGES_KEPT as u64);
    assert_eq!(table.keys.changes("", oldest - 1), None);
    let (mut reached, mut count) = (oldest, 0);
    while reached < table.keys.changed() {
        let (changes, through) = table.keys.changes("k", reached).unwrap();
        (reached, count) = (through, count + changes.len());
    }
    assert_eq!(count, CHANGES_KEPT);
}

#[test]
fn a_full_table_refuses_only_what_would_grow_it() {
    for (length, room) in [(0, MAX_ITEMS), (MAX_VALUE, MAX_TOTAL / (MAX_VALUE + 6))] {
        let mut table = Table::default();
        let taken =
            (0..).take_while(|number| table.set(&format!("{number:06}"), Some(length)).is_ok());
        assert_eq!(taken.count(), room);
        assert_eq!(table.set("others", Some(length)), Err(Rejection::Full));
        assert_eq!(table.set("others", None), Ok(None));
        table.set("000000", Some(length)).unwrap();
        table.set("000001", None).unwrap();
        table.set("others", Some(length)).unwrap();

        let (mut items, mut is_last) = table.keys.list("0", None);
        assert!(!is_last);
        while !is_last {
            let more;
            (more, is_last) = table.keys.list("0", Some(&items.last().unwrap().key));
            items.extend(more);
        }
        assert!(items.len() == room - 1 && items.is_sorted_by(|a, b| a.key < b.key));
    }
}
