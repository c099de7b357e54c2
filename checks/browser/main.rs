//! The explorer: its command, its server, and its page in headless Chromium.

mod command;
mod counterexample;
mod explorer;
mod page;
mod reading;
mod recorded;
mod runs;
mod searches;
