//! `diarchy demo --pipeline`: risk feeds matching, and a whole site is lost.

use std::io::{self, Write};

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use diarchy::client::{Client, Reading, Report};
use diarchy::service::{Application, Outputs};
use diarchy::{
    apps::{Matching, Risk},
    protocol::Index,
};
use itertools::Itertools;

use super::sandbox::Sandbox;
use super::{ORDERS, await_report, orders, send, start};

const STAGES: [&str; 2] = ["risk", "matching"];
const CLIENTS_SITE: &str = "east";
const LOST_SITE: &str = "west";

pub fn show(sandbox: &Sandbox) -> anyhow::Result<()> {
    say!(
        "Starting two stages on loopback, risk and matching. Each has two nodes in site east, two"
    );
    say!("in west and a standby in north. Orders come from {CLIENTS_SITE}.");
    let clients = start(sandbox, &STAGES)?;
    show_path(sandbox, &clients)?;

    let orders = orders::generate(ORDERS);
    say!("\nSending {ORDERS} orders to risk, such as {}", orders[0]);
    let pause = send(&clients[0], &orders, || {
        sandbox.kill_site(LOST_SITE);
        say!("  Killed all four nodes in {LOST_SITE} with SIGKILL, in mid-stream.");
        Ok(())
    })?;
    say!("  All {ORDERS} committed. The longest pause was {} ms.", pause.as_millis());

    let orders = orders.into_iter().map(Bytes::from).collect();
    let expected = undisturbed(Matching::default(), undisturbed(Risk::default(), orders)?)?;
    let tail = clients[1].tail(Reading { follow: true, ..Reading::default() })?;
    let trades: Vec<_> = tail.take(expected.len()).map_ok(|output| output.bytes).try_collect()?;
    ensure!(trades == expected, "the trades differ from those of an undisturbed run");
    say!("  Matching gave {} trades, such as {}", trades.len(), trades[0].escape_ascii());

    say!("\nWithout {LOST_SITE}:");
    show_path(sandbox, &clients)?;
    say!("\nThe trades are exactly those of an undisturbed run: none lost, repeated or reordered.");
    Ok(())
}

/// What one copy of the application outputs, with no cluster around it.
fn undisturbed(
    mut application: impl Application,
    messages: Vec<Bytes>,
) -> anyhow::Result<Vec<Bytes>> {
    let mut outputs = Outputs::default();
    outputs.begin(Index(1));
    for message in messages {
        application.apply(&message, &mut outputs).map_err(|failure| anyhow!(failure))?;
    }
    Ok(outputs.take(Index(1)).outputs().map(|output| output.bytes).collect())
}

fn show_path(sandbox: &Sandbox, clients: &[Client]) -> anyhow::Result<()> {
    let (mut site, mut crossings) = (CLIENTS_SITE.to_owned(), 0);
    for (name, client) in STAGES.iter().zip(clients) {
        // A first roster may hold the standby, until the next heartbeat lets it go.
        let is_settled = |report: &Report| report.roster.sites(report.roster.in_sync) == 2;
        let report = await_report(sandbox, client, is_settled)?;
        let member = |node| report.roster.member(node).context("a role has no holder");
        let sequencer = member(report.sequencer().context("no sequencer")?.id)?;
        let processor = member(report.roster.processor)?;
        let own =
            usize::from(site != sequencer.site) + usize::from(sequencer.site != processor.site);
        say!(
            "  {name}: from {site}, ordered by {} in {}, committed by {} in {}; crossings: {own}",
            sequencer.name,
            sequencer.site,
            processor.name,
            processor.site
        );
        (site, crossings) = (processor.site.clone(), crossings + own);
    }
    say!(
        "  An order becomes a trade in {crossings} crossings. One leader a stage takes 4 at best."
    );
    Ok(())
}
