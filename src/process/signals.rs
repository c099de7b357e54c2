//! Undoes what the parent process did to signals, for this process and for those that it starts.

use std::ops::Range;
use std::sync::Arc;
use std::{fs, io};

use signal_hook::consts::{FORBIDDEN, SIGCHLD, SIGPIPE, SIGTTIN, SIGTTOU};

use crate::server::unblock_signal;

/// Every number that a signal may have.
const SIGNALS: Range<i32> = 1..65;

/// Call it before any thread starts.
///
/// A signal that was ignored still does nothing here. But a handler, unlike ignoring, ends at
/// `exec`, and does not make the kernel throw away the exit status of children.
pub fn reset_inherited() {
    SIGNALS.for_each(unblock_signal);
    // Rust restores SIGPIPE in children. With a handler, the other two would stall terminal I/O.
    let is_kept =
        |signal: &i32| [SIGPIPE, SIGTTIN, SIGTTOU].contains(signal) || FORBIDDEN.contains(signal);
    // The C library refuses a handler for the signals that it keeps for itself.
    ignored().into_iter().filter(|signal| !is_kept(signal)).for_each(|it| drop(disregard(it)));
}

/// The signal no longer ends this process.
pub fn disregard(signal: i32) -> io::Result<()> {
    signal_hook::flag::register(signal, Arc::default()).map(drop)
}

/// Only Linux lists them. Elsewhere it is the one that does harm.
fn ignored() -> Vec<i32> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let bits = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match bits.and_then(|bits| u128::from_str_radix(bits.trim(), 16).ok()) {
        Some(bits) => SIGNALS.filter(|signal| bits >> (signal - 1) & 1 == 1).collect(),
        None => vec![SIGCHLD],
    }
}
