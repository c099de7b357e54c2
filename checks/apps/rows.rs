//! Order files as people save them.

use diarchy::apps::{Matching, Risk};

use crate::{apply, outputs, reply};

const CLEAN: &str =
    "34200.5,1,7,100,5853300,-1\n34201.25,1,8,30,5853400,1\n34202,4,7,20,5853300,-1";

fn trades(lines: &str) -> Vec<String> {
    outputs(&mut Matching::default(), &outputs(&mut Risk::default(), lines).join("\n"))
}

#[test]
fn every_way_of_saving_gives_the_same_trades() {
    let each_row =
        |change: &dyn Fn(&str) -> String| CLEAN.lines().map(|row| change(row) + "\n").collect();
    let variants: [String; 14] = [
        CLEAN.into(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n\r\n"),
        format!("AAPL orders,,,,,\nTime,Type,Order ID,Size,Price,Direction\n{CLEAN}\n,,,,,"),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , "),
        each_row(&|row| format!("\"{}\"", row.replace(',', "\",\"").replace('.', ","))),
        each_row(&|row| format!("{row},,")),
        CLEAN.replace("-1", "\u{2212}1"),
        CLEAN.replace("-1", "(1)"),
        CLEAN.replace("-1", "1-"),
        CLEAN.replace("00,-1", "00.0,-1.0"),
    ];
    for variant in variants {
        assert_eq!(trades(&variant), ["trade,7,30,5853300", "trade,7,20,5853300"], "{variant}");
    }
}

#[test]
fn a_row_that_cannot_be_read_is_rejected_with_the_cause() {
    for (row, cause) in [
        ("", "6 fields"),
        ("1,1,7,100,5853300", "this has 5"),
        ("0,1,1,7,100,5853300,1", "this has 7"),
        ("time,type,id,size,price,side", "the time \"time\""),
        ("1,8,7,100,5853300,1", "the type 8"),
        ("1,1,x,100,5853300,1", "the order id \"x\""),
        ("1,1,7,\"1,000\",5853300,1", "the size \"1,000\""),
        ("1;1;7;1.000;5853300;1", "the size \"1.000\""),
        ("1,1,7,0,5853300,1", "the size 0"),
        ("1,2,7,-5,5853300,1", "the size -5"),
        ("1,1,7,100,585.33,1", "1/10,000 dollar"),
        ("1,1,7,100,99999999999999999999,1", "18 plain digits"),
        ("1,1,7,100,5853300,0", "the side 0"),
        ("1,1,7,100,5853300,\u{1b}[2J", "the side \"?[2J\""),
    ] {
        let (said, outputs) = apply(&mut Risk::default(), row);
        assert!(said.starts_with("rejected: ") && said.contains(cause), "{row}: {said}");
        assert_eq!((outputs.len(), reply(&mut Matching::default(), row)), (0, said));
    }
}

#[test]
fn a_reply_is_short_whatever_the_row() {
    for row in [vec![0xff; 1 << 20], [&[b'x'; 1 << 20][..], b",1,1,1,1,1"].concat(), vec![b'"'; 99]]
    {
        let said = reply(&mut Risk::default(), row);
        assert!(said.starts_with("rejected: ") && said.len() < 200, "{said}");
    }
}

#[test]
fn halts_auctions_and_hidden_executions_pass_and_trade_nothing() {
    let rows = "1,1,7,100,500,1\n2,7,0,0,-1,-1\n3,6,-1,500,500,-1\n4,5,0,100,500,1";
    assert_eq!(outputs(&mut Risk::default(), rows).join("\n"), rows);
    assert_eq!(trades(rows), [""; 0]);
}
