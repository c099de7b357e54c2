//! The order book, against worked cases and a plainer version.

use diarchy::apps::{Matching, Risk};
use diarchy::protocol::{Index, Time};
use diarchy::service::{Application, Output, Outputs};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{apply, outputs, restored};

#[test]
fn the_best_price_trades_first_and_then_the_earliest() {
    let book = &mut Matching::default();
    let asks = "1,1,1,10,102,-1\n1,1,2,10,101,-1\n1,1,3,10,101,-1\n1,1,4,10,103,-1\n1,2,2,4,101,-1";
    assert_eq!(outputs(book, asks), [""; 0]);
    assert_eq!(
        outputs(book, "1,1,5,30,102,1"),
        ["trade,2,6,101", "trade,3,10,101", "trade,1,10,102"]
    );
    // The four shares that were left have rested; those that an execution leaves do not.
    assert_eq!(outputs(book, "1,4,5,9,102,1\n1,1,6,1,102,1"), ["trade,5,4,102"]);
    assert_eq!(outputs(book, "1,3,4,10,103,-1\n1,3,99,1,1,1\n1,1,7,5,200,1"), [""; 0]);
}

#[test]
fn the_image_is_pinned() {
    let mut book = Matching::default();
    apply(&mut book, "1,1,7,100,50,-1");
    let image = book.snapshot().unwrap().encode().unwrap();
    assert_eq!(image, [0, 1, 50, 1, 14, 100, 50, 1, 14, 1, 50, 1, 1]);
}

/// Each output after its topic.
fn sent(book: &mut Matching, member: &str, row: &str) -> Vec<String> {
    let mut outputs = Outputs::default();
    outputs.begin_with(Index(1), Time::ZERO, Some(member));
    book.apply(row.as_bytes(), &mut outputs).unwrap();
    let line = |it: Output| format!("{} {}", it.topic, it.bytes.escape_ascii());
    outputs.take(Index(1)).outputs().map(line).collect()
}

#[test]
fn each_member_is_told_of_its_own_orders_and_cannot_touch_anothers() {
    let book = &mut Matching::default();
    assert_eq!(sent(book, "ann", "1,1,7,10,50,-1"), ["reports/ann/ accepted,7,10,50"]);
    let book = &mut restored(book);
    for row in ["1,3,7,1,1,1", "1,2,7,1,1,1", "1,1,7,1,1,1"] {
        assert_eq!(sent(book, "bo", row), [r"reports/bo/ rejected,order 7 is another member\'s"]);
    }
    let filled = [
        "reports/bo/ accepted,8,4,60",
        "trades/ trade,7,4,50",
        "reports/ann/ fill,7,4,50",
        "reports/bo/ fill,8,4,50",
    ];
    assert_eq!(sent(book, "bo", "1,1,8,4,60,1"), filled);
    assert_eq!(sent(book, "ann", "1,2,7,1,1,1"), ["reports/ann/ cancelled,7,1"]);
    assert_eq!(sent(book, "default", "1,3,7,1,1,1"), ["reports/ann/ cancelled,7,5"]);
    assert_eq!(sent(book, "default", "1,1,7,1,50,-1"), [""; 0]);
    assert_eq!(sent(book, "default", "1,1,9,1,50,1"), ["trades/ trade,7,1,50"]);
}

#[test]
fn each_listed_symbol_has_a_book_and_a_topic() {
    let (book, settings) = (&mut Matching::default(), r#"{"symbols": ["A", "AB"], "other": 1}"#);
    assert!(apply(book, "1,1,1,5,50,-1,A").0.ends_with("price, side), and this has 7"));
    book.configure(settings).unwrap();
    assert_eq!(outputs(book, "1,1,1,5,50,-1,A\n1,1,2,5,50,1,AB"), [""; 0]);
    assert_eq!(apply(book, "1,1,3,5,50,1,C").0, "rejected: the symbol \"C\" is not listed");
    assert!(apply(book, "1,1,3,5,50,1").0.ends_with("side, symbol), and this has 6"));
    let book = &mut restored(book);
    book.configure(settings).unwrap();
    assert_eq!(sent(book, "default", "1;1;3;2;50;1; \"A\""), ["trades/A/ trade,1,2,50,A"]);
    assert!(book.configure(r#"{"symbols": ["A/B"]}"#).unwrap_err().to_string().contains("A/B"));

    let risk = &mut Risk::default();
    risk.configure(r#"{"symbols": ["A"]}"#).unwrap();
    assert_eq!(outputs(risk, "1,1,1,5,50,-1,A\n1,1,2,5,50,1,AB"), ["1,1,1,5,50,-1,A"]);
}

/// Type, id, size, price and side.
type Row = (i64, i64, i64, i64, i64);

/// One list, in order of arrival.
fn plainly(book: &mut Vec<Row>, (kind, id, mut size, price, side): Row) -> Vec<String> {
    let mut trades = Vec::new();
    for resting in book.iter_mut().filter(|resting| resting.1 == id && kind <= 3) {
        resting.2 -= if kind == 2 { size } else { resting.2 };
    }
    let side = if kind == 4 { -side } else { side };
    while size > 0 && (kind == 1 || kind == 4) {
        let crossing =
            book.iter_mut().filter(|it| it.2 > 0 && it.4 != side && it.3 * side <= price * side);
        let Some(best) = crossing.min_by_key(|it| it.3 * side) else { break };
        let fill = size.min(best.2);
        trades.push(format!("trade,{},{fill},{}", best.1, best.3));
        (best.2, size) = (best.2 - fill, size - fill);
    }
    book.extend((kind == 1).then_some((kind, id, size, price, side)));
    trades
}

fn row() -> impl Strategy<Value = Row> {
    let kind = prop_oneof![3 => Just(1), 2 => 2..=5_i64];
    (kind, 0..30_i64, 1..20_i64, 95..105_i64, prop_oneof![Just(1), Just(-1)])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn it_trades_as_a_plain_list_does_across_restores(rows in prop::collection::vec(row(), 0..200)) {
        let (mut book, mut list) = (Matching::default(), Vec::new());
        for row @ (kind, id, size, price, side) in rows {
            let trades = apply(&mut book, format!("1,{kind},{id},{size},{price},{side}")).1;
            prop_assert_eq!(trades, plainly(&mut list, row));
            if id < 3 {
                book = restored(&mut book);
            }
        }
    }
}
