//! Nodes with a real ZooKeeper. A JVM is costly, so one long story shares it.

mod ensemble;

use diarchy::config;
use diarchy::protocol::{Credential, Index, NodeId, Term, Txid};
use diarchy::service::leases::Terms;
use diarchy::zookeeper::{Registration, Seal};
use rustix::process::Signal;

use self::ensemble::{Ensemble, Shell};
use crate::harness::{Cluster, ONE, THREE, eventually, numbered};
use crate::monitoring::web::write_secret;
use crate::needs::or_skip;

const DIGEST: &str = "nodes:correct-horse";
const EVERY_NODE: &str = "[a1, a2, a3]";

#[test]
fn an_unchanged_client_follows_the_roles_through_failover_expiry_and_a_restart() {
    let Some(mut ensemble) = or_skip(Ensemble::new()) else { return };
    ensemble.start();
    let mut cluster =
        THREE.create_with(&[&format!("--zookeeper={}/apps/prod", ensemble.address)]).with_http();
    for name in cluster.names() {
        cluster.edit_file(name, "# zookeeper_timeout = \"10s\"", "zookeeper_timeout = \"3s\"");
        write_secret(&cluster.host(name).join("zookeeper.auth"), &format!("{DIGEST}\r\n"));
    }
    let mut shell = ensemble.shell("/apps/prod");

    credentials_are_relayed(&mut cluster, &mut shell);
    a_watch_fires_at_a_failover(&mut cluster, &mut shell);
    a_lease_holder_is_published(&cluster, &mut shell);
    an_expired_session_is_a_fault(&cluster, &mut shell);
    the_cluster_goes_on_without_it(&mut cluster, &mut ensemble, &mut shell);
    only_the_digest_may_write_and_a_wrong_name_is_mended(&cluster, &mut shell);
    another_programs_znodes_are_left_alone(&ensemble, &mut shell);
    the_rest_of_the_ensemble_is_neither_closed_nor_watched(&ensemble);

    let log = cluster.stop("a1", Signal::TERM).exits(0).says("registered with ZooKeeper").stderr;
    assert!(!log.contains("correct-horse"), "{log}");
    shell.sees("ls /nodes", "[a2, a3]");
}

#[track_caller]
fn await_role(cluster: &Cluster, shell: &mut Shell, role: &str) -> String {
    eventually(&format!("the {role} is published"), || {
        let (holder, printed) = (cluster.holder(role), shell.run(&format!("get -w /{role}")));
        printed.lines().any(|line| line == holder).then_some(holder)
    })
}

/// A first election needs every node, so two stay in its round.
fn credentials_are_relayed(cluster: &mut Cluster, shell: &mut Shell) {
    cluster.start("a1");
    cluster.start("a2");
    cluster.await_metric("a1", "relayed_credentials_total", |count| count > 0.0);
    eventually("the znode has the credential", || {
        shell.run("get /nodes/a2").contains(r#""credential":{"round":1,"#).then_some(())
    });
    cluster.start_all();
    shell.sees("ls /nodes", EVERY_NODE);
}

fn a_watch_fires_at_a_failover(cluster: &mut Cluster, shell: &mut Shell) {
    await_role(cluster, shell, "processor");
    let old = await_role(cluster, shell, "sequencer");
    cluster.kill(&old);
    shell.is_told("type:NodeDataChanged path:/sequencer");
    assert_ne!(await_role(cluster, shell, "sequencer"), old);
    cluster.start_all();
}

fn a_lease_holder_is_published(cluster: &Cluster, shell: &mut Shell) {
    let lease = cluster.client().contend(Terms::new("grid/west", "host-7")).unwrap();
    shell.sees("get /leases/grid%2Fwest", "host-7");
    drop(lease);
    shell.sees("ls /leases", "[]");
}

fn an_expired_session_is_a_fault(cluster: &Cluster, shell: &mut Shell) {
    let series = "faults_total{cause=\"zookeeper_session\"}";
    shell.sees("ls /nodes", EVERY_NODE);
    let before = cluster.metric("a3", series).unwrap();
    cluster.freeze("a3");
    shell.sees("ls /nodes", "[a1, a2]");
    cluster.thaw("a3");
    cluster.await_metric("a3", series, |count| count > before);
    cluster.await_metric("a3", "recent_faults", |count| count > 0.0);
    shell.sees("ls /nodes", EVERY_NODE);
}

fn the_cluster_goes_on_without_it(
    cluster: &mut Cluster,
    ensemble: &mut Ensemble,
    shell: &mut Shell,
) {
    let old = await_role(cluster, shell, "sequencer");
    ensemble.kill();
    cluster.run_with("submit", numbered(0..10)).exits(0);
    cluster.kill(&old);
    cluster.run_with("submit", numbered(10..20)).exits(0);
    cluster.assert_outputs(numbered(0..20));

    ensemble.start();
    assert_ne!(await_role(cluster, shell, "sequencer"), old);
    cluster.start_all();
    shell.sees("ls /nodes", EVERY_NODE);
}

fn only_the_digest_may_write_and_a_wrong_name_is_mended(cluster: &Cluster, shell: &mut Shell) {
    shell.run("set /sequencer nobody");
    shell.is_told("Insufficient permission");
    shell.run(&format!("addauth digest {DIGEST}"));
    assert!(shell.run("set -s /sequencer nobody").contains("dataLength = 6"));
    await_role(cluster, shell, "sequencer");
}

fn another_programs_znodes_are_left_alone(ensemble: &Ensemble, shell: &mut Shell) {
    for path in ["/other", "/other/leases", "/other/leases/theirs"] {
        shell.run(&format!("create {path}"));
    }
    let path = format!("--zookeeper={}/apps/prod/other", ensemble.address);
    let cluster = ONE.create_with(&[&path]).started();
    eventually("the node says why it keeps out", || {
        cluster.node("a1").stderr().contains("in use by something else").then_some(())
    });
    shell.sees("ls /other/leases", "[theirs]");
}

fn the_rest_of_the_ensemble_is_neither_closed_nor_watched(ensemble: &Ensemble) {
    const WRITES: u64 = 100;
    let mut stranger = ensemble.shell("");
    stranger.run("create /apps/theirs");
    stranger.sees("ls /apps", "[prod, theirs]");
    stranger.run("create /apps/prod/theirs");
    stranger.is_told("Insufficient permission");

    let cluster = ONE.create_with(&[&format!("--zookeeper={}", ensemble.address)]).started();
    await_role(&cluster, &mut stranger, "sequencer");
    let before = ensemble.sent_to_newest_session();
    stranger.run(&"set /apps/theirs busy\n".repeat(WRITES as usize));
    stranger.sees("stat /apps/theirs", &format!("dataVersion = {WRITES}"));
    let sent = ensemble.sent_to_newest_session() - before;
    assert!(sent < WRITES / 2, "the node was sent {sent} packets");
}

#[test]
fn a_seal_opens_only_in_its_own_cluster_and_only_unchanged() {
    let [ours, theirs] = [ONE.create(), ONE.create()]
        .map(|cluster| Seal::new(&config::Cluster::load(cluster.host("a1")).unwrap()).unwrap());
    let txid = Txid { term: Term(1), index: Index(5) };
    let [name, site, address] = ["a1", "a", "h:1"].map(String::from);
    let registration = Registration {
        id: NodeId::new(1),
        name,
        site,
        address,
        term: Term(1),
        has_sequencer: false,
        faults: 3,
        credential: Some(Credential {
            round: Term(2),
            txid,
            backed: false,
            standby: false,
            faults: 3,
            preferred: true,
        }),
    };
    let data = String::from_utf8(ours.close(registration.clone())).unwrap();
    assert_eq!(ours.open(data.as_bytes()), Some(registration));
    assert_eq!(theirs.open(data.as_bytes()), None);
    for (from, to) in [("\"index\":5", "\"index\":6"), ("\"id\":1", "\"id\":2"), ("seal", "seam")] {
        assert_eq!(ours.open(data.replace(from, to).as_bytes()), None);
    }
}
