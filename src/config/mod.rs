//! The cluster folder: its file and its keys. Start at [`Cluster::load`] or [`create`].

mod address;
#[cfg(feature = "gateway")]
mod certificates;
mod client_folder;
mod cluster;
mod create;
mod document;
mod draft;
mod duration;
mod ensemble;
mod error;
mod file;
mod fingerprint;
mod host;
mod key_file;
mod members;
mod nodes;
mod rotation;
mod secrets;
mod spec;
mod successor;
mod survival;
mod template;
mod tls;
mod upstream;

pub use cluster::Cluster;
pub use create::create;
pub use ensemble::Ensemble;
pub use error::Error;
pub use spec::{Node, Spec};
pub use survival::{Loss, Survival};
pub use tls::HttpTls;
pub use upstream::Upstream;

#[doc(hidden)]
pub use self::{
    duration::parse_duration,
    fingerprint::Fingerprint,
    key_file::KeyFile,
    rotation::{Rotation, rotate_key},
};

pub(crate) use client_folder::ClientFolder;
pub(crate) use draft::Draft;
pub(crate) use members::{check_members, list_members};
pub(crate) use successor::write_successor;

const FILE_NAME: &str = "cluster.toml";
const FORMAT_VERSION: i64 = 1;
