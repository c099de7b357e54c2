//! A device that checks the fencing token, and so never obeys a controller that has been replaced.
//!
//! `cargo run --example device -- ADDRESS STATE_FILE`. Each connection brings one line,
//! `TOKEN COMMAND`, and gets `ok` or a refusal.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The greatest token seen. It is on disk, or a restart would let an old controller back in.
struct Fence {
    greatest: u64,
    file: PathBuf,
}

impl Fence {
    fn open(file: &Path) -> io::Result<Self> {
        let greatest = match fs::read_to_string(file) {
            Ok(text) => text.trim().parse().map_err(io::Error::other)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => 0,
            Err(error) => return Err(error),
        };
        Ok(Self { greatest, file: std::path::absolute(file)? })
    }

    /// Check and act as one step: nothing else may be admitted in between.
    fn admits(&mut self, token: u64) -> io::Result<bool> {
        if token > self.greatest {
            let draft = self.file.with_added_extension("new");
            fs::write(&draft, token.to_string())?;
            File::open(&draft)?.sync_all()?;
            fs::rename(&draft, &self.file)?;
            File::open(self.file.with_file_name("."))?.sync_all()?;
            self.greatest = token;
        }
        Ok(token == self.greatest)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, file] = &arguments[..] else {
        return Err("give the address to listen on, and a file for the greatest token".into());
    };
    Ok(serve(&TcpListener::bind(address)?, Fence::open(file.as_ref())?)?)
}

fn serve(listener: &TcpListener, mut fence: Fence) -> io::Result<()> {
    for stream in listener.incoming() {
        let mut stream = stream?;
        let reply = match read_command(&stream) {
            Some((token, command)) if fence.admits(token)? => {
                println!("token {token}: {}", command.escape_debug());
                "ok".into()
            }
            Some((token, _)) => format!("refused: token {token} is older than {}", fence.greatest),
            None => "refused: send one line, TOKEN COMMAND".into(),
        };
        // A controller that has gone needs no reply.
        let _ = writeln!(stream, "{reply}");
    }
    Ok(())
}

fn read_command(stream: &TcpStream) -> Option<(u64, String)> {
    stream.set_read_timeout(Some(Duration::from_secs(1))).ok()?;
    let mut line = String::new();
    BufReader::new(stream.take(1024)).read_line(&mut line).ok()?;
    let (token, command) = line.strip_suffix('\n')?.split_once(' ')?;
    Some((token.parse().ok()?, command.into()))
}
