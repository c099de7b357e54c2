//! HTTPS, as curl sees it.

use std::fs;
use std::process::Command;

use crate::harness::{Cluster, Finished, ONE, Process, eventually, private_address};

/// A new cluster that has TLS though it is on loopback, and its address for HTTP.
fn with_tls() -> (Cluster, String) {
    let address = private_address().to_string();
    let cluster = ONE.create_with(&[&format!("--http=a1={address}")]);
    cluster.edit_file("a1", "= \"unless-loopback\"", "= \"always\"");
    (cluster, address)
}

impl Cluster {
    fn give_node(&self, file: &str, name: &str) {
        fs::copy(self.path("init").join(file), self.host("a1").join(name)).unwrap();
    }

    fn curl(&self, arguments: &[&str]) -> Finished {
        eventually("it listens", || {
            let mut curl = Command::new("curl");
            curl.args(["-q", "-sS", "--noproxy", "*", "-m", "60"]).args(arguments);
            curl.current_dir(self.path(""));
            Some(Process::spawn(curl).finish()).filter(|it| it.code != Some(7))
        })
    }

    fn refusal(&self) -> Finished {
        Process::spawn(self.node_command("a1")).finish().exits(2)
    }
}

#[test]
fn curl_verifies_a_node_from_a_clients_folder_and_keeps_its_connection() {
    let (cluster, address) = with_tls();
    cluster.refusal().says("ca.key").says("remedy");
    cluster.give_node("ca.key", "ca.key");
    let cluster = cluster.started();
    cluster.grant("ann", "submit");
    let (url, bearer) = (format!("https://{address}/submit"), cluster.bearer("ann"));
    let post =
        ["--cacert", "ann/ca.crt", "-H", bearer.trim(), "-d", "a", "-w", " %{num_connects}\n"];
    let twice = cluster.curl(&[&post[..], &[&url, &url]].concat()).exits(0).text();
    assert_eq!(Vec::from_iter(twice.lines().map(|it| &it[it.len() - 3..])), ["} 1", "} 0"]);
    cluster.curl(&[&url]).exits(60);
    cluster.curl(&[&format!("http://{address}/health")]).says("use https://");
    cluster.assert_outputs("a\na\n");
}

#[test]
fn an_operators_own_certificate_goes_first_and_must_match_its_key() {
    let (cluster, address) = with_tls();
    cluster.give_node("ca.key", "ca.key");
    let own =
        rcgen::generate_simple_self_signed([address.split(':').next().unwrap().into()]).unwrap();
    fs::write(cluster.host("a1").join("tls.crt"), own.cert.pem()).unwrap();
    cluster.refusal().says("tls.key: it is missing");
    cluster.give_node("ca.key", "tls.key");
    cluster.refusal().says("the matching key");
    fs::write(cluster.host("a1").join("tls.key"), own.signing_key.serialize_pem()).unwrap();
    let cluster = cluster.started();
    cluster.curl(&["--cacert", "a1/tls.crt", &format!("https://{address}/health")]).exits(0);
}

#[test]
fn a_new_cluster_asks_for_tls_on_any_address_but_loopback() {
    let address = private_address();
    let cluster = ONE.create_with(&[&format!("--http=a1={address}")]);
    for other in ["0.0.0.0:8000", "[::]:8000", "192.0.2.1:8000"] {
        cluster.edit_file("a1", &format!("\"{address}\""), &format!("\"{other}\""));
        cluster.refusal().says("asks for TLS");
        cluster.edit_file("a1", &format!("\"{other}\""), &format!("\"{address}\""));
    }
    // A file with no such line, as every older one is, goes straight on to listen.
    cluster.edit_file("a1", "\nhttp_tls", "\n# http_tls");
    cluster.edit_file("a1", &address.to_string(), "192.0.2.1:8000");
    cluster.refusal().says("for HTTP");
    cluster.edit_file("a1", "\n# http_tls", "\nhttp_tls");
    cluster.edit_file("a1", "192.0.2.1:8000", &address.to_string());
    cluster.started().curl(&[&format!("http://{address}/health")]).says("true");
}
