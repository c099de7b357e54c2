//! What other threads may do to a running node.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

use mio::Waker;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Asks a [`super::Server`] to hand over its roles and stop, from any thread.
#[derive(Clone, Debug)]
pub struct Stopper(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    is_asked: AtomicBool,
    is_serving: AtomicBool,
    /// The event loop has been woken to show that it is alive, and has yet to take a turn.
    owes_turn: AtomicBool,
    waker: Arc<Waker>,
}

impl Stopper {
    pub(super) fn new(waker: Arc<Waker>) -> Self {
        let [is_asked, is_serving, owes_turn] = Default::default();
        Self(Arc::new(Shared { is_asked, is_serving, owes_turn, waker }))
    }

    pub fn stop(&self) {
        self.0.is_asked.store(true, Ordering::Release);
        self.wake();
    }

    /// For a watchdog: false if the event loop has taken no turn since the last call. A node that
    /// is still starting is not hung.
    pub fn is_responsive(&self) -> bool {
        let has_turned = !self.0.owes_turn.swap(true, Ordering::Relaxed);
        self.wake();
        has_turned || !self.0.is_serving.load(Ordering::Relaxed)
    }

    /// Stops the server at SIGTERM or SIGINT, even if they were blocked or ignored. A second ends
    /// the process at once. SIGHUP, which log rotation sends, no longer does.
    pub fn on_signals(self) -> io::Result<()> {
        let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
        let watch = move || {
            // One thread that takes them is enough.
            [SIGTERM, SIGINT].into_iter().for_each(unblock_signal);
            for signal in &mut signals {
                match signal {
                    SIGHUP => tracing::info!("SIGHUP changes nothing; the node goes on"),
                    _ if self.is_asked() => signal_hook::low_level::exit(128 + signal),
                    _ => self.stop(),
                }
            }
        };
        thread::Builder::new().name("signals".into()).spawn(watch).map(drop)
    }

    pub(super) fn is_asked(&self) -> bool {
        self.0.is_asked.load(Ordering::Acquire)
    }

    pub(super) fn set_serving(&self, is_serving: bool) {
        self.note_turn();
        self.0.is_serving.store(is_serving, Ordering::Relaxed);
    }

    pub(super) fn note_turn(&self) {
        self.0.owes_turn.store(false, Ordering::Relaxed);
    }

    pub(super) fn wake(&self) {
        // A node that cannot be woken takes a turn at its next deadline.
        let _ = self.0.waker.wake();
    }
}

/// For this thread, and for the threads and processes that it starts. A number that is no signal
/// is passed over.
pub fn unblock_signal(signal: i32) {
    #[cfg(target_os = "linux")]
    let _ = vmm_sys_util::signal::unblock_signal(signal);
    #[cfg(not(target_os = "linux"))]
    let _ = signal;
}
