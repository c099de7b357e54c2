//! The ballot and the log, as checksummed frames in a chain of segments.

mod frame;
mod layout;
mod reader;
mod removal;
mod reopen;
mod salvage;
mod scan;
mod segment;
mod spare;
mod stamp;
mod watermark;
mod writer;

pub use removal::Removal;
pub use reopen::{create_if_absent, exists};
pub use salvage::last_roster;
pub use scan::Scan;
pub use spare::Spare;
pub use writer::Journal;
