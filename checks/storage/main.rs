//! What a node keeps on disk, through crashes and damage.

mod copies;
mod crashes;
mod damage;
mod disk;
mod folder;
mod formats;
mod journal;
mod model;
mod outputs;
mod samples;
mod snapshots;
