//! `diarchy access`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::ValueEnum;
use comfy_table::{Table, presets};
use diarchy::service::access::{AccessTable, DEFAULT_CLIENT, Rights};
use itertools::Itertools;
use serde_json::json;

use super::operating::{Target, word};
use crate::cli::outcome::Outcome;
use crate::cli::printing::printable;

const COLUMNS: [&str; 3] = ["client", "may", "topics"];

/// Grant, revoke and list the access of named clients, while the cluster runs.
#[derive(clap::Args)]
pub struct Access {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Admit a client, and write the folder that it uses in place of the cluster folder
    Grant {
        #[command(flatten)]
        target: Target,
        /// What the application is told of the sender of its messages
        name: String,
        /// Its rights
        #[arg(long, value_name = "RIGHT[,...]", value_delimiter = ',', required = true)]
        may: Vec<Right>,
        /// Let it read only the outputs whose topic begins with one of these [default: all]
        #[arg(long, value_name = "PREFIX[,...]", value_delimiter = ',')]
        topics: Vec<String>,
        /// A new folder; or the one that the client has, to change its rights
        #[arg(long, value_name = "FOLDER")]
        into: PathBuf,
    },
    /// Shut a client out, and end its connections; `default` is the shared client.key
    Revoke {
        #[command(flatten)]
        target: Target,
        name: String,
    },
    /// Show each client and its rights
    List {
        #[command(flatten)]
        target: Target,
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Right {
    /// Read outputs and keys, and make queries
    Read,
    /// Submit messages
    Submit,
    /// Hold leases, and write keys
    Lease,
}

impl Access {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self.action {
            Action::Grant { target, name, may, topics, into } => {
                let [read, submit, lease] =
                    [Right::Read, Right::Submit, Right::Lease].map(|it| may.contains(&it));
                let rights = Rights { read, submit, lease, topics };
                rights.check(&name)?;
                target.operate(|operator| {
                    operator.grant(&name, rights.clone(), &into)?;
                    Ok(format!(
                        "{name} may {}. Give it the folder {}, to use in place of the cluster \
                         folder.\nIts token for HTTP is in http.token there.",
                        rights.names().join(", "),
                        word(&into)
                    ))
                })
            }
            Action::Revoke { target, name } => target.operate(|operator| {
                operator.revoke(&name)?;
                Ok(format!("{name} is revoked. Any lease that it holds lasts until its ttl ends."))
            }),
            Action::List { target, json } => {
                target.operate(|operator| Ok(list(&operator.access()?, json)))
            }
        }
    }
}

fn list(table: &AccessTable, as_json: bool) -> String {
    let default = table.rights(None).map(|rights| (DEFAULT_CLIENT, rights));
    let named = table.clients().map(|it| (&*it.name, &it.rights)).sorted_by_key(|it| it.0);
    let clients = default.into_iter().chain(named);
    if as_json {
        let object = |(name, rights): (_, &Rights)| {
            let topics = Some(&rights.topics).filter(|it| !it.is_empty());
            json!({ "name": name, "may": rights.names(), "topics": topics })
        };
        return clients.map(object).join("\n");
    }
    let rows = clients.map(|(name, rights)| {
        let topics = printable(rights.topics.join(",").as_bytes()).replace('\t', "\\t");
        [name.into(), rights.to_string(), if topics.is_empty() { "-".into() } else { topics }]
    });
    if io::stdout().is_terminal() {
        let mut table = Table::new();
        table.load_style(presets::UTF8_FULL_CONDENSED).set_header(COLUMNS);
        return table.add_rows(rows).to_string();
    }
    [COLUMNS.map(String::from)].into_iter().chain(rows).map(|row| row.join("\t")).join("\n")
}
