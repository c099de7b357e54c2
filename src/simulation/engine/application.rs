//! The application under test, as one simulated host runs it.

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;

use crate::service::{Application, Failure, Image, Outputs};

pub(super) const CRASH: &str = "a simulated crash";

pub(super) struct Hosted {
    inner: Box<dyn Application>,
    is_quick: bool,
    crash: CrashSwitch,
}

/// While it is on, the application fails after doing the work of its next message.
#[derive(Clone, Default)]
pub(super) struct CrashSwitch(Arc<AtomicBool>);

impl CrashSwitch {
    pub fn set(&self, is_on: bool) {
        self.0.store(is_on, Relaxed);
    }
}

impl Hosted {
    pub fn new(inner: Box<dyn Application>, is_quick: bool, crash: CrashSwitch) -> Self {
        Self { inner, is_quick, crash }
    }
}

impl Application for Hosted {
    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        let reply = self.inner.apply(message, outputs)?;
        if self.crash.0.load(Relaxed) { Err(CRASH.into()) } else { Ok(reply) }
    }

    fn fire(&mut self, id: &str, outputs: &mut Outputs) -> Result<(), Failure> {
        self.inner.fire(id, outputs)?;
        if self.crash.0.load(Relaxed) { Err(CRASH.into()) } else { Ok(()) }
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        self.inner.snapshot()
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        self.inner.restore(image)
    }

    fn configure(&mut self, settings: &str) -> Result<(), Failure> {
        self.inner.configure(settings)
    }

    fn snapshot_to(&mut self, image: &mut dyn Write) -> Result<Image, Failure> {
        self.inner.snapshot_to(image)
    }

    fn restore_from(&mut self, image: &mut dyn Read, length: u64) -> Result<(), Failure> {
        self.inner.restore_from(image, length)
    }

    fn query_process(&mut self, query: &[u8]) -> Result<Result<Bytes, Failure>, Failure> {
        if self.crash.0.load(Relaxed) { Err(CRASH.into()) } else { self.inner.query_process(query) }
    }

    fn is_quick(&self) -> bool {
        self.is_quick
    }

    fn is_process(&self) -> bool {
        self.inner.is_process()
    }

    fn respawn(&mut self) -> Result<(), Failure> {
        self.inner.respawn()
    }
}
