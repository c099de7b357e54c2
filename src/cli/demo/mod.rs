//! `diarchy demo`: a real cluster loses its sequencer, and no message.

macro_rules! say {
    ($($words:tt)*) => { writeln!(io::stdout(), $($words)*)? };
}

mod orders;
mod pipeline;
mod sandbox;

use std::collections::VecDeque;
use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use diarchy::client::{Client, Reading, Report};
use diarchy::protocol::{Member, NodeId};
use itertools::Itertools;

use self::sandbox::Sandbox;
use super::outcome::Outcome;
use super::printing::answer_no;

const APP: &str = "log";
const ORDERS: usize = 20_000;
const IN_FLIGHT: usize = 500;
const PATIENCE: Duration = Duration::from_secs(20);

/// Another program may take a port between its being chosen and bound.
const TRIES: usize = 3;

/// Run five nodes on this machine, kill the sequencer in mid-stream, and show that nothing is lost.
#[derive(clap::Args)]
pub struct Demo {
    /// Run two stages, risk and matching, and lose a whole site
    #[arg(long)]
    pipeline: bool,
}

impl Demo {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let sandbox = Sandbox::new()?;
        let ending = if self.pipeline { pipeline::show(&sandbox) } else { show(&sandbox) };
        let crash_log = sandbox.crash_log();
        drop(sandbox);
        match ending {
            Ok(()) => {
                say!("Stopped the nodes and removed their folder. Next: `diarchy init --help`.")
            }
            Err(error) if error.is::<io::Error>() => return Err(error),
            Err(error) => {
                return answer_no(format_args!("{error:#}\n{}", crash_log.unwrap_or_default()));
            }
        }
        Ok(Outcome::Yes)
    }
}

fn show(sandbox: &Sandbox) -> anyhow::Result<()> {
    say!(
        "Starting five nodes on loopback: a1 and a2 in site east, b1 and b2 in west, standby c1 in north."
    );
    let client = start(sandbox, &[APP])?.remove(0);
    let victim = show_roles(&await_report(sandbox, &client, |_| true)?)?;

    let orders = orders::generate(ORDERS);
    say!("\nSending {ORDERS} orders, such as {}", orders[0]);
    let pause = send(&client, &orders, || {
        sandbox.kill(APP, &victim);
        say!(
            "  Killed the sequencer, {victim}, with SIGKILL while {IN_FLIGHT} orders were in flight."
        );
        Ok(())
    })?;
    say!("  All {ORDERS} committed. The longest pause was {} ms.", pause.as_millis());
    let report = await_report(sandbox, &client, |_| true)?;
    show_roles(&report)?;

    say!("\nRestarting {victim}, and reading every node's own copy.");
    sandbox.start(APP, &victim)?;
    let has_caught_up = |now: &Report| {
        now.those(|node| Some(node.applied) >= report.commit()) == now.roster.everyone()
    };
    for member in &await_report(sandbox, &client, has_caught_up)?.roster.members {
        verify(&client, member, &orders)?;
        say!("  {}: {ORDERS} orders, once each and in order", member.name);
    }
    say!("\nNothing was lost, repeated or reordered in the failover.");
    Ok(())
}

/// Gives a client of each application's cluster.
fn start(sandbox: &Sandbox, apps: &[&'static str]) -> anyhow::Result<Vec<Client>> {
    let mut tries = 1;
    loop {
        let clients = sandbox.deploy(apps)?.into_iter().map(Client::connect);
        let clients: Vec<_> =
            clients.map_ok(|client| client.with_timeout(PATIENCE)).try_collect()?;
        match clients
            .iter()
            .try_for_each(|client| await_report(sandbox, client, |_| true).map(drop))
        {
            Err(_) if tries < TRIES && sandbox.crash_log().is_some() => tries += 1,
            outcome => return outcome.map(|()| clients),
        }
    }
}

/// Waits until the cluster can commit, and `test` passes.
fn await_report(
    sandbox: &Sandbox,
    client: &Client,
    test: impl Fn(&Report) -> bool,
) -> anyhow::Result<Report> {
    let since = Instant::now();
    while since.elapsed() < PATIENCE && sandbox.crash_log().is_none() {
        let report = client.status()?;
        if report.hindrance().is_none() && test(&report) {
            return Ok(report);
        }
        thread::sleep(Duration::from_millis(50));
    }
    bail!("the cluster did not become ready")
}

/// Gives the sequencer's name.
fn show_roles(report: &Report) -> anyhow::Result<String> {
    let member = |node: Option<NodeId>| report.roster.member(node?);
    let sequencer = member(report.sequencer().map(|node| node.id)).context("no sequencer")?;
    let processor = member(report.processor()).context("no processor")?;
    say!(
        "  Term {}: the sequencer, {} in {}, orders messages; the processor, {} in {}, commits them.",
        report.term().unwrap_or_default(),
        sequencer.name,
        sequencer.site,
        processor.name,
        processor.site
    );
    Ok(sequencer.name.clone())
}

/// Calls `midway` with half of the orders sent, and gives the longest wait for a reply.
fn send(
    client: &Client,
    orders: &[String],
    midway: impl Fn() -> anyhow::Result<()>,
) -> anyhow::Result<Duration> {
    let session = client.session()?;
    let (mut unsent, mut tickets) = (orders.iter(), VecDeque::new());
    let mut longest = Duration::ZERO;
    for answered in 0..orders.len() {
        for order in unsent.by_ref().take(IN_FLIGHT - tickets.len()) {
            tickets.push_back(session.submit(order.as_bytes())?);
        }
        if answered == orders.len() / 2 {
            midway()?;
        }
        let since = Instant::now();
        tickets.pop_front().expect("an order is in flight").wait()?;
        longest = longest.max(since.elapsed());
    }
    Ok(longest)
}

fn verify(client: &Client, member: &Member, orders: &[String]) -> anyhow::Result<()> {
    let tail = client.tail(Reading { node: Some(member.id), ..Reading::default() })?;
    let outputs: Vec<_> = tail.map_ok(|output| output.bytes).try_collect()?;
    ensure!(outputs == orders, "the outputs of {} differ from the orders sent", member.name);
    Ok(())
}
