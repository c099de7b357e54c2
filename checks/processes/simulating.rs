//! `simulate -- PROGRAM`, on programs that are sound and flawed.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::harness::{Finished, ONE, Process, diarchy};

const FLAWED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/checks/processes/flawed.py");
const ACCOUNTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/checks/examples/accounts.py");

/// As Windows saves it. Only its line 4 shows any flaw.
const MESSAGES: &str = "\u{feff}hello\r\n\r\nquote\r\norder 10 é\r\nbye";

/// The interpreter itself: a run starts it dozens of times, and a version manager's shim is slow.
fn python() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let asked =
            Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
        String::from_utf8(asked.unwrap().stdout).unwrap()
    });
    PATH.trim()
}

fn simulate(messages: impl AsRef<[u8]>, more: &[&str], program: &[&str]) -> Finished {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, messages).unwrap();
    let mut command = diarchy(["simulate", "--messages"]);
    command.arg(file.path()).args(more).arg("--").args(program).env_remove("PYTHONHASHSEED");
    Process::spawn(command).finish()
}

fn finding(flaw: &str, seeds: &str) -> Value {
    let run =
        simulate(MESSAGES, &["--seeds", seeds, "--json"], &[python(), "-S", FLAWED, flaw]).exits(1);
    let finding: Value = serde_json::from_str(run.text().lines().next().unwrap()).unwrap();
    assert_eq!((&finding["line"], &finding["message"]), (&4.into(), &"order 10 é".into()));
    finding
}

#[test]
fn a_sound_program_passes() {
    let run = simulate(
        "alice 50\nbob 5\nalice -70\nnonsense\n",
        &["--seeds=1..5"],
        &[python(), "-S", ACCOUNTS],
    );
    run.exits(0).says("4 of 4 seeds pass: 800 messages from 4 of 4 lines");
}

#[test]
fn each_flaw_of_a_snapshot_is_told_apart() {
    let flaws = [
        ("left-out", "after a restart from a snapshot"),
        ("snapshot-changes", "once a snapshot has been taken"),
        ("configure-resets", "the same settings have been given again"),
        ("restore-adds", "after a running program has restored"),
    ];
    for (flaw, words) in flaws {
        let finding = finding(flaw, "1..4");
        assert_eq!(finding["property"], "snapshots");
        assert!(finding["sentence"].as_str().unwrap().contains(words), "{flaw}: {finding}");
    }
}

#[test]
fn the_clock_and_chance_are_found_at_the_first_message_that_uses_them() {
    for flaw in ["seconds", "date", "chance", "hash-order"] {
        let finding = finding(flaw, "4..5");
        assert_eq!(finding["property"], "deterministic", "{flaw}: {finding}");
        assert_eq!(finding["lines_sent"], serde_json::json!([1, 3, 4]), "{flaw}");
    }
}

#[test]
fn a_measure_of_elapsed_time_is_found() {
    assert_eq!(finding("elapsed", "0..1")["property"], "deterministic");
}

#[test]
fn a_rare_chance_is_not_blamed_on_a_snapshot() {
    assert_eq!(finding("rare", "1..9")["property"], "deterministic");
}

#[test]
fn a_crash_names_its_message_and_shows_what_the_program_said() {
    let run = simulate(MESSAGES, &["--seeds=0..1"], &[python(), "-S", FLAWED, "crash"]).exits(1);
    let run = run.says("seed 0 fails keeps-running: message 3 of the run, from line 4");
    run.says("message: order 10 é\n").says("ValueError: an order at last");
}

#[test]
fn the_settings_come_from_a_cluster_file() {
    let cluster = ONE.create();
    cluster.edit_file("a1", "[app_settings]", "[app_settings]\nlimit = 5");
    let (dir, program) = (cluster.host("a1"), [python(), "-S", FLAWED, "settings"]);
    simulate(MESSAGES, &["--seeds=1..2", "--cluster", dir.to_str().unwrap()], &program).exits(0);
    simulate(MESSAGES, &["--seeds=1..2"], &program).exits(2).says("asked to configure");
}

#[test]
fn bad_usage_is_explained() {
    let program = [python(), "-S", ACCOUNTS];
    simulate("\n \n", &[], &program).exits(2).says("holds no message");
    simulate(b"\xff\xfea\0b\0\n\0", &[], &program).exits(2).says("UTF-16");
    simulate(MESSAGES, &[], &["./no-such-program"]).exits(2).says("cannot run ./no-such-program");
    simulate(MESSAGES, &[], &[]).exits(2).says("PROGRAM");
    simulate(MESSAGES, &["--lying-disks"], &program).exits(2).says("cannot be used with");
}

#[test]
fn timers_fire_and_they_and_topics_are_compared() {
    let run = |line: &str, flawed: &str| {
        let program = format!("import os\n{}", crate::timers::EXAMPLE.replace(line, flawed));
        simulate("in a 0\nin b 5\ndrop b\n", &["--seeds=4..5"], &[python(), "-S", "-c", &program])
    };
    run("due/", "due/").exits(0);
    let topic = "the topic of output 1 of the timer \"a\" before it was";
    run("\"due/\"", "str(os.getpid())").exits(1).says("fails deterministic").says(topic);
    run("\"timer\", f\"{name}", "\"timer\", f\"{os.getpid()}").exits(1).says("change of timers 1");
}

#[test]
fn the_messages_come_from_the_senders_named() {
    let program = crate::timers::EXAMPLE
        .replace("match message", "assert context['sender'] != 'bo'\n    match message");
    let run = |senders| {
        simulate("drop a\n", &["--seeds=1..2", senders], &[python(), "-S", "-c", &program])
    };
    run("--senders=ann,default,ann").exits(0);
    run("--senders=ann,bo").exits(1).says("keeps-running");
    run("--senders=a/b").exits(2).says("a client's name is");
}
