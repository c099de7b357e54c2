//! What clients and nodes say to each other. Both import it, and neither imports the other.

pub(super) mod admin;
pub(super) mod details;
pub(super) mod meters;
pub(super) mod read;
pub(super) mod request;
pub(super) mod stage_status;
pub(super) mod status;
