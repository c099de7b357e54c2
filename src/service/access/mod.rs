//! Named clients and their rights. `docs/access.md` is the guide.

mod needs;
mod rights;
mod table;

pub use needs::{Forbidden, Need, OUT_OF_TOUCH};
pub use rights::{BadGrant, DEFAULT_CLIENT, MAX_CLIENTS, Rights};
pub use table::{AccessChange, AccessTable, GrantId, NamedClient, Sender};
