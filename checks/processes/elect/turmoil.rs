//! Three controllers write to one file through kills, freezes and partitions.
//!
//! `DIARCHY_MISHAPS=60 cargo test --test processes elect::turmoil -- --nocapture` makes a long run,
//! which is also held to the ttl plus 1 s and so needs a machine that is not overloaded.

use std::env;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::controller::{
    STUBBORN, await_grid, await_tenure_after, elect_through, is_running, tenures, watchdog,
};
use crate::harness::{Process, THREE};
use crate::needs;

const TTL: Duration = Duration::from_secs(2);
const IDS: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    Freeze,
    Partition,
    KillWithSequencer,
    KillWithWatchdog,
}

const FAULTS: [Fault; 5] = {
    use Fault::*;
    [Kill, Freeze, Partition, KillWithSequencer, KillWithWatchdog]
};

#[test]
fn tenures_never_overlap() {
    let Some(()) = needs::or_skip(needs::proc()) else { return };
    let asked = env::var("DIARCHY_MISHAPS").ok().map(|count| count.parse().unwrap());
    let mut cluster = THREE.start();
    let ways = IDS.map(|id| cluster.relayed_client(id));
    let start = |cluster: &_, at: usize| {
        let flags = format!("--as {} --ttl {TTL:?}", IDS[at]);
        Process::spawn(elect_through(cluster, &ways[at].0, &flags, STUBBORN))
    };
    let mut controllers = [0, 1, 2].map(|at| start(&cluster, at));
    let mut slowest = [Duration::ZERO; FAULTS.len()];

    for round in 0..asked.unwrap_or(FAULTS.len()) {
        let (kind, sequencer) = (round % FAULTS.len(), cluster.holder("sequencer"));
        let grid = await_grid(&cluster, "one acts and two wait", |grid| {
            let has_acted = tenures(&cluster).last().is_some_and(|act| grid["token"] == act.token);
            has_acted && grid["waiting"].as_array().is_some_and(|waiting| waiting.len() == 2)
        });
        let at = IDS.iter().position(|&id| grid["holder"]["id"] == id).unwrap();
        let (act, victim) = (await_tenure_after(&cluster, 0), &controllers[at]);
        let (group, watchdog) = (Pid::from_child(&victim.child), watchdog(victim));

        let began = Instant::now();
        match FAULTS[kind] {
            Fault::Freeze => kill_process_group(group, Signal::STOP).unwrap(),
            Fault::Partition => ways[at].1.lose(100),
            Fault::Kill => victim.signal(Signal::KILL),
            Fault::KillWithSequencer => {
                victim.signal(Signal::KILL);
                cluster.kill(&sequencer);
            }
            Fault::KillWithWatchdog => {
                victim.signal(Signal::STOP);
                watchdog.map(|watchdog| kill_process(watchdog, Signal::KILL));
                victim.signal(Signal::KILL);
            }
        }
        await_tenure_after(&cluster, act.token);
        slowest[kind] = slowest[kind].max(began.elapsed());
        assert!(!is_running(act.process), "the last program outlives {:?}", FAULTS[kind]);

        match FAULTS[kind] {
            Fault::Freeze => kill_process_group(group, Signal::CONT).unwrap(),
            Fault::Partition => ways[at].1.lose(0),
            _ => controllers[at] = start(&cluster, at),
        }
        cluster.start_all();
    }
    await_tenure_after(&cluster, 0);
    println!("{} tenures, none overlapping; with a ttl of {TTL:?}:", tenures(&cluster).len());
    for (fault, time) in FAULTS.iter().zip(slowest) {
        println!("the slowest takeover after {fault:?} took {time:.2?}");
    }
    assert!(asked.is_none() || slowest.iter().all(|&time| time <= TTL + Duration::from_secs(1)));
}
