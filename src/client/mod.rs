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

// Beneath it, `State` and `TailState` make every decision. They take time and network as
// arguments, so the simulation runs the code that ships; `Links` carries them over UDP.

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
mod probe;
mod pump;
mod reader;
mod report;
mod routes;
mod send_failures;
mod session;
mod state;
#[doc(hidden)]
pub mod summary;
mod survey;
mod tail;

pub use blocking::Client;
pub use caller::{Caller, Renewed};
pub use error::Error;
pub use event::{Ended, NotTaken, Opened, Reply};
pub use leases::{Change, Grant, Lease, LeaseWatch, boot_time};
pub use probe::Silence;
pub use reader::Tail;
pub use report::{Hindrance, Report};
pub use routes::Stall;
pub use session::{Session, Ticket};
pub use tail::Reading;

#[doc(hidden)]
pub use self::{
    access::Access,
    conversation::Conversation,
    event::{Event, Handle},
    feeder::{Feeder, Source},
    leases::{Contending, DRIFT_PERCENT, Holder},
    links::Links,
    pump::{NETWORK_LOG, Pump},
    routes::{Contact, Route, Routes},
    state::State,
    tail::{TailState, TailStep},
};

pub(crate) use console::Console;
