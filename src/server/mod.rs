//! Runs the core as a node.
