//! The web explorer: a run as a space-time diagram, with the nodes' state at each step.
//!
//! A [`Story`] is one run, packed for the page. [`serve`] shows it, any model or a running
//! cluster on loopback, and
//! [`Story::to_page`] gives one file that needs no server.

mod impatient;
mod page;
mod post;
mod recorded;
mod routes;
mod search;
mod story;
mod table;
mod telling;
mod walk;

pub use impatient::Impatient;
pub use routes::{Opened, serve};
pub use story::{Story, StoryError};
pub use telling::TooLong;
