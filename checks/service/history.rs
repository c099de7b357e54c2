//! The rosters that the state remembers, their notes, and the histograms.

use std::sync::Arc;
use std::time::Duration;

use diarchy::protocol::{Entry, Index, Kind, Member, NodeId, Roster, RosterReason, Term, Time};
use diarchy::service::{
    Election, HISTORY_KEPT, Internal, KeyedRequest, Latencies, Note, Operation, Record,
};

use crate::replica::{ALICE, Replica};

const A1: NodeId = NodeId::new(1);

fn append_roster(replica: &mut Replica) -> Index {
    let [name, site, address] = ["a1", "a", "h:1"].map(String::from);
    let member = Member { id: A1, name, site, address, standby: false, incarnation: None };
    let roster = Arc::new(Roster::founding(vec![member], 1, "a".into()));
    replica.index += 1;
    let entry = Entry { term: replica.term, time: Time(5), kind: Kind::Roster(roster) };
    replica.service.apply(replica.index, &entry, &mut replica.outputs).unwrap();
    replica.index
}

fn append_note(replica: &mut Replica, roster: Index, note: &[u8]) {
    assert_eq!(replica.apply_bytes(Internal::Note(roster).encode(note)).unwrap(), None);
}

fn records(replica: &Replica) -> Vec<Arc<Record>> {
    let mut records: Vec<Arc<Record>> = Vec::new();
    loop {
        let page = replica
            .service
            .coordination()
            .history()
            .page(records.last().map_or(Index::ZERO, |it| it.index));
        if page.records.is_empty() {
            return records;
        }
        records.extend(page.records);
    }
}

/// Term 1 has both its notes, and a second roster with none. Term 2 has none.
fn two_terms() -> Replica {
    let mut replica = Replica::new();
    let first = append_roster(&mut replica);
    append_roster(&mut replica);
    append_note(&mut replica, first, b"\x00\x01\x00\x01\x00\x00");
    append_note(&mut replica, first, b"\x01\x02\x00");
    append_note(&mut replica, first, b"\x63 of a later release");
    replica.term = Term(2);
    append_roster(&mut replica);
    replica
}

#[test]
fn notes_attach_to_their_roster_and_one_without_any_still_shows() {
    let records = records(&two_terms());
    let outline = records.iter().map(|it| (it.index, it.is_election, it.why, it.paused));
    let noted = (Index(1), true, Some(RosterReason::Elected), Some(Duration::from_secs(2)));
    assert_eq!(
        Vec::from_iter(outline),
        [noted, (Index(2), false, None, None), (Index(6), true, None, None)]
    );
    assert_eq!(records[0].election, Some(Election { lost: None, credentials: Vec::new() }));
    assert_eq!((records[0].sequencer, records[2].sequencer), (Some(A1), None));
    assert_eq!(postcard::to_stdvec(&Note::Paused(Duration::from_secs(2))).unwrap(), [1, 2, 0]);
}

#[test]
fn history_and_keys_are_pinned_in_the_image() {
    let mut original = two_terms();
    original.apply(ALICE, Operation::Once(KeyedRequest { key: [1; 16], message: [2; 16] }), "x");
    let image = original.service.snapshot().unwrap();
    assert_eq!((image.len(), crc32c::crc32c(&image)), (224, 2_440_446_663));
    let mut restored = Replica::new();
    restored.service.restore(&image).unwrap();
    assert_eq!(records(&restored), records(&original));
}

#[test]
fn only_the_latest_are_kept_and_the_rest_are_counted() {
    let mut replica = Replica::new();
    (0..HISTORY_KEPT + 3).for_each(|_| _ = append_roster(&mut replica));
    let records = records(&replica);
    assert_eq!(
        (records.len(), records[0].index, records[0].is_election),
        (HISTORY_KEPT, Index(4), false)
    );
    assert_eq!(replica.service.coordination().history().page(Index::ZERO).forgotten, 3);
}

#[test]
fn a_latency_falls_in_the_first_bucket_that_reaches_it() {
    let mut latencies = Latencies::default();
    [0, 32, 33, 64, 65, 1 << 24, (1 << 24) + 1].into_iter().for_each(|it| latencies.add(it));
    let used = latencies.buckets().into_iter().filter(|&(_, count)| count > 0);
    assert_eq!(Vec::from_iter(used), [(32e-6, 2), (64e-6, 2), (128e-6, 1), (16.777_216, 1)]);
    assert_eq!(latencies.count(), 7);
}
