//! Members of an exchange, who submit to its first stage and read from its last.

use crate::harness::{ONE, THREE};

#[test]
fn a_member_reads_its_own_reports_from_the_last_stage_and_a_feed_one_symbol() {
    let risk = ONE.create_with(&["--app", "risk"]);
    let upstream = risk.client_folder();
    let matching = THREE.create_with(&["--app=matching", "--upstream", upstream.to_str().unwrap()]);
    for stage in [&risk, &matching] {
        for name in stage.names() {
            stage.edit_file(name, "[app_settings]", "[app_settings]\nsymbols = ['A', 'AB']");
        }
    }
    let (risk, mut matching) = (risk.started(), matching.started());
    risk.grant("ann", "submit");
    risk.grant("bo", "submit");
    matching.grant("ann", "read --topics reports/ann/");
    matching.grant("feed", "read --topics trades/");
    let follower = matching.spawn_as("ann", "tail DIR --follow");

    risk.submit_as("ann", "1,1,1,10,50,-1,A\n1,1,2,10,70,-1,AB\n").exits(0);
    follower.await_lines(2);
    matching.kill(&matching.holder("sequencer"));
    risk.submit_as("bo", "1,1,3,4,50,1,A\n1,1,4,6,70,1,AB\n").exits(0);
    follower.await_lines(4);
    let read = |name, more| {
        let run = matching.run_as(name, &format!("tail DIR --timeout 60s{more}")).exits(0);
        String::from_utf8(run.bodies()).unwrap()
    };
    let reports = "accepted,1,10,50,A\naccepted,2,10,70,AB\nfill,1,4,50,A\nfill,2,6,70,AB\n";
    assert_eq!(read("ann", ""), reports);
    assert_eq!(read("feed", " --topic trades/A/"), "trade,1,4,50,A\n");
}
