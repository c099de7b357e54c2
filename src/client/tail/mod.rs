//! Reads the outputs, for a user or for the next stage of a pipeline.

mod feeder;
mod reader;
mod state;

pub use feeder::{Feeder, Source};
pub use reader::Tail;
pub use state::{Reading, TailState, TailStep};
