//! Times a named client against `default`, and HTTP with and without TLS and keep-alive, in one run.

#[path = "support/interfaces.rs"]
mod support;

use std::sync::Arc;
use std::time::Instant;
use std::{fs, iter};

use anyhow::Result;
use diarchy::client::Client;
use support::http::Http;
use support::local::{Local, submit_all};
use support::process::output;
use support::report::{Table, median, number};
use support::run::{self, full_or_quick};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

const MESSAGE: [u8; 128] = [b'x'; 128];

/// A cluster of one, with the named client `named`.
struct Node {
    cluster: Local,
    tls: Option<Arc<ClientConfig>>,
}

impl Node {
    fn start(has_tls: bool) -> Result<Self> {
        let cluster = Local::create(1, "log")?;
        let (file, mut roots) = (cluster.folder().join("cluster.toml"), RootCertStore::empty());
        if has_tls {
            fs::write(&file, fs::read_to_string(&file)?.replace("unless-loopback", "always"))?;
        }
        roots.add(CertificateDer::from_pem_file(cluster.folder().join("ca.crt"))?)?;
        #[allow(deprecated, reason = "it is the node's own provider")]
        let tls = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let cluster = cluster.started(|_| {})?;
        let mut grant = cluster.command(&["access", "grant"]);
        output(grant.args(["named", "--may=submit", "--into"]).arg(cluster.folder_of("named")))?;
        Ok(Self { cluster, tls: has_tls.then(|| tls.into()) })
    }

    fn submit(&self, client: &str, count: usize) -> Result<()> {
        let session = Client::connect(self.cluster.folder_of(client))?.session()?;
        submit_all(&session, iter::repeat_n(&MESSAGE, count), 4096)
    }

    fn post(&self, client: &str, count: usize, keeps_alive: bool) -> Result<()> {
        let (token, mut kept) = (self.cluster.token(client)?, None);
        let connect = || Http::connect(self.cluster.address, &token, self.tls.clone());
        for _ in 0..count {
            let mut http = kept.take().map_or_else(connect, Ok)?;
            http.call("POST /submit", &MESSAGE)?;
            kept = keeps_alive.then_some(http);
        }
        Ok(())
    }
}

/// A name, whether the node has TLS, the client, and whether HTTP is kept alive, if it is used.
type Case = (&'static str, bool, &'static str, Option<bool>);

/// The cases take turns, and each is compared with the first.
fn compare(table: &mut Table, count: usize, cases: &[Case]) -> Result<()> {
    let (count, rounds) = full_or_quick((count, 7), (count / 50, 1));
    let mut costs = vec![[Vec::new(), Vec::new()]; cases.len()];
    for (place, &(_, has_tls, client, http)) in (0..rounds).flat_map(|_| cases.iter().enumerate()) {
        let node = Node::start(has_tls)?;
        let used = || node.cluster.nodes[0].seconds_used();
        let (start, before) = (Instant::now(), used()?);
        match http {
            Some(keeps_alive) => node.post(client, count, keeps_alive)?,
            None => node.submit(client, count)?,
        }
        costs[place][0].push(start.elapsed().as_secs_f64());
        costs[place][1].push(used()? - before);
    }
    let medians: Vec<_> = costs.into_iter().map(|both| both.map(median)).collect();
    for ((name, ..), [time, cpu]) in cases.iter().zip(&medians) {
        let (rate, each) = (count as f64 / time, cpu / count as f64 * 1e6);
        table.row(name, [rate, medians[0][0] / time, each, cpu / medians[0][1]].map(number));
    }
    Ok(())
}

fn main() -> Result<()> {
    if !run::is_wanted() {
        return Ok(());
    }
    let cost = "the node's processor time for each, µs";
    let mut table = Table::new(&["client", "a second", "ratio", cost, "ratio"]);
    let udp = [("UDP, `default`", false, "default", None), ("UDP, named", false, "named", None)];
    compare(&mut table, 200_000, &udp)?;
    let http = [
        ("HTTP, kept alive, `default`", false, "default", Some(true)),
        ("HTTP, kept alive, named", false, "named", Some(true)),
        ("HTTPS, kept alive, named", true, "named", Some(true)),
        ("HTTP, a connection each, named", false, "named", Some(false)),
        ("HTTPS, a connection each, named", true, "named", Some(false)),
    ];
    compare(&mut table, 1000, &http)?;
    table.publish("access")
}
