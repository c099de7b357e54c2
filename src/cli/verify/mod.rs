//! Commands that check the protocol, a layout or an application.

pub mod check;
pub mod explore;
mod private;
mod program;
pub mod replay;
pub mod simulate;
