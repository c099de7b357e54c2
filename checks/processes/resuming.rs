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

#[test]
fn a_gateway_that_was_killed_learns_where_it_stands_and_sends_only_the_rest() {
    let cluster = ONE.start();
    let mut crashed = cluster.spawn("submit --session gateway");
    crashed.write(numbered(0..5_000)).await_lines(1);
    drop(crashed);

    let mut gateway = cluster.spawn("submit --session gateway --continue");
    gateway.await_lines(1);
    let standing = String::from_utf8(gateway.stdout()).unwrap();
    let committed = standing.strip_prefix("committed\t").unwrap().trim().parse().unwrap();
    gateway.write(numbered(committed..6_000)).finish().exits(0);
    cluster.assert_outputs(numbered(0..6_000));
    let standing = cluster.run("submit --session gateway --continue --json").exits(0).json();
    assert_eq!(standing["committed"], 6_000);
}

#[test]
fn input_may_begin_at_any_message_that_leaves_no_gap() {
    let cluster = ONE.start();
    let from = |first: usize, last| {
        cluster.run_with(&format!("submit --session day --from {first}"), numbered(first..=last))
    };
    from(1, 10).exits(0);
    from(12, 15).exits(2).says("next message is number 11");
    from(5, 9).exits(2).says("only 9");
    assert_eq!(from(8, 12).exits(0).labels().len(), 2);
    assert_eq!(from(13, 15).exits(0).labels().len(), 3);
    cluster.assert_outputs(numbered(1..=15));
}

#[test]
fn a_run_that_continued_is_resumed_from_where_it_began() {
    let cluster = ONE.start();
    cluster.run_with("submit --session day", numbered(0..3)).exits(0);
    let mut submit = cluster.spawn("submit --session day --continue --timeout 2s");
    submit.write(numbered(3..5)).await_lines(3);
    cluster.freeze("a1");
    submit.write(numbered(5..7)).await_end().exits(1).says("--from 4 in place of --continue");
    cluster.thaw("a1");
    cluster.run_with("submit --session day --from 4", numbered(3..7)).exits(0);
    cluster.assert_outputs(numbered(0..7));
}
