//! Three controllers write to one file through kills, freezes and partitions.
//!
//! `DIARCHY_MISHAPS=60 cargo test --test processes elect::turmoil -- --nocapture` makes a long run,
//! which is also held to the ttl plus 1 s and so needs a machine that is not overloaded.

use std::env;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::controller::{
    STUBBORN, await_grid, await_spell_after, elect_through, is_running, spells, watchdog,
};
use crate::harness::{Process, THREE};
use crate::needs;

const TTL: Duration = Duration::from_secs(2);
const IDS: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    Kill,
    Freeze,
    Partition,
    KillWithSequencer,
    KillWithWatchdog,
}

const MISHAPS: [Mishap; 5] = {
    use Mishap::*;
    [Kill, Freeze, Partition, KillWithSequencer, KillWithWatchdog]
};

#[test]
fn spells_never_overlap() {
    let Some(()) = needs::or_skip(needs::proc()) else { return };
    let asked = env::var("DIARCHY_MISHAPS").ok().map(|count| count.parse().unwrap());
    let mut cluster = THREE.start();
    let ways = IDS.map(|id| cluster.relayed_client(id));
    let start = |cluster: &_, at: usize| {
        let flags = format!("--as {} --ttl {TTL:?}", IDS[at]);
        Process::spawn(elect_through(cluster, &ways[at].0, &flags, STUBBORN))
    };
    let mut controllers = [0, 1, 2].map(|at| start(&cluster, at));
    let mut slowest = [Duration::ZERO; MISHAPS.len()];

    for round in 0..asked.unwrap_or(MISHAPS.len()) {
        let (kind, sequencer) = (round % MISHAPS.len(), cluster.holder("sequencer"));
        let grid = await_grid(&cluster, "one acts and two wait", |grid| {
            let has_acted = spells(&cluster).last().is_some_and(|act| grid["token"] == act.token);
            has_acted && grid["waiting"].as_array().is_some_and(|waiting| waiting.len() == 2)
        });
        let at = IDS.iter().position(|&id| grid["holder"]["id"] == id).unwrap();
        let (act, victim) = (await_spell_after(&cluster, 0), &controllers[at]);
        let (group, watchdog) = (Pid::from_child(&victim.child), watchdog(victim));

        let began = Instant::now();
        match MISHAPS[kind] {
            Mishap::Freeze => kill_process_group(group, Signal::STOP).unwrap(),
            Mishap::Partition => ways[at].1.lose(100),
            Mishap::Kill => victim.signal(Signal::KILL),
            Mishap::KillWithSequencer => {
                victim.signal(Signal::KILL);
                cluster.kill(&sequencer);
            }
            Mishap::KillWithWatchdog => {
                victim.signal(Signal::STOP);
                watchdog.map(|watchdog| kill_process(watchdog, Signal::KILL));
                victim.signal(Signal::KILL);
            }
        }
        await_spell_after(&cluster, act.token);
        slowest[kind] = slowest[kind].max(began.elapsed());
        assert!(!is_running(act.process), "the last program outlives {:?}", MISHAPS[kind]);

        match MISHAPS[kind] {
            Mishap::Freeze => kill_process_group(group, Signal::CONT).unwrap(),
            Mishap::Partition => ways[at].1.lose(0),
            _ => controllers[at] = start(&cluster, at),
        }
        cluster.start_all();
    }
    await_spell_after(&cluster, 0);
    println!("{} spells, none overlapping; with a ttl of {TTL:?}:", spells(&cluster).len());
    for (mishap, time) in MISHAPS.iter().zip(slowest) {
        println!("the slowest takeover after {mishap:?} took {time:.2?}");
    }
    assert!(asked.is_none() || slowest.iter().all(|&time| time <= TTL + Duration::from_secs(1)));
}
