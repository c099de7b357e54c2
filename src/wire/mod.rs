//! Sealed, ordered links over datagrams.
