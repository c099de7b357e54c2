//! `diarchy explore` as a process.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

pub struct Explorer {
    process: Child,
    /// As it was printed.
    pub url: String,
}

impl Explorer {
    pub fn start(subject: &[&str]) -> Self {
        Self::on_port(0, subject)
    }

    pub fn on_port(port: u16, subject: &[&str]) -> Self {
        let mut process = Command::new(env!("CARGO_BIN_EXE_diarchy"))
            .args(["explore", "--port", &port.to_string()])
            .args(subject)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next();
        Self { process, url: url.expect("it prints its URL").unwrap() }
    }

    pub fn port(&self) -> u16 {
        let rest = self.url.strip_prefix("http://127.0.0.1:").expect("it listens on loopback");
        rest.split('/').next().unwrap().parse().unwrap()
    }
}

impl Drop for Explorer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Runs a command that ends by itself, and gives its exit code and standard error.
pub fn diarchy(dir: &Path, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_diarchy"));
    let output = command.current_dir(dir).args(arguments.split(' ')).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}
