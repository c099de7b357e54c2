//! Leases with fencing tokens. `docs/controllers.md` is the guide.

// A contender sends `LeaseRequest`s to the sequencer, which logs each as a `LeaseCommand`.
// `Leases` is the replicated table. It ends no lease by itself: every node times the renewals
// that it applies with its own `Expiries`, and the sequencer logs a `Lapse`.

mod command;
mod expiries;
mod lease;
mod listing;
mod table;
mod terms;

pub use command::{Standing, Token};
pub use listing::{ContenderStatus, LeaseStatus};
pub use terms::{BadTerms, Terms};

#[doc(hidden)]
pub use self::{
    command::{Intent, Lapse, LeaseAnswer, LeaseCommand, LeaseRequest},
    expiries::Expiries,
    lease::{CLAIM_WINDOW, MAX_CONTENDERS},
    listing::LeaseList,
    table::{Leases, MAX_LEASES},
    terms::{MAX_CONTENDER_ID, MAX_LEASE_NAME, MAX_TTL, MIN_TTL},
};
