//! The cluster folder: its file and its keys.
