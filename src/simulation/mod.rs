//! Seeded runs of whole nodes on virtual time.
