//! `diarchy._native`: the Rust client, as Python objects. `_native.pyi` gives their types.
//!
//! Whatever waits is an [`operation::Operation`], which the package either blocks on or awaits.

mod client;
mod errors;
mod handle;
mod keys;
mod leases;
mod operation;
mod session;
mod tail;
mod values;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        client::Client,
        handle::note_fork,
        keys::{Item, KeyChange, KeyWatch},
        leases::{Change, Contender, Lease, LeaseStatus, LeaseWatch},
        operation::{Notifier, Operation},
        session::{Reply, Session, Ticket},
        tail::{Output, Position, Tail},
    };
}
