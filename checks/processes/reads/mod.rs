//! Queries, and keys and values.

mod keys;
mod queries;
mod stale;
