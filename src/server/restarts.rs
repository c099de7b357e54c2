//! Brings a node back after its application has failed.

use std::thread;
use std::time::{Duration, Instant};

use super::{Error, Server};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// How soon a pause notices that the node is asked to stop.
const GLANCE: Duration = Duration::from_millis(20);

impl Server {
    /// Like [`Self::run`], but if the application fails, `reopen` opens the node again with a new
    /// one. That replays the log from the last snapshot, so no entry is skipped: a message that
    /// always fails is tried until the application is mended.
    pub fn run_with_restarts(
        self,
        mut reopen: impl FnMut() -> Result<Self, Error>,
    ) -> Result<(), Error> {
        let stopper = self.stopper();
        let (mut opened, mut pause) = (Ok(self), FIRST_PAUSE);
        loop {
            let began = Instant::now();
            let was_open = opened.is_ok();
            let error = match opened.and_then(Self::run) {
                Err(error @ (Error::Application(_) | Error::Settings(_))) => error,
                ending => return ending,
            };
            if was_open && began.elapsed() > LONGEST_PAUSE {
                pause = FIRST_PAUSE;
            }
            tracing::error!(%error, ?pause, "the node steps aside, and will start again");
            let until = Instant::now() + pause;
            while !stopper.is_asked() && Instant::now() < until {
                thread::sleep(GLANCE);
            }
            if stopper.is_asked() {
                return Ok(());
            }
            pause = LONGEST_PAUSE.min(2 * pause);
            opened = reopen().map(|server| server.obeying(&stopper));
        }
    }
}
