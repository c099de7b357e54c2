//! `elect` and `leases` when nothing fails but the program.

use std::fs;
use std::io::Write;
use std::process::Command;

use rustix::process::Signal;

use super::controller::{
    STUBBORN, await_gone, await_grid, await_tenure_after, await_waiting, await_words, elect, file,
    is_running,
};
use crate::harness::{ONE, eventually, terminal};
use crate::needs;

/// Only a lease that is freed can pass on within a test's patience.
const LONG: &str = "--ttl 10m";

#[test]
fn the_lease_is_freed_when_the_program_ends_and_a_failure_counts_against_it() {
    let cluster = ONE.start();
    let echo = r#"echo "token $DIARCHY_TOKEN"; read -r code; exit "$code""#;
    let start = |flags: &str| elect(&cluster, &format!("{LONG} {flags}"), echo);
    let mut flaky = start("--as flaky --priority 9");
    await_words(&flaky, "token");
    let mut first = start("--as first");
    let grid = await_waiting(&cluster, &["first"]);
    assert_eq!(
        flaky.write("7\n").await_end().exits(7).text(),
        format!("token {}\n", grid["token"])
    );

    await_words(&first, "holding it");
    let (_flaky, _steady) = (start("--as flaky --priority 9"), start("--as steady --priority -1"));
    let later = await_waiting(&cluster, &["steady", "flaky"]);
    assert!(later["token"].as_u64() > grid["token"].as_u64());
    assert_eq!(
        cluster.run("leases").exits(0).text(),
        format!(
            "lease\tid\tstate\ttoken\tprogress\tfaults\tpriority\n\
             grid\tfirst\tholding\t{}\t0\t0\t0\n\
             grid\tsteady\twaiting\t-\t0\t0\t-1\n\
             grid\tflaky\twaiting\t-\t0\t1\t9\n",
            later["token"]
        )
    );
    first.write("0\n").await_end().exits(0);
    await_grid(&cluster, "another holds it", |grid| {
        grid["token"].as_u64() > later["token"].as_u64()
    });
}

#[test]
fn progress_is_read_from_a_file_and_outranks_priority() {
    let cluster = ONE.start();
    let holder = elect(&cluster, "--ttl 10m --as holder", "read -r _");
    await_words(&holder, "holding it");
    let _proud = elect(&cluster, "--ttl 10m --as proud --priority 9", "true");
    let keen = elect(&cluster, "--ttl 10m --as keen --progress-file progress", "true");
    await_waiting(&cluster, &["proud", "keen"]);
    fs::write(file(&cluster, "progress"), "\u{feff}42\r\n").unwrap();
    await_waiting(&cluster, &["keen", "proud"]);

    fs::write(file(&cluster, "progress"), "4.5").unwrap();
    await_words(&keen, "keeping the last progress: progress must hold one whole number");
    assert_eq!(await_waiting(&cluster, &["keen", "proud"])["waiting"][0]["progress"], 42);
    elect(&cluster, "--progress-file progress", "true").finish().exits(2).says("one whole number");
}

#[test]
fn what_the_program_leaves_behind_is_stopped_before_the_lease_is_freed() {
    let Some(()) = needs::or_skip(needs::proc()) else { return };
    let cluster = ONE.start();
    let leaves_early = STUBBORN.replace("& wait", "& read -r _; kill -KILL $$");
    let mut first = elect(&cluster, "--ttl 10s", &leaves_early);
    let act = await_tenure_after(&cluster, 0);
    let _second = elect(&cluster, "--ttl 10s", STUBBORN);
    first.finish().exits(128 + 9);
    assert!(!is_running(act.process));
    await_tenure_after(&cluster, act.token);
}

#[test]
fn signals_are_passed_on_and_the_lease_is_kept_while_the_program_winds_down() {
    let cluster = ONE.start();
    let polite = "trap 'echo reloading' USR1; trap 'echo winding; read -r _; exit 3' TERM
                  echo ready; while [ -e cluster.toml ]; do sleep 0.05; done";
    let mut holder = elect(&cluster, "--ttl 10m --as polite", polite);
    await_words(&holder, "ready");
    let mut waiter = elect(&cluster, "--ttl 10m --as waiter", "true");
    await_waiting(&cluster, &["waiter"]);
    holder.signal(Signal::USR1);
    await_words(&holder, "reloading");
    holder.signal(Signal::TERM);
    await_words(&holder, "winding");

    waiter.signal(Signal::INT);
    assert_eq!(waiter.await_end().code, None, "it ends by the signal");
    assert_eq!(await_waiting(&cluster, &[])["holder"]["id"], "polite");
    holder.finish().exits(3);
    cluster.run("leases grid").exits(1).says("no controller is registered");
}

#[test]
fn a_second_signal_kills_a_program_that_ignores_the_first() {
    let Some(()) = needs::or_skip(needs::proc()) else { return };
    let cluster = ONE.start();
    let mut holder = elect(&cluster, LONG, &format!("trap 'echo no' INT; {STUBBORN}; wait"));
    let act = await_tenure_after(&cluster, 0);
    holder.signal(Signal::INT);
    await_words(&holder, "no\n");
    holder.signal(Signal::TERM);
    holder.await_end().exits(128 + 9);
    assert!(!is_running(act.process));
}

#[test]
fn on_a_terminal_the_program_reads_the_keys_and_ctrl_c_stops_it() {
    let Some(()) = needs::or_skip(needs::proc().and(needs::setsid())) else { return };
    let cluster = ONE.start();
    let (mut keyboard, terminal) = terminal();
    let script = "read -r word; echo $word > heard; read -r _";
    let elect = cluster.command("elect grid --ttl 10m -- sh -c");
    let mut command = Command::new("setsid");
    command.arg("--ctty").arg(elect.get_program()).args(elect.get_args()).arg(script);
    let mut child = command.current_dir(cluster.client_folder()).stdin(terminal).spawn().unwrap();

    keyboard.write_all(b"hello\n").unwrap();
    let heard = || fs::read_to_string(file(&cluster, "heard")).ok();
    eventually("the program has read", || heard().filter(|word| word == "hello\n"));
    keyboard.write_all(b"\x03").unwrap();
    await_gone(rustix::process::Pid::from_child(&child));
    assert_eq!(child.wait().unwrap().code(), None);
    cluster.run("leases grid").exits(1);
}

#[test]
fn a_watcher_is_told_of_each_change_and_of_no_renewal() {
    let cluster = ONE.start();
    let watcher = cluster.spawn("leases grid --follow --json");
    watcher.await_lines(1);
    let mut holder = elect(&cluster, "--ttl 10m --as x", "read -r _; exit 0");
    await_words(&watcher, r#""holder":{"id":"x""#);
    cluster.run("elect other -- true").exits(0);
    holder.finish().exits(0);
    let text = eventually("the lease is seen to go", || {
        String::from_utf8(watcher.stdout()).ok().filter(|text| text.ends_with("{\"leases\":[]}\n"))
    });
    assert_eq!(text.matches(r#""holder":{"#).count(), 1, "{text}");
}

#[test]
fn mistakes_are_refused_before_any_wait() {
    let cluster = ONE.create();
    for (words, complaint) in [
        ("elect grid -- no-such-program", "no such executable file"),
        ("elect grid -- /etc/passwd", "no such executable file"),
        ("elect grid --ttl 1ms -- true", "a ttl is from 100ms to 1h"),
        ("elect gr\tid -- true", "a lease name is"),
        ("elect grid --as= -- true", "a contender's id is"),
        ("elect grid", "<COMMAND>"),
        ("leases gr\tid", "a lease name is"),
    ] {
        cluster.run(words).exits(2).says(complaint);
    }
    cluster.run("leases --timeout 100ms").exits(1).says("no node answers");
    let waiting = cluster.spawn("elect grid --ttl 1s -- true");
    await_words(&waiting, "a failover of the cluster may outlast");
    await_words(&waiting, "waiting: no node answers");
}
