//! Clients of a cluster. `docs/clients.md` is the guide.
//!
//! [`Client`] is the way in:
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
//! Async code calls the methods that end in `_async`, and awaits a [`Ticket`]. Any runtime will do:
//!
//! ```no_run
//! # async fn trade(client: diarchy::client::Client) -> Result<(), diarchy::client::Error> {
//! let session = client.session_async().await?;
//! let (buy, sell) = (session.submit_async(b"buy").await?, session.submit_async(b"sell").await?);
//! println!("committed at {} and {}", buy.await?.index, sell.await?.index);
//! # Ok(()) }
//! ```

// Each part has a pure state, a `Conversation`, which makes every decision. It takes time and
// network as arguments, so the simulation runs the code that ships. `transport` carries it over
// UDP, and an `Engine` does that on a thread, whose callers wait as futures or block on them.

mod admin;
mod api;
mod calls;
mod error;
mod kv;
mod leases;
mod sessions;
mod tail;
mod transport;

pub use admin::{Hindrance, Report};
pub use api::Client;
pub use calls::Caller;
pub use error::Error;
pub use kv::{KeyEvent, KeyWatch, Keys};
pub use leases::{Change, Grant, Lease, LeaseWatch, Renewed};
pub use sessions::{Ended, NotTaken, Opened, Reply, Session, Ticket};
pub use tail::{Reading, Tail};
pub use transport::{Silence, Stall, boot_time};

#[doc(hidden)]
pub use self::{
    admin::summary,
    leases::{Contender, DRIFT_PERCENT, Holder},
    sessions::{Event, Handle, SessionState},
    tail::{Feeder, Source, TailState, TailStep},
    transport::{Access, Contact, Conversation, Links, NETWORK_LOG, Pump, Route, Routes},
};

pub(crate) use admin::DirectLinks;
#[cfg(feature = "cli")]
pub(crate) use transport::Agenda;
#[cfg(feature = "simulate")]
pub(crate) use {
    calls::{Call, Calls, Role, Subject},
    transport::Task,
};
