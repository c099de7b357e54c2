//! The replicated service: sessions, their bounds, outputs and images.

mod expiry;
mod images;
mod leases;
mod lessor;
mod pages;
mod replica;
mod sessions;
