//! What the pre-election is worth, against Raft with pre-vote, on virtual time.
//!
//! `cargo bench --features raft --bench election` prints the tables of `docs/elections.md`.

#[path = "election/raft_cluster.rs"]
mod raft_cluster;

use std::collections::BTreeMap;
use std::time::Duration;

use diarchy::models::{Happening, Playback};
use diarchy::protocol::{Effect, Event, Message, NodeId, NodeSet, Settings, Term};
use diarchy::simulation::{ClusterPlan, Dice, Fault, Harm, Plan, Target, Weather, Workload};
use itertools::Itertools;

const T: Duration = Duration::from_millis(100);
const DISK_TIME: Duration = Duration::from_millis(1);
const SIZES: [u8; 5] = [3, 5, 7, 9, 15];
const TRIALS: u64 = 200;

/// No failover may take longer, in T.
const PATIENCE: u32 = 40;

/// One failover, the same for both systems.
#[derive(Clone, Copy)]
struct Trial {
    seed: u64,
    nodes: u8,
    /// Node n is in site n modulo this.
    sites: u8,
    weather: Weather,
    /// In percent, from the leader's death on.
    loss: u32,
}

/// From the leader's death to the first commit of a later term.
#[derive(Default)]
struct Failover {
    time: Duration,
    /// How far the term rose.
    rounds: u64,
    messages: u64,
    /// Some term had two candidates.
    is_split: bool,
    winner: u8,
}

impl Trial {
    /// At any point between two heartbeats.
    fn death(&self, after: Duration) -> Duration {
        after + Dice::new(self.seed, 1000).up_to(T / 4)
    }

    fn plan(&self, settings: Settings, death: Duration) -> Plan {
        let in_site = |site| (0..self.nodes).filter(|node| node % self.sites == site).count() as u8;
        let sites = (0..self.sites).map(in_site).collect_vec();
        let settings = Settings { timeout: T, resizing: false, ..settings };
        let cluster = ClusterPlan::new(&sites, 0, settings, &Workload::default());
        let mut plan =
            Plan::quiet(self.seed, ClusterPlan { disk_time: DISK_TIME, ..cluster }, death);
        plan.weather = self.weather;
        plan.faults = vec![
            fault(death, Duration::MAX, Harm::Kill, Target::Sequencer),
            fault(death, Duration::MAX, Harm::Lose(self.loss), Target::Nodes),
        ];
        plan
    }

    fn diarchy(&self) -> Failover {
        let death = self.death(4 * T);
        failover(self.plan(Settings::default(), death), death)
    }
}

fn fault(at: Duration, lasts: Duration, harm: Harm, target: Target) -> Fault {
    Fault { at, lasts, cluster: 0, target, harm }
}

/// Most need only a short run, and a longer one begins in the same way.
fn failover(plan: Plan, death: Duration) -> Failover {
    let within = |patience| watch(&Plan { calm: death + patience * T, ..plan.clone() }, death);
    within(3).or_else(|| within(PATIENCE)).expect("it fails over in time")
}

fn watch(plan: &Plan, death: Duration) -> Option<Failover> {
    let (outcome, recordings) = plan.record();
    assert_eq!(outcome.failure, None, "seed {}", plan.seed);
    let (mut playback, mut seen) = (Playback::new(&recordings[0]), Failover::default());
    let (mut old_term, mut candidates) = (Term::ZERO, BTreeMap::<_, NodeSet>::new());
    while let Some(moment) = playback.advance().unwrap().filter(|it| it.time() < plan.calm) {
        let committed = playback.invariants().committed().term;
        if moment.time() < death || moment.what == Happening::Stop {
            old_term = committed;
            continue;
        }
        if committed > old_term {
            let is_split = candidates.values().any(|nodes| nodes.len() > 1);
            return Some(Failover {
                time: moment.time() - death,
                rounds: committed - old_term,
                is_split,
                ..seen
            });
        }
        for effect in playback.effects() {
            if let Effect::Send { to, message } = effect {
                seen.messages += to.len() as u64;
                if let Message::RequestVote { term, .. } = message {
                    let nodes = candidates.entry(*term).or_default();
                    *nodes = nodes.with(moment.node);
                }
            } else if let Effect::Report(Event::Elected { .. }) = effect {
                seen.winner = moment.node.number();
            }
        }
    }
    None
}

fn row(nodes: u8, system: &str, failovers: &[Failover]) {
    let mean = |of: fn(&Failover) -> u64| {
        failovers.iter().map(of).sum::<u64>() as f64 / failovers.len() as f64
    };
    let times = failovers.iter().map(|it| it.time).sorted().collect_vec();
    let time =
        |percent: usize| times[(times.len() * percent).div_ceil(100) - 1].div_duration_f64(T);
    println!(
        "| {nodes} | {system} | {:.1}% | {:.2} | {:.0} | {:.2} | {:.2} |",
        100.0 * mean(|it| it.is_split.into()),
        mean(|it| it.rounds),
        mean(|it| it.messages),
        time(50),
        time(99),
    );
}

fn compare(title: &str, like: Trial) {
    println!("\n{title}\n");
    println!(
        "| nodes | system | two candidates | terms used | messages | median, in T | p99, in T |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    for nodes in SIZES {
        let all = |run: &dyn Fn(Trial) -> Failover| {
            (0..TRIALS).map(|seed| run(Trial { seed, nodes, ..like })).collect_vec()
        };
        row(nodes, "diarchy", &all(&|trial| trial.diarchy()));
        row(nodes, "Raft, T to 2 T", &all(&|trial| raft_cluster::failover(trial, 2 * T)));
        row(nodes, "Raft, T to 1.25 T", &all(&|trial| raft_cluster::failover(trial, T * 5 / 4)));
    }
}

/// One follower has crashed twice and caught up again. Then the leader dies.
fn flaky(like: Trial) {
    println!("\nHow often the flaky follower is elected\n");
    println!("| nodes | with the fault count | without it | Raft |");
    println!("| --- | --- | --- | --- |");
    for nodes in SIZES {
        let share = |wins: &dyn Fn(Trial, u8) -> bool| {
            let follower = |seed| 1 + (seed % u64::from(nodes - 1)) as u8;
            let won =
                (0..TRIALS).filter(|&seed| wins(Trial { seed, nodes, ..like }, follower(seed)));
            100.0 * won.count() as f64 / TRIALS as f64
        };
        let diarchy = |recovery_time| {
            share(&|trial, flaky| {
                let death = trial.death(5 * T);
                let mut plan = trial.plan(Settings { recovery_time, ..Settings::default() }, death);
                let crash = |at| fault(at, T / 4, Harm::Kill, Target::Node(NodeId::new(flaky)));
                plan.faults.extend([2 * T, 3 * T].map(crash));
                failover(plan, death).winner == flaky
            })
        };
        // With so short a recovery time, each fault is forgotten at once.
        let (with, without) = (diarchy(Duration::from_secs(60)), diarchy(Duration::from_millis(1)));
        // A Raft follower that has caught up is like any other.
        let raft = share(&|trial, flaky| raft_cluster::failover(trial, 2 * T).winner == flaky);
        println!("| {nodes} | {with:.1}% | {without:.1}% | {raft:.1}% |");
    }
}

fn main() {
    let weather = Weather::fair(Duration::from_micros(100), Duration::from_millis(5));
    let one_site = Trial { seed: 0, nodes: 0, sites: 1, weather, loss: 0 };
    compare("One site", one_site);
    compare("Three sites", Trial { sites: 3, ..one_site });
    compare("Three sites, losing 10% of messages", Trial { sites: 3, loss: 10, ..one_site });
    flaky(one_site);
}
