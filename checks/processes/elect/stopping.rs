//! The program is stopped whatever becomes of `elect` and its watchdog.

use std::fs;

use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};

use super::controller::{
    STUBBORN, await_gone, await_tenure_after, await_words, elect, file, stat, watchdog,
};
use crate::harness::{ONE, eventually};
use crate::needs;

#[test]
fn when_elect_is_killed_every_process_gets_sigterm_and_then_sigkill() {
    let Some(()) = needs::or_skip(needs::proc()) else { return };
    let cluster = ONE.start();
    // `timeout` moves to a process group of its own.
    let script = format!("trap 'echo > termed' TERM; timeout 600 {STUBBORN}");
    let holder = elect(&cluster, "--ttl 30s", &script);
    let act = await_tenure_after(&cluster, 0);
    let fields = stat(act.process).unwrap();
    assert_ne!(fields[2], fields[3], "its group is not the program's");
    holder.signal(Signal::KILL);
    await_gone(act.process);
    assert!(fs::exists(file(&cluster, "termed")).unwrap());
}

#[test]
fn when_the_group_of_elect_is_frozen_the_program_stops_and_starts_again_afterwards() {
    let Some(()) = needs::or_skip(needs::proc()) else { return };
    let cluster = ONE.start();
    let holder = elect(&cluster, "--ttl 2s", STUBBORN);
    let (group, mut token) = (Pid::from_child(&holder.child), 0);
    for signal in [Signal::STOP, Signal::TSTP] {
        let act = await_tenure_after(&cluster, token);
        kill_process_group(group, signal).unwrap();
        await_gone(act.process);
        kill_process_group(group, Signal::CONT).unwrap();
        token = act.token;
    }
    await_tenure_after(&cluster, token);
    await_words(&holder, "lost it, as it was not renewed in time");
}

#[test]
fn when_the_watchdog_is_killed_the_program_dies_with_it() {
    let Some(()) = needs::or_skip(needs::proc()) else { return };
    let cluster = ONE.start();
    let holder = elect(&cluster, "--ttl 10m", STUBBORN);
    let mut token = 0;
    for what_befalls_elect in [Signal::CONT, Signal::STOP] {
        let act = await_tenure_after(&cluster, token);
        holder.signal(what_befalls_elect);
        kill_process(watchdog(&holder).unwrap(), Signal::KILL).unwrap();
        await_gone(act.process);
        holder.signal(Signal::CONT);
        token = act.token;
    }
    let act = await_tenure_after(&cluster, token);
    await_words(&holder, "lost it, as its watchdog died");

    let watchdog = watchdog(&holder).unwrap();
    holder.signal(Signal::STOP);
    kill_process(watchdog, Signal::KILL).unwrap();
    holder.signal(Signal::KILL);
    await_gone(act.process);
}

#[test]
fn a_watchdog_that_is_frozen_is_woken() {
    let Some(()) = needs::or_skip(needs::proc()) else { return };
    let cluster = ONE.start();
    let holder = elect(&cluster, "--ttl 10m", STUBBORN);
    await_tenure_after(&cluster, 0);
    let watchdog = watchdog(&holder).unwrap();
    let is_stopped = || stat(watchdog).unwrap()[0] == "T";
    holder.signal(Signal::STOP);
    let elect = Pid::from_child(&holder.child);
    eventually("elect is frozen", || (stat(elect).unwrap()[0] == "T").then_some(()));
    kill_process(watchdog, Signal::STOP).unwrap();
    eventually("it is frozen", || is_stopped().then_some(()));
    holder.signal(Signal::CONT);
    eventually("it is woken", || (!is_stopped()).then_some(()));
    kill_process(watchdog, Signal::KILL).unwrap();
}

#[test]
fn a_program_that_is_frozen_loses_the_lease() {
    let Some(()) = needs::or_skip(needs::proc()) else { return };
    let cluster = ONE.start();
    let holder = elect(&cluster, "--ttl 2s", STUBBORN);
    eventually("it is frozen while it holds the lease", || {
        let act = await_tenure_after(&cluster, 0);
        kill_process_group(getpgid(Some(act.process)).ok()?, Signal::STOP).ok()?;
        await_gone(act.process);
        await_tenure_after(&cluster, act.token);
        holder.stderr().contains("lost it, as the program was frozen").then_some(())
    });
}
