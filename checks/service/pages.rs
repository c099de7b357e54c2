//! However outputs are cut into pages, a reader gets each once.

use diarchy::{
    protocol::Index,
    service::{Outputs, Page, Position},
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// For each entry, its outputs.
type Entries = Vec<Vec<Vec<u8>>>;

fn entries() -> impl Strategy<Value = Entries> {
    vec(vec(vec(any::<u8>(), 0..200), 0..4), 1..12)
}

/// The page, and what it should hold.
fn write(entries: &Entries) -> (Page, Vec<(Position, Vec<u8>)>) {
    let (mut outputs, mut expected) = (Outputs::default(), Vec::new());
    for (index, entry) in (1..).zip(entries) {
        outputs.begin(Index(index));
        for (ordinal, output) in (0..).zip(entry) {
            outputs.push(output);
            expected.push((Position { index: Index(index), ordinal }, output.clone()));
        }
    }
    (outputs.take(Index(entries.len() as u64)), expected)
}

fn read(page: &Page) -> Vec<(Position, Vec<u8>)> {
    page.outputs().map(|output| (output.position, output.bytes.into())).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn after_gives_exactly_what_follows(entries in entries(), index in 0..14_u64, ordinal in 0..5_u32) {
        let ((page, mut expected), position) = (write(&entries), Position { index: Index(index), ordinal });
        expected.retain(|&(at, _)| at > position);
        prop_assert_eq!(read(&page.after(position)), expected);
        prop_assert!(page.after(position).reached >= position);
    }

    #[test]
    fn pages_of_any_size_join_into_the_whole(entries in entries(), limit in 0..600_usize) {
        let (whole, expected) = write(&entries);
        let mut pages = vec![whole.clone().up_to(limit)];
        while let Some(last) = pages.last().filter(|last| last.reached < whole.reached) {
            prop_assert!(pages.len() <= expected.len() && last.records.len() < limit + 210);
            pages.push(whole.after(last.reached).up_to(limit));
        }
        prop_assert_eq!(Page::join(&pages), Some(whole));
    }
}

#[test]
fn a_position_reads_as_it_prints() {
    for position in [Position { index: Index(17), ordinal: 2 }, Position::end_of(Index::MAX)] {
        assert_eq!(position.to_string().parse(), Ok(position));
    }
    for text in ["", "17", "17.", ".0", "-1.0", "1.2.3", "1.4294967296"] {
        assert!(text.parse::<Position>().is_err(), "{text}");
    }
}
