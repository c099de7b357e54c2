//! What a service manager hears from a node that runs, and from one that hangs.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use super::tampering::Tampering;
use crate::harness::{ONE, eventually};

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
    let mut cluster = ONE.create();
    let mut node = cluster.node_command("a1");
    node.env("NOTIFY_SOCKET", format!("@{name}")).env("WATCHDOG_USEC", "200000");
    cluster.start_with("a1", node);
    assert_eq!(eventually("it is ready", hear), "READY=1\n");
    cluster.run_with("submit", "alice 1\n").exits(0);
    (0..20).for_each(|_| assert_eq!(eventually("it is alive", hear), "WATCHDOG=1\n"));

    if Tampering::is_possible() {
        let stuck = Tampering::start(&cluster, "a1", &["events"], "epoll_wait:delay_enter=600s");
        eventually("it falls silent", || hear().is_none().then_some(()));
        drop(stuck);
        assert_eq!(eventually("it is alive again", hear), "WATCHDOG=1\n");
    }
}
