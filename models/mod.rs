//! Stateright models over the real core.
