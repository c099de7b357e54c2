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
}

impl Workload {
    /// Its messages are random digits, mostly a few and now and then up to 60,000.
    pub fn new<A: Application + 'static>(make: impl Fn() -> A + Send + Sync + 'static) -> Self {
        Self { application: Arc::new(move || Box::new(make())), message: Arc::new(digits) }
    }

    #[must_use]
    pub fn messages(self, message: impl Fn(&mut Dice) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self { message: Arc::new(message), ..self }
    }

    pub(crate) fn message(&self, dice: &mut Dice) -> Vec<u8> {
        (self.message)(dice)
    }
}

/// An application whose every reply and output depends on all the messages before it.
impl Default for Workload {
    fn default() -> Self {
        Self::new(Chain::default)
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

impl Application for Chain {
    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, service::Failure> {
        self.0 = self.0.with(message);
        let state = postcard::to_stdvec(&self.0)?;
        for _ in 0..state[1] % 4 {
            outputs.push([&state, message].concat());
        }
        Ok(state.into())
    }

    fn snapshot(&mut self) -> Result<Image, service::Failure> {
        Ok(postcard::to_stdvec(&self.0)?.into())
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), service::Failure> {
        self.0 = postcard::from_bytes(image)?;
        Ok(())
    }
}
