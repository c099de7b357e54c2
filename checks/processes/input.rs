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
