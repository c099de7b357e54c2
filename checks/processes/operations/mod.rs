//! The procedures of the runbook, carried out on real nodes.

mod backup;
mod members;
mod resizing;
mod restarts;
mod takeover;

use crate::harness::Layout;

/// Failures are noticed quickly, and nobody is retired within a test.
pub const QUICK: &[&str] = &["--timeout=200ms"];

pub const THREE: Layout = Layout(crate::harness::THREE.0, QUICK);
pub const FIVE: Layout = Layout(crate::harness::FIVE.0, &["--timeout=200ms", "--standby=c1"]);

/// The same, but a silent voter is retired after a second.
pub const FIVE_SHRINKING: Layout =
    Layout(FIVE.0, &["--timeout=200ms", "--recovery-time=1s", "--standby=c1"]);

/// A line of 16 KiB for each number, to fill files at little cost.
pub fn bulky(numbers: impl IntoIterator<Item = usize>) -> String {
    numbers.into_iter().map(|number| format!("{number:016}").repeat(1024) + "\n").collect()
}
