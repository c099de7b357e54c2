//! Keys and values. `docs/keys.md` is the guide.

mod keys;
mod watch;

pub use keys::Keys;
pub use watch::{KeyEvent, KeyWatch};
