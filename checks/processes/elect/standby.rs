//! The examples: two hot standbys, and the device that checks their tokens.

use std::io::{self, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;

use super::controller::{await_grid, await_words, file};
use crate::harness::{ONE, Process, eventually};

/// A run of all the tests has built it already.
fn example(name: &str) -> PathBuf {
    let path = PathBuf::from(env!("CARGO_BIN_EXE_diarchy")).with_file_name("examples").join(name);
    assert!(path.exists(), "build the examples first, with `cargo build --examples`");
    path
}

#[test]
fn the_device_refuses_a_holder_that_was_frozen_and_the_holder_is_told() {
    let (device, hot_standby) = (example("device"), example("hot_standby"));
    let cluster = ONE.start();
    let address = cluster.address("a1").to_string();
    let start_device = || {
        let mut command = Command::new(&device);
        command.arg(&address).arg(file(&cluster, "fence"));
        Process::spawn(command)
    };
    let start = |id: &str| {
        let mut command = Command::new(&hot_standby);
        command.arg(cluster.client_folder()).args([id, &address]);
        Process::spawn(command)
    };
    let (device, old) = (start_device(), start("old"));
    await_words(&device, "old sets");
    let new = start("new");
    old.signal(Signal::STOP);
    let said = String::from_utf8(old.stdout()).unwrap();
    let stale = said.split_whitespace().last().unwrap();
    await_words(&device, "new sets");
    await_grid(&cluster, "the new one holds it", |grid| grid["holder"]["id"] == "new");

    // What the old one would send, had it been frozen between its check and its command.
    new.signal(Signal::STOP);
    drop(device);
    let _restarted = start_device();
    let mut stream = eventually("the device listens", || TcpStream::connect(&address).ok());
    stream.write_all(format!("{stale} old sets 0 MW\n").as_bytes()).unwrap();
    let reply = io::read_to_string(stream).unwrap();
    assert!(reply.starts_with(&format!("refused: token {stale} is older")), "{reply}");

    old.signal(Signal::CONT);
    await_words(&old, &format!("standing by, having lost token {stale}"));
}
