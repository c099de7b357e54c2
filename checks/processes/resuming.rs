//! A run of `submit` that stopped is taken up again.

use crate::harness::{ONE, numbered};

#[test]
fn a_named_session_skips_what_has_committed_and_refuses_other_input() {
    let mut cluster = ONE.start();
    cluster.run_with("submit --session day", numbered(0..10)).exits(0);
    cluster.kill_all();
    cluster.start_all();

    cluster.run_with("submit --session day", numbered(1..20)).exits(2).says("differs");
    cluster.run_with("submit --session day", numbered(0..9)).exits(2).says("only 9");
    cluster.run_with("submit --session day", "").exits(2).says("only 0");
    assert_eq!(cluster.run_with("submit --session day", numbered(0..10)).exits(0).text(), "");
    let resaved = numbered(0..15).replace('\n', "\r\n\r\n");
    assert_eq!(cluster.run_with("submit --session day", resaved).exits(0).labels().len(), 5);
    cluster.assert_outputs(numbered(0..15));
}

#[test]
fn a_run_that_is_killed_is_finished_by_the_next() {
    let cluster = ONE.start();
    let mut first = cluster.spawn("submit --session day");
    first.write(numbered(0..10_000)).await_lines(1);
    drop(first);
    cluster.run_with("submit --session day", numbered(0..12_000)).exits(0);
    cluster.assert_outputs(numbered(0..12_000));
}

#[test]
fn a_timeout_names_the_lines_in_doubt_and_how_to_resume() {
    let cluster = ONE.start();
    let mut submit = cluster.spawn("submit --timeout 4s");
    submit.write(numbered(0..3)).await_lines(3);
    cluster.freeze("a1");
    let stopped =
        submit.write(numbered(3..6)).await_end().exits(1).says("lines 4 to 6 are in doubt");
    cluster.thaw("a1");

    let resume =
        format!("submit {}", stopped.stderr[stopped.stderr.find("--session @").unwrap()..].trim());
    cluster.run_with(&resume, numbered(1..9)).exits(2).says("differs");
    cluster.run_with(&resume, numbered(0..9)).exits(0);
    cluster.assert_outputs(numbered(0..9));
}

#[test]
fn a_second_run_takes_the_session_and_the_first_is_told() {
    let cluster = ONE.start();
    let mut first = cluster.spawn("submit --session day");
    first.write(numbered(0..2)).await_lines(2);
    cluster.run_with("submit --session day", numbered(0..4)).exits(0);
    first.write("something else\n").finish().exits(1).says("taken over");
    cluster.assert_outputs(numbered(0..4));
}

#[test]
fn a_session_that_is_gone_is_refused_and_never_taken_for_new() {
    let cluster = ONE.start();
    cluster.run_with("submit --session @999999", "one\n").exits(1).says("expired");
    cluster.assert_outputs("");
}

#[test]
fn with_no_node_up_nothing_is_in_doubt() {
    let submit = ONE.create().run_with("submit --timeout 200ms", "one\n");
    submit.exits(1).says("no node answers").says("No line is in doubt");
}
