//! A running cluster, watched from a folder that has only the client key.

use diarchy::service::leases::Terms;

use crate::explorer::{Explorer, diarchy};
use crate::harness::{Layout, ONE, Traffic};
use crate::page::{Page, eventually};

#[test]
fn the_page_follows_a_cluster_through_a_failover() {
    let Some(page) = Page::open() else { return };
    let mut cluster = Layout(&[("a1", "a"), ("b1", "b"), ("c1", "c")], &["--timeout=2s"]).start();
    let folder = cluster.client_folder();
    assert!(!folder.join("node.key").exists());
    let _lease = cluster.client().contend(Terms::new("<u>grid", "x")).unwrap();
    let traffic = Traffic::start(&cluster);
    let explorer = Explorer::start(&[folder.to_str().unwrap()]);
    page.go(&explorer.url);

    cluster.await_nodes("in_sync", &cluster.names());
    let old = cluster.holder("sequencer");
    page.shows(".banner.reached #headline", &format!("with sequencer {old}"));
    page.shows("#in-sync", "a1, b1 and c1");
    page.shows("#survival", "Losing any one node: commits go on. Losing site a: commits go on.");
    page.shows("#leases", "<u>grid x holds it, with token ");
    page.shows("#totals", "A commit takes ");
    eventually(|| {
        let cells = page.texts("[data-node] :is(.rate, .flush)");
        let is_measured = |cell: &String| cell.contains(|it| matches!(it, '1'..='9'));
        (cells.len() == 6 && cells.iter().all(is_measured))
            .then_some(())
            .ok_or(format!("{cells:?}"))
    });

    let stage = ONE.create_with(&["--upstream", folder.to_str().unwrap()]).started();
    page.shows("#stages", "has taken outputs up to");
    drop(stage);

    cluster.kill(&old);
    page.shows(&format!("[data-node='{old}'] .role-tag"), "down");
    page.shows(".history .row.key", &format!("{old} was lost; "));
    page.shows(".history .row.key", "paused");
    let new = cluster.holder("sequencer");
    page.shows(".banner.reached #headline", &format!("with sequencer {new}"));
    page.shows("#survival", "Not every single failure.");
    page.shows("#survival", &format!("Losing site {}: commits stop, and none is lost.", &new[..1]));
    page.shows("#warnings", &format!("{old} is not listening"));
    drop(traffic);

    cluster.kill(&new);
    page.shows(".banner.violated #headline", "The cluster cannot commit: no majority");
    page.shows("#leases", "Not known");
    drop(explorer);
    page.shows(".banner.unsure #headline", "Out of date since");

    let (code, error) = diarchy(&cluster.path(""), "explore client --export out.html");
    assert!(code == 2 && error.contains("leave --export out"), "{error}");
}
