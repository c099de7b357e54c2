//! Envelopes survive encoding, and no bytes upset the decoder.

use std::sync::Arc;

use bytes::Bytes;
use diarchy::protocol::{
    Credential, Entry, Envelope, Incarnation, Index, Kind, LogSlice, Member, Message, NodeId,
    NodeSet, Roster, Term, Time, Txid,
};
use diarchy::wire::codec::{
    DecodeError, ENVELOPE_TAG, decode, decode_envelope, encode, encode_envelope,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn roster(name: String) -> Kind {
    let (site, address) = ("s".into(), "h:1".into());
    let member =
        Member { id: NodeId::new(1), name, site, address, standby: false, incarnation: None };
    Kind::Roster(Arc::new(Roster::founding(vec![member], 1, "s".into())))
}

fn envelope(message: Message) -> Envelope {
    Envelope { from: NodeId::new(2), incarnation: Incarnation(300), message }
}

fn sync(kinds: Vec<Kind>) -> Envelope {
    let entries =
        kinds.into_iter().map(|kind| Entry { term: Term(7), time: Time(9), kind }).collect();
    let slice =
        LogSlice { previous: Txid { term: Term(6), index: Index(5) }, entries, commit: Index(4) };
    envelope(Message::Sync { term: Term(7), slice })
}

fn envelopes() -> impl Strategy<Value = Envelope> {
    let command = vec(any::<u8>(), 0..300).prop_map(|bytes| Kind::Command(bytes.into()));
    let entry = (any::<u64>(), any::<u64>(), prop_oneof![4 => command, 1 => ".*".prop_map(roster)]);
    let entries = vec(
        entry.prop_map(|(term, time, kind)| Entry { term: Term(term), time: Time(time), kind }),
        0..8,
    );
    (any::<(u64, u64, bool)>(), entries, 0..19_usize).prop_map(
        |((term, index, flag), entries, which)| {
            let (txid, round) = (Txid { term: Term(term), index: Index(index) }, term);
            let slice = LogSlice { previous: txid, entries: entries.into(), commit: Index(index) };
            let credential = Credential {
                round: Term(round),
                txid,
                backed: flag,
                standby: !flag,
                faults: index as u32,
                preferred: flag,
            };
            let messages = [
                Message::Credential { credential, reply: flag },
                Message::Endorse { round: Term(round), txid },
                Message::RequestVote { term: Term(term), txid },
                Message::Vote { term: Term(term), txid },
                Message::Sync { term: Term(term), slice: slice.clone() },
                Message::Ack { term: Term(term), index: Index(index), aside: flag },
                Message::Reject { term: Term(term), hint: Index(index) },
                Message::Commit { term: Term(term), index: Index(index) },
                Message::Offer { term: Term(term), base: txid },
                Message::Handover { term: Term(term), to: NodeId::new(index as u8 % 64) },
                Message::Fetch { round: Term(round), after: Index(index) },
                Message::Copy { round: Term(round), last: txid, slice },
                Message::Inquire { nonce: index, term: Term(term) },
                Message::Testify {
                    nonce: index,
                    term: Term(term),
                    granted: flag,
                    last: txid,
                    voters: NodeSet::of(NodeId::new(63)),
                    sure: !flag,
                },
                Message::Canvass { term: Term(term), successor: NodeId::new(index as u8 % 64) },
                Message::Support { term: Term(term) },
                Message::KeepAlive { term: Term(term) },
                Message::Probe { nonce: index },
                Message::LogEnd { nonce: index, last: txid },
            ];
            envelope(messages[which].clone())
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn an_envelope_comes_back_the_same(envelope in envelopes()) {
        prop_assert_eq!(decode(&encode(&envelope)), Ok(envelope.clone()));
        prop_assert_eq!(decode_envelope(&encode_envelope(&envelope)), Ok(envelope));
    }

    #[test]
    fn a_cut_or_lengthened_envelope_is_refused(envelope in envelopes(), cut: prop::sample::Index) {
        let bytes = encode_envelope(&envelope);
        prop_assert!(decode_envelope(&bytes.slice(..cut.index(bytes.len()))).is_err());
        let longer = Bytes::from([&bytes[..], &[0]].concat());
        prop_assert_eq!(decode_envelope(&longer), Err(DecodeError::Trailing(1)));
    }

    #[test]
    fn any_bytes_give_an_error_or_a_sound_envelope(
        envelope in envelopes(),
        changes in vec(any::<(prop::sample::Index, u8)>(), 1..6),
        noise in vec(any::<u8>(), 0..40),
    ) {
        let mut changed = encode_envelope(&envelope).to_vec();
        changes.iter().for_each(|(place, byte)| *place.get_mut(&mut changed) = *byte);
        for bytes in [changed, [&[ENVELOPE_TAG], &noise[..]].concat(), noise] {
            if let Ok(envelope) = decode_envelope(&bytes.into()) {
                prop_assert_eq!(decode_envelope(&encode_envelope(&envelope)), Ok(envelope));
            }
        }
    }
}

#[test]
fn the_bytes_of_format_one_are_pinned() {
    let samples = [
        (
            envelope(Message::Ack { term: Term(7), index: Index(128), aside: true }),
            "0002ac020507800101",
        ),
        (sync(vec![Kind::Command("hi".into())]), "0002ac0204070605000401070900026869"),
        (
            sync(vec![roster("a".into())]),
            "0002ac020407060500040107090101010161017303683a3100000200010101730001",
        ),
    ];
    for (envelope, bytes) in samples {
        assert_eq!(hex::encode(encode_envelope(&envelope)), bytes);
    }
}

#[test]
fn commands_are_slices_of_the_received_buffer() {
    let bytes = encode_envelope(&sync(vec![Kind::Command(vec![1; 128].into()); 2000]));
    let Message::Sync { slice, .. } = decode_envelope(&bytes).unwrap().message else {
        panic!("not a Sync")
    };
    assert_eq!(slice.entries.len(), 2000);
    for entry in slice.entries.iter() {
        assert!(
            matches!(&entry.kind, Kind::Command(command) if bytes.as_ptr_range().contains(&command.as_ptr()))
        );
    }
}

#[test]
fn a_huge_count_another_tag_and_trailing_bytes_are_refused() {
    let empty = encode_envelope(&sync(Vec::new()));
    let huge = [&empty[..empty.len() - 1], &encode(&(u64::MAX / 2))].concat();
    assert_eq!(decode_envelope(&huge.into()), Err(DecodeError::NotAnEnvelope));
    let retagged = [&[ENVELOPE_TAG + 1], &empty[1..]].concat();
    assert_eq!(decode_envelope(&retagged.into()), Err(DecodeError::NotAnEnvelope));
    assert_eq!(decode::<u8>(&[1, 2, 3]), Err(DecodeError::Trailing(2)));
    assert!(decode::<Vec<u64>>(&encode(&(u64::MAX / 2))).is_err());
}
