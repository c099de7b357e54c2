//! Links are cut while every process lives.

use std::time::Duration;

use diarchy::client::{Client, Error};
use diarchy::protocol::Order;
use rustix::process::Signal;

use super::firewall::Firewall;
use super::follower;
use crate::harness::{Cluster, PATIENCE, Traffic, eventually, names};
use crate::operations::{FIVE, FIVE_SHRINKING, THREE, bulky};

/// Ten timeouts.
const STEADY: Duration = Duration::from_secs(2);

fn cut_one_link(ends: impl Fn(&Cluster) -> [String; 2]) {
    let Some(firewall) = Firewall::enter() else { return };
    let cluster = FIVE.start();
    let traffic = Traffic::start(&cluster);
    let [one, other] = ends(&cluster);
    firewall.cut(&cluster, &[&one], &[&other]);
    traffic.await_commit();
    cluster.await_steady(STEADY, |status| {
        let awaits = |sequencer: &str, replica: &str| {
            status["sequencer"] == sequencer && names(&status["in_sync"]).contains(&replica)
        };
        !awaits(&one, &other) && !awaits(&other, &one)
    });
    traffic.await_commit();
    firewall.heal();
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn a_cut_between_the_sequencer_and_a_follower_settles() {
    cut_one_link(|cluster| [follower(cluster), cluster.holder("sequencer")]);
}

#[test]
fn a_cut_between_the_processor_and_a_follower_settles() {
    cut_one_link(|cluster| [follower(cluster), cluster.holder("processor")]);
}

#[test]
fn a_cut_between_the_sequencer_and_the_processor_settles() {
    cut_one_link(|cluster| ["sequencer", "processor"].map(|role| cluster.holder(role)));
}

#[test]
fn a_node_that_missed_several_elections_helps_to_elect() {
    let Some(firewall) = Firewall::enter() else { return };
    let mut cluster = THREE.start();
    let traffic = Traffic::start(&cluster);
    firewall.isolate(&cluster, &["a3"]);
    for name in ["a2", "a1", "a2", "a1"] {
        cluster.await_nodes("in_sync", &["a1", "a2"]);
        cluster.switch_over(name);
    }
    cluster.kill("a1");
    firewall.heal();
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn only_the_side_with_the_majority_commits_or_shrinks() {
    let Some(firewall) = Firewall::enter() else { return };
    let cluster = FIVE_SHRINKING.start();
    let traffic = Traffic::start(&cluster);
    let minority = ["sequencer", "processor"].map(|role| cluster.holder(role));
    let minority = minority.each_ref().map(String::as_str);
    let mut majority = cluster.names();
    majority.retain(|name| !minority.contains(name));
    firewall.isolate(&cluster, &minority);

    let operator =
        Client::connect_as_operator(cluster.path("init")).unwrap().with_timeout(PATIENCE);
    let id = |name| operator.cluster().node(name).unwrap().id;
    // If it has not stepped down yet, it appends a roster that can never commit.
    let asked = operator.order(Order::Remove(id(majority[0])), Some(id(minority[0])));
    assert!(matches!(asked, Err(Error::Refused(_))), "{asked:?}");
    cluster.await_nodes("voters", &majority);
    let outputs =
        || minority.map(|name| cluster.run(&format!("tail --node {name}")).exits(0).stdout);
    let before = outputs();
    traffic.await_commit();
    assert!(outputs() == before, "the minority has gone on");

    firewall.heal();
    cluster.await_nodes("voters", &cluster.names());
    traffic.assert_nothing_lost(&cluster);
}

#[test]
fn a_message_whose_answer_is_lost_is_applied_once_whatever_happens_before_the_retry() {
    let Some(firewall) = Firewall::enter() else { return };
    let mut cluster = THREE.create();
    cluster.set("retain", 16 << 20);
    cluster.start_all();
    let mut submit = cluster.spawn("submit --timeout 10m");
    let mut lines = String::new();
    for (round, with_snapshot) in [false, true].into_iter().enumerate() {
        let (heard, unheard) = (format!("heard {round}\n"), format!("unheard {round}\n"));
        submit.write(&heard).await_lines(2 * round + 1);
        let processor = cluster.holder("processor");
        firewall.drop_replies_to_clients(&cluster);
        submit.write(&unheard);
        cluster.names().iter().for_each(|name| cluster.await_in_journal(name, unheard.trim()));
        submit.signal(Signal::STOP);
        cluster.kill(&processor);
        firewall.heal();
        lines.extend([heard, unheard]);
        cluster.assert_outputs(&lines);
        if with_snapshot {
            cluster.start_all();
            cluster.run_with("submit", bulky(0..160)).exits(0);
            lines += &bulky(0..160);
            let has_snapshot = |name: &&str| !cluster.files(name, ".snap").is_empty();
            eventually("all have a snapshot", || {
                cluster.names().iter().all(has_snapshot).then_some(())
            });
            cluster.kill_all();
        }
        cluster.start_all();
        assert_eq!(submit.stdout().iter().filter(|&&byte| byte == b'\n').count(), 2 * round + 1);
        submit.signal(Signal::CONT);
    }
    let told: Vec<_> =
        submit.finish().exits(0).labels().iter().map(|it| format!("{it}.0")).collect();
    cluster.assert_outputs(lines);
    assert_eq!(told, cluster.run("tail").labels()[..4]);
}
