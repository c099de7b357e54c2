//! The application under test, and what clients send it.

use std::sync::Arc;

use bytes::Bytes;

use crate::service::{self, Application, Digest, Image, Outputs};
use crate::simulation::Dice;

/// Makes an application in its initial state.
pub type Factory = Arc<dyn Fn() -> Box<dyn Application> + Send + Sync>;

type Messages = Arc<dyn Fn(&mut Dice) -> Vec<u8> + Send + Sync>;

#[derive(Clone)]
pub struct Workload {
    pub(super) application: Factory,
    message: Messages,
    /// Its application answers queries, so some runs ask them, and use keys too.
    pub(in crate::simulation) has_askers: bool,
}

impl Workload {
    /// Its messages are random digits, mostly a few and now and then up to 60,000.
    pub fn new<A: Application + 'static>(make: impl Fn() -> A + Send + Sync + 'static) -> Self {
        Self {
            application: Arc::new(move || Box::new(make())),
            message: Arc::new(digits),
            has_askers: false,
        }
    }

    #[must_use]
    pub fn messages(self, message: impl Fn(&mut Dice) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self { message: Arc::new(message), ..self }
    }

    pub(crate) fn message(&self, dice: &mut Dice) -> Vec<u8> {
        (self.message)(dice)
    }
}

/// An application whose every reply, output, topic and timer depends on all that went before.
impl Default for Workload {
    fn default() -> Self {
        Self { has_askers: true, ..Self::new(Chain::default) }
    }
}

fn digits(dice: &mut Dice) -> Vec<u8> {
    let repeats = match dice.below(1000) {
        0..3 => dice.below(10_000),
        3..30 => dice.below(600),
        _ => 1,
    };
    dice.below(1_000_000).to_string().repeat(repeats as usize).into()
}

#[derive(Default)]
struct Chain(Digest);

impl Chain {
    fn take(&mut self, input: &[u8], outputs: &mut Outputs) -> Result<Vec<u8>, service::Failure> {
        let sender = outputs.sender().unwrap_or_default();
        self.0 = self.0.with(input).with(sender.as_bytes()).with(&outputs.time().0.to_le_bytes());
        let state = postcard::to_stdvec(&self.0)?;
        for ordinal in 0..state[1] % 4 {
            outputs.set_topic(["", "a/1", "a/2", "b"][usize::from(state[2] >> (2 * ordinal)) % 4]);
            outputs.push([&state, input].concat());
        }
        // So few ids that timers replace one another.
        let id = [b'a' + state[3] % 8];
        match state[4] % 16 {
            0 => outputs.cancel_timer(id),
            1 => outputs.set_timer(id, outputs.time()),
            2 | 3 => outputs.set_timer(id, outputs.time() + u64::from(state[5] % 128).pow(3) / 4),
            _ => {}
        }
        Ok(state)
    }
}

impl Application for Chain {
    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, service::Failure> {
        self.take(message, outputs).map(Bytes::from)
    }

    fn fire(&mut self, id: &str, outputs: &mut Outputs) -> Result<(), service::Failure> {
        self.take(id.as_bytes(), outputs).map(drop)
    }

    fn query(&self, _: &[u8]) -> Result<Bytes, service::Failure> {
        Ok(postcard::to_stdvec(&self.0)?.into())
    }

    fn snapshot(&mut self) -> Result<Image, service::Failure> {
        Ok(postcard::to_stdvec(&self.0)?.into())
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), service::Failure> {
        self.0 = postcard::from_bytes(image)?;
        Ok(())
    }
}
