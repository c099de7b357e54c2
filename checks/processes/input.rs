//! What `submit` takes for a message, and what it refuses.

use std::fs;

use crate::harness::{ONE, Process, diarchy, numbered};

#[test]
fn line_ends_marks_and_blank_lines_are_no_part_of_a_message() {
    let cluster = ONE.start();
    let file = cluster.client_folder().join("saved on windows.csv");
    fs::write(&file, "\u{feff}one\r\n\r\n \t\n two, \r\n\n\u{feff}three").unwrap();
    let mut submit = cluster.command("submit");
    submit.arg(file);
    assert_eq!(Process::spawn(submit).finish().exits(0).bodies(), b"ok\nok\nok\n");
    cluster.run_with("submit", "").exits(0);
    cluster.run_with("submit", b"\xff\xfe\0a\tb\rc\x1b[2J\n").exits(0);
    cluster.assert_outputs(b"one\n two, \nthree\n\xff\xfe\0a\tb\rc\x1b[2J\n");
}

#[test]
fn input_whose_lines_are_unclear_is_refused_with_the_cause() {
    let cluster = ONE.create();
    cluster.run_with("submit", "one\rtwo\r").exits(2).says("carriage returns");
    cluster.run_with("submit", b"\xff\xfeo\0n\0e\0\n\0").exits(2).says("UTF-16");
}

#[test]
fn json_carries_any_bytes_in_and_what_tail_prints_can_be_submitted() {
    let cluster = ONE.start();
    let escaped = serde_json::json!({ "message": "\0".repeat(1 << 20) });
    let lines = [r#"{"message": "two\nlines "}"#, "", r#"{"hex": "00Ff0a"}"#, r#"{"message": ""}"#];
    let input = format!("\u{feff}{}\r\n{escaped}", lines.join("\r\n"));
    let replies = cluster.run_with("submit --json", input).exits(0).text();
    cluster.run_with("submit --json", cluster.run("tail --json").stdout).exits(0);

    let tail = cluster.client().tail(Default::default()).unwrap();
    let outputs: Vec<_> = tail.map(Result::unwrap).collect();
    let messages = [&b"two\nlines "[..], b"\0\xff\n", b"", &[0; 1 << 20]].repeat(2);
    assert!(outputs.iter().map(|output| &output.bytes[..]).eq(messages));
    let expected = outputs.iter().zip(1..=4).map(|(output, number)| {
        format!("{{\"number\":{number},\"index\":{},\"reply\":\"ok\"}}\n", output.position.index)
    });
    assert_eq!(replies, expected.collect::<String>());
}

#[test]
fn a_json_line_that_is_no_message_stops_the_input_there() {
    let cluster = ONE.start();
    let too_long = format!(r#"{{"hex": "{}"}}"#, "00".repeat((1 << 20) + 1));
    let cases = [
        ("buy 10", "not a JSON object"),
        (r#"["a", null]"#, "not a JSON object"),
        (r#"{"mesage": "a"}"#, "neither"),
        (r#"{"message": "a", "hex": "61"}"#, "both"),
        (r#"{"message": 7}"#, "expected a string"),
        (r#"{"hex": "6"}"#, "hex is bad"),
        (r#"{"message": "a"} {"message": "b"}"#, "trailing"),
        (&too_long, "1 MiB"),
    ];
    for (line, cause) in cases {
        let input = format!("{{\"message\": \"before\"}}\n{line}\n{{\"message\": \"after\"}}\n");
        cluster.run_with("submit --json", input).exits(2).says("line 2").says(cause);
    }
    cluster.assert_outputs("before\n".repeat(cases.len()));
}

#[test]
fn a_line_is_sent_as_soon_as_it_is_read() {
    let cluster = ONE.start();
    let mut submit = cluster.spawn("submit");
    for line in 0..3 {
        submit.write(numbered([line])).await_lines(line + 1);
    }
    submit.finish().exits(0);
    cluster.assert_outputs(numbered(0..3));
}

#[test]
fn a_line_past_the_limit_is_refused_before_it_ends_and_those_before_it_commit() {
    let cluster = ONE.start();
    let longest = "x".repeat(1 << 20);
    cluster.run_with("submit", format!("\u{feff}{longest}\r\n")).exits(0);
    cluster.run_with("submit", format!("{longest}x\nafter\n")).exits(2).says("line 1 is longer");

    let mut submit = cluster.spawn("submit");
    let refused = submit.write(format!("before\n\n{longest}and more")).await_end();
    assert_eq!(refused.exits(2).says("line 3 is longer").bodies(), b"ok\n");
    cluster.assert_outputs(format!("{longest}\nbefore\n"));
}

#[test]
fn bad_usage_and_bad_files_exit_2() {
    let cluster = ONE.create();
    for (words, cause) in [
        ("submit no-such-file", "no-such-file"),
        ("submit /", "cannot read"),
        ("submit --timeout soon", "soon"),
        ("submit --session @x", "@1234"),
        ("submit --continue", "--session"),
        ("submit --session day --from 0", "--from"),
        ("submit --session day --from 2 --continue", "cannot be used with"),
        ("tail --after 12", "INDEX.ORDINAL"),
        ("tail --node nobody", "a1"),
        ("load --size 1048577", "--size"),
        ("load --clients 0", "--clients"),
        ("load --rate NaN", "--rate"),
        ("load --seconds 0", "--seconds"),
        ("load --clients 2 --connections 3", "--connections"),
    ] {
        assert_eq!(cluster.run(words).exits(2).says(cause).text(), "");
    }
    fs::remove_file(cluster.client_folder().join("client.key")).unwrap();
    for command in ["submit", "tail", "status", "load"] {
        cluster.run(command).exits(2).says("client.key");
        let elsewhere = diarchy([command.into(), cluster.host("nowhere")]);
        Process::spawn(elsewhere).finish().exits(2).says("cluster.toml");
    }
}
