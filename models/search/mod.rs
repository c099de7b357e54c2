//! The state spaces that stateright searches for a [`Scope`](super::Scope): the plain one, in
//! which every step is a state, and the reduced one.
//!
//! In both, the network is a set that only grows. A message in it may arrive at any later moment,
//! any number of times or never, so loss, duplication and reordering need no steps of their own.

mod checked;
mod closure;
mod cover;
mod forget;
mod intern;
mod plain;
mod reduced;
mod tables;
mod unfold;

pub use checked::Census;

/// Ways to visit fewer states. Each keeps every verdict and every reachable combination of node
/// states; its argument stands at the top of the file that implements it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reductions {
    /// A node stands for the set of all states that it may be in without anyone knowing. The
    /// others build on this one.
    pub fold: bool,
    /// A message that its receiver will always ignore leaves the network.
    pub forget: bool,
    /// A step that only adds messages, and closes off nothing, is taken at once.
    pub hasten: bool,
    /// A state is skipped if one with more messages and larger sets has been searched.
    pub cover: bool,
}

impl Reductions {
    pub const ALL: Self = Self { fold: true, forget: true, hasten: true, cover: true };
    pub const NONE: Self = Self { fold: false, forget: false, hasten: false, cover: false };
}
