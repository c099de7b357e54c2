//! Applications that run as a child process, well and badly.

use std::process::Command;
use std::time::Duration;

use diarchy::service::{Application, MAX_MESSAGE, Outputs, Upcoming};
use diarchy::{apps::Child, protocol::Index, protocol::Time};

use crate::{apply, reply};

const PATIENCE: Duration = Duration::from_secs(60);

fn accounts() -> Child {
    let mut python = Command::new("python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/checks/examples/accounts.py"));
    Child::spawn(python, PATIENCE).unwrap()
}

fn failure(script: &str, message: &[u8], patience: Duration) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]);
    let mut child = Child::spawn(shell, patience).unwrap();
    let mut outputs = Outputs::default();
    outputs.begin(Index(1));
    child.apply(message, &mut outputs).unwrap_err().to_string()
}

#[test]
fn the_python_example_applies_snapshots_restores_and_takes_settings() {
    let (mut first, mut second) = (accounts(), accounts());
    assert_eq!(apply(&mut first, "zoë 50"), ("ok".into(), vec!["zoë 50".into()]));
    for bad in [&b""[..], b"zo\xff 1", b"a\nb\nc", &[b'9'; MAX_MESSAGE]] {
        assert_eq!(reply(&mut first, bad), "rejected: write NAME AMOUNT");
    }
    second.restore(&first.snapshot().unwrap().encode().unwrap()).unwrap();
    assert!(reply(&mut second, "zoë -60").starts_with("rejected"));
    second.configure(r#"{"overdraft":10}"#).unwrap();
    assert_eq!(apply(&mut second, "zoë -60").1, ["zoë -10"]);
}

#[test]
fn each_way_of_failing_is_named() {
    for (script, cause) in [
        ("exit 3", "ended"),
        ("read -r _; printf 'ok 5\\nab'", "ended"),
        ("read -r _; printf 'error 7\\nno room'", "said: no room"),
        ("read -r _; echo Starting up", "wrote \"Starting up\\n\""),
        ("read -r _; echo ok -1", "wrote \"ok -1\\n\""),
        ("read -r _; echo output 99999999999999; exec cat /dev/zero", "more than 256 MiB"),
    ] {
        let said = failure(script, b"", PATIENCE);
        assert!(said.contains(cause), "{script}: {said}");
    }
}

#[test]
fn a_child_that_neither_answers_nor_reads_is_given_up() {
    for message in [&b""[..], &[0; MAX_MESSAGE]] {
        let said = failure("exec sleep 600", message, Duration::from_millis(50));
        assert_eq!(said, "asked to apply, the child process was silent for 50ms");
    }
}

#[test]
fn a_child_may_open_its_input_and_output_by_name() {
    let mut shell = Command::new("sh");
    shell.args(["-c", "read -r word _ < /dev/stdin; printf 'ok 5\\n%s' $word > /dev/stdout; cat"]);
    assert_eq!(reply(&mut Child::spawn(shell, PATIENCE).unwrap(), b""), "apply");
}

/// What a program that opts in leaves, after answering a message with these frames.
fn with_context(frames: &[(&str, &str)]) -> Result<Outputs, String> {
    let frames: String =
        frames.iter().map(|(word, body)| format!("{word} {}\n{body}", body.len())).collect();
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"printf 'ok 7\ncontext%sok 0\n' "$0"; cat > /dev/null"#, &frames]);
    let (mut child, mut outputs) = (Child::spawn(shell, PATIENCE).unwrap(), Outputs::default());
    child.configure("{}").unwrap();
    child.apply(b"", &mut outputs).map(|_| outputs).map_err(|why| why.to_string())
}

#[test]
fn a_timers_id_may_have_spaces_and_its_time_may_be_out_of_range() {
    let frames = [("timer", "a b 7"), ("timer", "c -1"), ("timer", "d 99999999999999999999")];
    let outputs = with_context(&[&frames[..], &[("cancel", "e")]].concat()).unwrap();
    let due =
        [("a b", Some(Time(7))), ("c", Some(Time::ZERO)), ("d", Some(Time::MAX)), ("e", None)];
    assert_eq!(outputs.timer_changes(), due.map(|(id, time)| (id.into(), time)));
    for bad in ["a", "a ", "a 1.5", "a 1e6"] {
        assert!(with_context(&[("timer", bad)]).unwrap_err().contains("whole number"), "{bad}");
    }
}

#[test]
fn a_program_must_opt_in_before_it_writes_a_topic() {
    assert!(failure("printf 'topic 1\\na'; cat", b"", PATIENCE).contains("the body `context`"));
}

fn send_ahead(child: &mut Child, index: u64, message: &[u8]) -> bool {
    child.send_ahead(Upcoming { index: Index(index), time: Time::ZERO, sender: None, message })
}

/// It echoes each message a hundred times over, and flushes as `flush` says.
fn echo(flush: &str) -> Child {
    let script = format!(
        "import os, sys
i, o = sys.stdin.buffer, sys.stdout.buffer
while header := i.readline():
    body = i.read(int(header.split()[1]))
    if body == b'fatal': os._exit(1)
    o.write(b'ok %d\\n%s' % (100 * len(body), 100 * body))
    if {flush}: o.flush()"
    );
    let mut python = Command::new("python3");
    python.args(["-c", &script]).env_remove("PYTHONUNBUFFERED");
    Child::spawn(python, PATIENCE).unwrap()
}

fn apply_at(child: &mut Child, index: u64, message: &[u8]) -> Result<Vec<u8>, String> {
    let mut outputs = Outputs::default();
    outputs.begin(Index(index));
    child.apply(message, &mut outputs).map(Vec::from).map_err(|why| why.to_string())
}

#[test]
fn messages_sent_ahead_are_answered_in_order_though_both_pipes_fill() {
    let (mut child, message) = (echo("True"), |index: u64| format!("{index:08}").into_bytes());
    let last = (1..).take_while(|&it| send_ahead(&mut child, it, &message(it))).last().unwrap();
    assert!(last > 1000, "{last}");
    for index in 1..=last + 1 {
        assert_eq!(apply_at(&mut child, index, &message(index)), Ok(message(index).repeat(100)));
    }
}

#[test]
fn after_a_failure_the_messages_that_were_sent_ahead_go_one_at_a_time() {
    let mut child = echo("False");
    assert!([(1, "a"), (2, "b"), (3, "fatal")].iter().all(|it| send_ahead(
        &mut child,
        it.0,
        it.1.as_bytes()
    )));
    assert!(apply_at(&mut child, 1, b"a").unwrap_err().contains("ended"));
    child.respawn().unwrap();
    assert!(!send_ahead(&mut child, 1, b"a") && !send_ahead(&mut child, 3, b"fatal"));
    assert!(send_ahead(&mut child, 4, b"c"));
}
