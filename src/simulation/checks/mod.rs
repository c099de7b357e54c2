//! What a run must show, and the count of what it reached.

pub(super) mod calls;
pub(super) mod history;
pub(super) mod keys;
pub(super) mod oracle;
pub(super) mod outputs;
pub(super) mod quorum;
pub(super) mod reached;
pub(super) mod revocations;
pub(super) mod tenures;
