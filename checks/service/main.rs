//! The replicated service: sessions, their bounds, outputs and images.

mod access;
mod ahead;
mod context;
mod expiry;
mod history;
mod images;
mod keys;
mod leases;
mod lessor;
mod once;
mod pages;
mod replica;
mod sessions;
