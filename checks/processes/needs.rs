//! What a test does when the machine lacks root or a tool.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs, thread};

/// None means that the test should return, having said what it left out. CI must have everything.
pub fn or_skip<T>(attempt: io::Result<T>) -> Option<T> {
    let explain = |why: &io::Error| {
        let test = thread::current().name().unwrap_or_default().to_owned();
        assert!(env::var_os("CI").is_none(), "{test} needs root or a tool: {why}");
        // Written directly, since the output of a test that passes is hidden.
        let _ = writeln!(io::stderr(), "left out {test}, which needs root or a tool: {why}");
    };
    attempt.inspect_err(explain).ok()
}

/// Not by way of the `faketime` command, which fails if a killed process once had its id.
pub fn libfaketime() -> io::Result<PathBuf> {
    let folders = fs::read_dir("/usr/lib")?.flatten().map(|folder| folder.path());
    let mut places = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1"));
    places.find(|place| place.exists()).ok_or(io::Error::other("libfaketime is not installed"))
}
