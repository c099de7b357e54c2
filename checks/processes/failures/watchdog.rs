//! What a service manager hears from a node that runs, and from one that hangs.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::with_child_that_first_runs;
use crate::harness::eventually;

#[test]
fn the_watchdog_is_fed_on_an_abstract_socket_only_while_the_event_loop_turns() {
    let name = format!("diarchy-test-{}", std::process::id());
    let manager = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let hear = || {
        let mut heard = [0; 64];
        manager
            .recv(&mut heard)
            .ok()
            .map(|length| String::from_utf8_lossy(&heard[..length]).into_owned())
    };
    let mut cluster = with_child_that_first_runs("echo child $$ >&2");
    let mut node = cluster.node_command("a1");
    node.env("NOTIFY_SOCKET", format!("@{name}")).env("WATCHDOG_USEC", "200000");
    cluster.start_with("a1", node);
    assert_eq!(eventually("it is ready", hear), "READY=1\n");
    cluster.run_with("submit", "alice 1\n").exits(0);
    (0..20).for_each(|_| assert_eq!(eventually("it is alive", hear), "WATCHDOG=1\n"));

    let log = cluster.node("a1").stderr();
    let child =
        log.lines().find_map(|line| Pid::from_raw(line.strip_prefix("child ")?.parse().ok()?));
    kill_process(child.unwrap(), Signal::STOP).unwrap();
    let mut submit = cluster.spawn("submit --timeout 60s");
    submit.write("alice 1\n");
    eventually("it falls silent", || hear().is_none().then_some(()));
    kill_process(child.unwrap(), Signal::CONT).unwrap();
    assert_eq!(eventually("it is alive again", hear), "WATCHDOG=1\n");
    submit.finish().exits(0);
}
