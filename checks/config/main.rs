//! The cluster folder: its file, its keys, and the commands that write it.

mod commands;
mod file;
mod folder;
mod keys;
mod mistakes;
