//! Clients of a cluster. `docs/clients.md` is the guide.
//!
//! [`Client`] is the blocking API:
//!
//! ```no_run
//! use diarchy::client::{Client, Reading};
//!
//! let client = Client::connect("prod")?;
//! let reply = client.session()?.submit(b"buy 10")?.wait()?;
//! println!("committed at {}", reply.index);
//! for output in client.tail(Reading::default())? {
//!     println!("{}", output?.position);
//! }
//! # Ok::<(), diarchy::client::Error>(())
//! ```
//!
//! Beneath it, [`State`] and [`TailState`] make every decision. They take time and network as
//! arguments, so the simulation runs the code that ships; [`Links`] carries them over UDP.

mod access;
mod attempts;
mod blocking;
mod caller;
mod calls;
mod connection;
mod console;
mod conversation;
mod error;
mod event;
mod feeder;
mod history;
mod hub;
mod leases;
mod links;
mod order;
mod outbox;
mod pump;
mod reader;
mod report;
mod routes;
mod session;
mod state;
pub mod summary;
mod survey;
mod tail;

pub use access::Access;
pub use blocking::Client;
pub use caller::{Caller, Renewed};
pub(crate) use console::Console;
pub use conversation::Conversation;
pub use error::Error;
pub use event::{Ended, Event, Handle, NotTaken, Opened, Reply};
pub use feeder::{Feeder, Source};
pub use leases::{Change, Contending, DRIFT_PERCENT, Grant, Holder, Lease, LeaseWatch, boot_time};
pub use links::Links;
pub use pump::Pump;
pub use reader::Tail;
pub use report::{Hindrance, Report};
pub use routes::{Contact, Route, Routes, Stall};
pub use session::{Session, Ticket};
pub use state::State;
pub use tail::{Reading, TailState, TailStep};
