use rustix::process::Signal;

use super::awkward::upsets;
use super::{CALM, assert_grants_a_lease, counts, set, start, those_with};
use crate::harness::{Layout, Process, diarchy, eventually};

#[test]
fn an_application_that_stalls_pushes_writers_back_and_unseats_nobody() {
    let cluster = start(CALM);
    let (before, all) = (upsets(&cluster), cluster.names());
    set(&cluster, &all, "held", true);
    let mut submit = cluster.spawn("submit --timeout 60s");
    submit.write("wait\n".repeat(2000));
    let last = eventually("writers are pushed back", || {
        let report = cluster.client().status().unwrap();
        report.sequencer().filter(|it| it.busy.is_some()).map(|it| it.last.index.0)
    });
    assert!(last < 500, "{last} entries wait for the application");
    assert_grants_a_lease(&cluster, "grid");
    cluster.await_steady(std::time::Duration::from_secs(2), |_| true);

    set(&cluster, &all, "held", false);
    assert!(submit.finish().exits(0).bodies() == counts(1..=2000).as_bytes());
    assert_eq!(upsets(&cluster), before);
}

#[test]
fn slow_snapshots_are_taken_in_turn_and_never_by_the_node_that_answers() {
    let mut cluster = start(CALM);
    cluster.run_with("submit", "snapshot-ms 300\n").exits(0);
    let (before, all, processor) = (upsets(&cluster), cluster.names(), cluster.holder("processor"));
    set(&cluster, &all, "held", true);
    let mut snapshot =
        Process::spawn(diarchy(["snapshot".as_ref(), cluster.path("init").as_os_str()]));
    for count in 2..=3 {
        let taking = eventually("one is taking its snapshot", || {
            those_with(&cluster, "snapshotting")
                .into_iter()
                .find(|it| cluster.host(it).join("held").exists())
        });
        assert_eq!(
            cluster.run_with("submit", "next\n").exits(0).bodies(),
            counts(count..=count).as_bytes()
        );
        cluster.await_steady(std::time::Duration::from_secs(1), |_| true);
        assert_eq!(those_with(&cluster, "snapshotting"), [taking]);
        set(&cluster, &[taking], "held", false);
    }
    snapshot.finish().exits(0).says("a1, a2, a3");
    assert!(!those_with(&cluster, "snapshotted").contains(&&*processor));
    assert_eq!(upsets(&cluster), before);

    assert_eq!(cluster.files(&processor, ".snap").len(), 1);
    cluster.stop(&processor, Signal::TERM).exits(0);
    cluster.start_all();
    cluster.run_with("submit", "next\n").exits(0);
    cluster.assert_outputs(counts(1..=4));
}

#[test]
fn a_processor_whose_application_falls_behind_gives_way_and_comes_back() {
    let cluster = start(Layout(CALM.0, &[]));
    let processor = cluster.holder("processor");
    set(&cluster, &[&processor], "held", true);
    cluster.run_with("submit --timeout 60s", "wait\nnext\n").exits(0).says("\t2");
    cluster.run("status").says(&format!("{processor} has an application that is"));
    set(&cluster, &[&processor], "held", false);
    cluster.await_nodes("in_sync", &cluster.names());
    cluster.assert_outputs(counts(1..=2));
}

#[test]
fn a_changed_program_is_caught_on_entries_that_only_the_log_of_its_node_had() {
    let mut cluster = start(CALM);
    let replica =
        cluster.names().into_iter().rfind(|&it| it != cluster.holder("processor")).unwrap();
    set(&cluster, &[replica], "held", true);
    cluster.run_with("submit", "wait\nnext\n").exits(0);
    assert_eq!(cluster.run("tail").exits(0).bodies(), counts(1..=2).as_bytes());
    cluster.await_steady(std::time::Duration::from_secs(1), |_| true);
    cluster.kill(replica);
    set(&cluster, &[replica], "changed", true);
    cluster.start_all();
    set(&cluster, &[replica], "held", false);
    let status = cluster.await_status("it is stopped", |it| it["diverged"][0]["outvoted"] == true);
    assert_eq!(status["diverged"][0]["node"], replica);
    assert!(cluster.node(replica).stderr().contains("differ from those served before"));
}
