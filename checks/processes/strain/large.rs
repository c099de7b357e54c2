#![cfg(target_os = "linux")]

use diarchy::client::Reading;

use super::awkward::{counter, give_program, peak_megabytes};
use super::{CALM, counts, start};
use crate::harness::{ONE, private_address};

#[test]
fn a_large_state_is_stored_copied_and_backed_up_in_little_memory() {
    let mut cluster = start(CALM);
    cluster.run_with("submit", "grow 120\n").exits(0);
    cluster.operate("snapshot init --timeout 60s").exits(0);
    cluster.operate("backup init file --timeout 60s").exits(0);
    assert!(cluster.path("file").metadata().unwrap().len() > 120_000_000);

    let address = private_address();
    cluster.operate(&format!("member add init a4=a@{address}")).exits(0);
    cluster.deploy("a4", address);
    give_program(&mut cluster, "a4");
    cluster.start_all();
    cluster.await_nodes("voters", &cluster.names());
    cluster.run_with("submit", "next\n").exits(0);
    cluster.assert_outputs(counts(1..=2));
    assert!(cluster.node("a4").stderr().contains("restored a peer's snapshot"));
    assert!(peak_megabytes(&cluster) < 100, "{} MB", peak_megabytes(&cluster));
}

#[test]
fn the_many_outputs_of_one_message_are_read_from_the_disk_about_twice() {
    let cluster = start(ONE);
    cluster.run_with("submit", "first\nemit 30000 1000\nlast\n").exits(0);
    let before = counter(&cluster, "a1", "io", "rchar:");
    let outputs = cluster.client().tail(Reading::default()).unwrap().map(Result::unwrap);
    let sizes: Vec<_> = outputs.map(|output| output.bytes.len()).collect();
    assert!(sizes == [vec![1], vec![1000; 30_000], vec![1, 1]].concat());
    let read = counter(&cluster, "a1", "io", "rchar:") - before;
    assert!(read < 5 * 30_000_000, "it has read {read} bytes");
}
