//! What risk lets through.

use diarchy::apps::Risk;
use diarchy::service::Application;

use crate::{apply, reply, restored};

const NEW: &str = "1,1,7,100,500,1";
const STILL_OPEN: &str = "rejected: order 7 is still open";

#[test]
fn an_id_is_taken_until_its_order_has_ended() {
    for ending in
        [&["1,3,7,1,500,1"][..], &["1,2,7,40,500,1", "1,4,7,60,500,1"], &["1,2,7,101,500,1"]]
    {
        let mut risk = Risk::default();
        assert_eq!(apply(&mut risk, NEW), ("ok".into(), vec![NEW.into()]));
        for row in ending {
            risk = restored(&mut risk);
            assert_eq!(apply(&mut risk, NEW), (STILL_OPEN.into(), vec![]));
            assert_eq!(reply(&mut risk, row), "ok");
        }
        assert_eq!(reply(&mut risk, NEW), "ok");
    }
}

#[test]
fn the_limits_are_inclusive_and_hold_for_every_row_that_can_trade() {
    let over_shares = "rejected: 100001 shares is over the limit of 100000 an order";
    let over_dollars = "rejected: $100000010 is over the limit of $100000000 an order";
    for kind in [1, 4] {
        let risk = &mut Risk::default();
        assert_eq!(reply(risk, format!("1,{kind},7,100001,1,1")), over_shares);
        assert_eq!(reply(risk, format!("1,{kind},7,100000,10000001,1")), over_dollars);
        assert!(reply(risk, format!("1,{kind},7,99999,{},1", i64::MAX)).contains("over the limit"));
        assert_eq!(reply(risk, format!("1,{kind},7,100000,10000000,1")), "ok");
    }
}

#[test]
fn settings_replace_all_earlier_ones_and_a_slip_is_refused() {
    let risk = &mut Risk::default();
    risk.configure(r#"{"max_shares":99}"#).unwrap();
    assert!(reply(risk, NEW).contains("limit of 99 an order"));
    risk.configure(r#"{"max_dollars":4}"#).unwrap();
    assert_eq!(reply(risk, NEW), "rejected: $5 is over the limit of $4 an order");
    for slip in [r#"{"max_share":1}"#, r#"{"max_shares":-1}"#, r#"{"max_dollars":"5"}"#] {
        assert!(
            risk.configure(slip).unwrap_err().to_string().contains("max_shares and max_dollars")
        );
    }
}

#[test]
fn the_image_is_pinned() {
    let mut risk = Risk::default();
    reply(&mut risk, NEW);
    assert_eq!(risk.snapshot().unwrap().encode().unwrap(), [1, 14, 100]);
}
