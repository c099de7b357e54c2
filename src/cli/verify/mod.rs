//! Commands that check the protocol, a layout or an application.

pub mod check;
pub mod explore;
pub mod private;
pub mod replay;
pub mod simulate;
