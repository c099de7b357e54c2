//! Tells a service manager that the node is ready, and then that it is still alive.

use std::ffi::OsStr;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;
use std::{env, io, process, thread};

use crate::server::Stopper;

/// It does nothing without `NOTIFY_SOCKET`, and uses a thread so that no manager holds the node up.
pub fn report(node: Stopper) -> io::Result<()> {
    let Some(name) = env::var_os("NOTIFY_SOCKET") else { return Ok(()) };
    let work = move || {
        let mut has_failed = false;
        let mut tell = |state: &str| {
            let outcome = send(&name, state);
            if let Some(error) = outcome.as_ref().err().filter(|_| !has_failed) {
                tracing::warn!(%error, "cannot tell the service manager how the node is");
            }
            has_failed = outcome.is_err();
        };
        tell("READY=1\n");
        let Some(limit) = watchdog_limit() else { return };
        loop {
            if node.is_responsive() {
                tell("WATCHDOG=1\n");
            }
            thread::sleep(limit / 4);
        }
    };
    thread::Builder::new().name("systemd".into()).spawn(work).map(drop)
}

fn watchdog_limit() -> Option<Duration> {
    let number = |name| env::var(name).ok()?.parse::<u64>().ok();
    let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(process::id()));
    number("WATCHDOG_USEC").filter(|&micros| is_ours && micros > 0).map(Duration::from_micros)
}

fn send(name: &OsStr, state: &str) -> io::Result<()> {
    UnixDatagram::unbound()?.send_to_addr(state.as_bytes(), &address(name)?).map(drop)
}

fn address(name: &OsStr) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = name.as_encoded_bytes().strip_prefix(b"@") {
        use std::os::linux::net::SocketAddrExt;
        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(name)
}
