//! Leases with fencing tokens. `docs/controllers.md` is the guide.
//!
//! A contender sends [`LeaseRequest`]s to the sequencer, which logs each as a [`LeaseCommand`].
//! [`Leases`] is the replicated table. It ends no lease by itself: every node times the renewals
//! that it applies with its own [`Expiries`], and the sequencer logs a [`Lapse`].

mod command;
mod expiries;
mod lease;
mod listing;
mod table;
mod terms;

pub use command::{Intent, Lapse, LeaseAnswer, LeaseCommand, LeaseRequest, Standing, Token};
pub use expiries::Expiries;
pub use lease::{CLAIM_WINDOW, MAX_CONTENDERS};
pub use listing::{ContenderStatus, LeaseList, LeaseStatus};
pub use table::{Leases, MAX_LEASES};
pub use terms::{BadTerms, MAX_CONTENDER_ID, MAX_LEASE_NAME, MAX_TTL, MIN_TTL, Terms};
