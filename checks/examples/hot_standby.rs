//! A controller that runs all the time, and acts only while it holds the lease.
//!
//! `cargo run --example hot_standby -- DIR ID DEVICE_ADDRESS`, with `device` listening there.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use diarchy::client::{Change, Client};
use diarchy::service::leases::{Terms, Token};

const CYCLE: Duration = Duration::from_millis(200);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, id, device] = &arguments[..] else {
        return Err("give the cluster folder, an id, and the device's address".into());
    };
    let device = device.parse()?;
    let lease = Client::connect(folder)?.contend(Terms::new("grid", id))?;

    for cycle in 0.. {
        // Every copy keeps its picture of the grid up to date here, so that it can act at once.
        let setpoint = 50 + cycle % 3;

        match lease.next_change(CYCLE) {
            Some(Change::Gained(token)) => println!("active with token {token}"),
            Some(Change::Lost(token)) => println!("standing by, having lost token {token}"),
            None => {}
        }
        // The process may be frozen just after this check, so the token goes along.
        if let Some(token) = lease.token() {
            match command(device, token, &format!("{id} sets {setpoint} MW")) {
                Ok(reply) if reply == "ok" => {}
                Ok(refusal) => eprintln!("the device says: {refusal}"),
                Err(error) => eprintln!("cannot reach the device: {error}"),
            }
        }
    }
    Ok(())
}

fn command(device: SocketAddr, token: Token, words: &str) -> std::io::Result<String> {
    let mut stream = TcpStream::connect_timeout(&device, CYCLE)?;
    stream.set_read_timeout(Some(CYCLE))?;
    writeln!(stream, "{token} {words}")?;
    BufReader::new(stream).lines().next().unwrap_or(Err(std::io::ErrorKind::UnexpectedEof.into()))
}
