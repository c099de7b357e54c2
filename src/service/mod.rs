//! The replicated state that committed entries build.
