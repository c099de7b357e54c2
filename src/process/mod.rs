//! What the binary needs of the operating system: signals, standard error, the service manager,
//! and the supervision of another program.

pub mod signals;
pub mod stderr;
pub mod supervisor;
pub mod systemd;
