//! Named clients wait for the upgrade, and a released client cannot outlast its revocation.

use rustix::process::Signal;

use crate::harness::{Process, THREE};
use crate::release;

#[test]
fn nothing_is_granted_while_a_member_is_of_the_release_and_its_clients_can_be_revoked() {
    let mut cluster = release::create(THREE);
    release::start_all(&mut cluster, "");
    let grant = "access grant init ann --may read,submit --into ann";
    for name in cluster.names() {
        cluster.operate(grant).exits(1).says("release");
        assert!(!cluster.path("ann").exists());
        cluster.stop(name, Signal::TERM).exits(0);
        cluster.start_all();
    }
    cluster.operate_until_done(grant);
    let submit = |line: &str, timeout: &str| {
        let command = release::command(&cluster, &format!("submit client --timeout {timeout}"));
        Process::spawn(command).write(line).finish()
    };
    submit("before\n", "60s").exits(0);
    cluster.operate_until_done("access revoke init default");
    submit("after\n", "2s").exits(1);
    assert_eq!(cluster.operate("tail ann").exits(0).bodies(), b"before\n");
}
