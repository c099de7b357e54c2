//! Seeded runs of whole nodes on virtual time.

mod disk;

pub use disk::{SimDisk, SimFile};
