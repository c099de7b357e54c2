//! An application of your own: accounts that may not be overdrawn.
//!
//! ```text
//! diarchy init bank --app accounts --node a1=east@127.0.0.1:7000
//! cargo run --example accounts -- bank a1     # on a node
//! cargo run --example accounts -- simulate    # the same code, under faults
//! ```

use std::collections::BTreeMap;

use bytes::Bytes;
use diarchy::server::Server;
use diarchy::service::{Application, Failure, Image, Outputs};
use diarchy::simulation::{Plan, Workload};

/// Takes `NAME AMOUNT`, and outputs the account's new balance.
#[derive(Default)]
struct Accounts(BTreeMap<String, u64>);

impl Application for Accounts {
    fn apply(&mut self, message: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        let change = str::from_utf8(message).ok().and_then(|text| {
            let (name, amount) = text.split_once(' ')?;
            Some((name, self.0.get(name).unwrap_or(&0).checked_add_signed(amount.parse().ok()?)?))
        });
        let Some((name, balance)) = change else { return Ok("rejected".into()) };
        self.0.insert(name.into(), balance);
        outputs.push(format!("{name} {balance}"));
        Ok("ok".into())
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(serde_json::to_vec(&self.0)?.into())
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        self.0 = serde_json::from_slice(image)?;
        Ok(())
    }
}

fn main() -> Result<(), Failure> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [dir, name] => {
            let server = Server::open(dir, name, Accounts::default())?;
            server.stopper().on_signals()?;
            Ok(server.run()?)
        }
        [word] if word == "simulate" => simulate(200).inspect(|()| println!("every seed passes")),
        _ => Err("give DIR NAME, or `simulate`".into()),
    }
}

fn simulate(seeds: u64) -> Result<(), Failure> {
    let workload = Workload::new(Accounts::default).messages(|dice| {
        format!("{} {}", dice.pick(&["alice", "bob"]), dice.below(100) as i64 - 40).into()
    });
    (0..seeds).try_for_each(|seed| match Plan::draw(seed, &workload).run().failure {
        Some(failure) => Err(format!("seed {seed} fails {failure}").into()),
        None => Ok(()),
    })
}

#[test]
fn it_passes_under_the_simulator() {
    simulate(10).unwrap();
}

#[test]
fn it_runs_on_a_node() -> Result<(), Failure> {
    let (dir, mut spec) = (tempfile::tempdir()?, diarchy::config::Spec::default());
    let address = std::net::UdpSocket::bind("127.0.0.1:0")?.local_addr()?;
    spec.add_node("a1", "east", &address.to_string());
    diarchy::config::create(&dir, &spec)?;
    let server = Server::open(&dir, "a1", Accounts::default())?;
    let (stopper, node) = (server.stopper(), std::thread::spawn(|| server.run()));
    let session = diarchy::client::Client::connect(&dir)?.session()?;
    for (message, reply) in [("alice 5", "ok"), ("alice -6", "rejected"), ("alice -5", "ok")] {
        assert_eq!(session.submit(message.as_bytes())?.wait()?.bytes, reply);
    }
    stopper.stop();
    Ok(node.join().unwrap()?)
}
