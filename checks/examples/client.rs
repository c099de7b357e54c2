//! Sends some orders to a running cluster, and reads them back.
//!
//! `cargo run --example client -- DIR`

use diarchy::client::{Client, Reading};
use diarchy::service::Position;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args_os().nth(1).ok_or("give the cluster folder")?;
    let client = Client::connect(folder)?;
    let before = client.status()?.commit().map(Position::end_of);

    // All three are in flight together, and commit in this order.
    let session = client.session()?;
    let tickets = ["buy 10", "sell 4", "sell 6"].map(|order| session.submit(order.as_bytes()));
    for ticket in tickets {
        let reply = ticket?.wait()?;
        println!("committed at {}: {}", reply.index, reply.bytes.escape_ascii());
    }

    for output in client.tail(Reading { after: before, ..Reading::default() })? {
        let output = output?;
        println!("output {}: {}", output.position, output.bytes.escape_ascii());
    }
    Ok(())
}
