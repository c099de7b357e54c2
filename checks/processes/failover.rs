//! Nodes fail while messages flow, and each message still commits once and in order.

use crate::harness::{Cluster, FIVE, THREE, numbered};

/// Harms the sequencer and then the processor, each with lines in flight.
fn submit_through(cluster: &mut Cluster, third: usize, mut harm: impl FnMut(&mut Cluster, &str)) {
    let mut follower = cluster.spawn("tail --follow");
    let mut submit = cluster.spawn("submit --timeout 60s");
    for (part, role) in ["sequencer", "processor"].into_iter().enumerate() {
        let victim = cluster.holder(role);
        submit.write(numbered(part * third..(part + 1) * third)).await_lines(part * third + 1);
        harm(cluster, &victim);
    }
    let submitted = submit.write(numbered(2 * third..3 * third)).finish().exits(0);
    assert_eq!(submitted.bodies(), "ok\n".repeat(3 * third).as_bytes());

    follower.await_lines(3 * third);
    follower.child.kill().unwrap();
    let followed = follower.finish();
    assert!(
        followed.bodies() == numbered(0..3 * third).as_bytes(),
        "the follower's outputs differ"
    );
    let positions: Vec<_> = submitted.labels().iter().map(|index| format!("{index}.0")).collect();
    assert!(followed.labels() == positions, "submit and tail disagree on the indexes");
}

#[test]
fn the_sequencer_and_then_the_processor_are_killed_and_at_last_all_five() {
    let mut cluster = FIVE.start();
    submit_through(&mut cluster, 10_000, Cluster::kill);
    cluster.start_all();
    cluster.assert_outputs(numbered(0..30_000));

    cluster.kill_all();
    cluster.start_all();
    cluster.assert_outputs(numbered(0..30_000));
}

#[test]
fn they_are_killed_while_a_tenth_of_all_datagrams_are_lost() {
    let mut cluster = FIVE.start_relayed();
    cluster.relay().lose(10);
    submit_through(&mut cluster, 3_000, Cluster::kill);
    cluster.start_all();
    cluster.assert_outputs(numbered(0..9_000));
    assert!(cluster.relay().lost() > 100, "the traffic went round the relay");
}

#[test]
fn they_are_frozen_and_wake_with_old_views() {
    let mut cluster = FIVE.start();
    let mut frozen = Vec::new();
    submit_through(&mut cluster, 3_000, |cluster, victim| {
        cluster.freeze(victim);
        frozen.push(victim.to_owned());
    });
    frozen.iter().for_each(|name| cluster.thaw(name));
    cluster.run_with("submit", numbered(9_000..9_100)).exits(0);
    cluster.assert_outputs(numbered(0..9_100));
}

#[test]
fn one_submit_outlives_a_restart_of_every_node() {
    let mut cluster = THREE.start();
    let mut submit = cluster.spawn("submit --timeout 60s");
    submit.write(numbered(0..5_000)).await_lines(1);
    cluster.kill_all();
    cluster.start_all();
    assert_eq!(submit.write(numbered(5_000..6_000)).finish().exits(0).labels().len(), 6_000);
    cluster.assert_outputs(numbered(0..6_000));
}

#[test]
fn messages_of_the_greatest_size_survive_a_failover() {
    let mut cluster = THREE.start();
    let lines: Vec<_> = ('a'..='f').map(|c| c.to_string().repeat(1 << 20) + "\n").collect();
    let sequencer = cluster.holder("sequencer");
    let mut submit = cluster.spawn("submit --timeout 60s");
    submit.write(lines[..4].concat()).await_lines(1);
    cluster.kill(&sequencer);
    submit.write(lines[4..].concat()).finish().exits(0);
    cluster.start_all();
    cluster.assert_outputs(lines.concat());
}
