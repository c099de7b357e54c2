//! The explorer: its command, its server, and its page in headless Chromium.

mod command;
mod counterexample;
mod explorer;
#[allow(dead_code, unused_imports)]
#[path = "../processes/harness/mod.rs"]
mod harness;
mod live;
mod page;
mod reading;
mod recorded;
mod runs;
mod searches;
