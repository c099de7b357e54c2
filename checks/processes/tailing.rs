//! What `tail` prints, and when it ends.

use std::io::{self, BufRead, BufReader};

use serde_json::{Value, json};

use crate::harness::{ONE, Process, THREE, numbered, terminal};

#[test]
fn it_starts_after_a_position() {
    let cluster = ONE.start();
    let indexes = cluster.run_with("submit", numbered(0..5)).exits(0).labels();
    let after = |index: &str| cluster.run(&format!("tail --after {index}.0")).exits(0).bodies();
    assert_eq!(after(&indexes[1]), numbered(2..5).as_bytes());
    assert_eq!(after(&indexes[4]), b"");
}

#[test]
fn json_carries_any_bytes_and_no_output_can_forge_a_line() {
    let cluster = ONE.start();
    let session = cluster.client().session().unwrap();
    let messages: [&[u8]; 3] = ["a\n9.0\t\"b\u{9b}".as_bytes(), b"\xff\0", b""];
    let [text, binary, empty] = messages
        .map(|message| format!("{}.0", session.submit(message).unwrap().wait().unwrap().index));

    let printed = cluster.run("tail --json").exits(0).text();
    assert!(!printed.contains('\u{9b}'));
    let records: Vec<Value> =
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let expected = [
        json!({"position": text, "output": "a\n9.0\t\"b\u{9b}"}),
        json!({"position": binary, "output": null, "hex": "ff00"}),
        json!({"position": empty, "output": ""}),
    ];
    assert_eq!(records, expected);
    assert_eq!(cluster.run("tail").exits(0).labels(), [text, binary, empty]);
}

#[test]
fn a_terminal_is_shown_control_characters_and_does_not_get_them() {
    let cluster = ONE.start();
    cluster.run_with("submit", b"\x1b[2J\x07\r\xc2\x9b\xff\xe2\x80\xae caf\xc3\xa9\n").exits(0);
    let (screen, terminal) = terminal();
    Process::spawn_to(cluster.command("tail"), Some(terminal.into())).finish().exits(0);
    let line = BufReader::new(screen).lines().next().unwrap().unwrap();
    assert_eq!(line.split_once('\t').unwrap().1, r"\u{1b}[2J\u{7}\r\u{9b}\xff\u{202e} café");
}

#[test]
fn without_a_majority_only_a_named_node_can_be_read() {
    let mut cluster = THREE.start();
    cluster.run_with("submit", numbered(0..50)).exits(0);
    cluster.assert_outputs(numbered(0..50));
    cluster.kill("a1");
    cluster.kill("a2");
    cluster.await_status("a3 is alone", |status| {
        status["reason"].as_str().is_some_and(|reason| reason.contains("no majority"))
    });
    cluster.run("tail --timeout 300ms").exits(1).says("--node");
    cluster.run("tail --timeout 300ms --node a1").exits(1).says("a1 does not answer");
    assert_eq!(cluster.run("tail --node a3").exits(0).bodies(), numbered(0..50).as_bytes());
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let cluster = ONE.start();
    for words in ["submit", "tail", "tail --json", "status", "load --seconds 0.05"] {
        let (_, closed) = io::pipe().unwrap();
        let mut process = Process::spawn_to(cluster.command(words), Some(closed.into()));
        assert_eq!(process.write("one\n").finish().exits(0).stderr, "", "{words}");
    }
}

#[test]
fn a_follower_with_nothing_to_print_notices_that_its_reader_has_gone() {
    let cluster = ONE.start();
    cluster.run_with("submit", "one\n").exits(0);
    let (reader, writer) = io::pipe().unwrap();
    let mut follower = Process::spawn_to(cluster.command("tail --follow"), Some(writer.into()));
    assert!(BufReader::new(reader).lines().next().unwrap().unwrap().ends_with("\tone"));
    assert_eq!(follower.await_end().exits(0).stderr, "");
}
