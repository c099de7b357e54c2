//! What a test does when the machine lacks root or a tool.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs, thread};

/// None means that the test should return, having said what it left out. CI on Linux must have everything.
pub fn or_skip<T>(attempt: io::Result<T>) -> Option<T> {
    let explain = |why: &io::Error| {
        let test = thread::current().name().unwrap_or_default().to_owned();
        let is_required = cfg!(target_os = "linux") && env::var_os("CI").is_some();
        assert!(!is_required, "{test} needs root or a tool: {why}");
        // Written directly, since the output of a test that passes is hidden.
        let _ = writeln!(io::stderr(), "left out {test}, which needs root or a tool: {why}");
    };
    attempt.inspect_err(explain).ok()
}

/// Without it, every process would seem to have gone.
pub fn proc() -> io::Result<()> {
    fs::metadata("/proc/self/stat").map(drop).or(Err(io::Error::other("there is no /proc")))
}

pub fn setsid() -> io::Result<()> {
    let version = std::process::Command::new("setsid").arg("--version").output();
    version.map(drop).or(Err(io::Error::other("setsid is not installed")))
}

/// Not by way of the `faketime` command, which fails if a killed process once had its id.
pub fn libfaketime() -> io::Result<PathBuf> {
    let folders = fs::read_dir("/usr/lib")?.flatten().map(|folder| folder.path());
    let mut places = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1"));
    places.find(|place| place.exists()).ok_or(io::Error::other("libfaketime is not installed"))
}
