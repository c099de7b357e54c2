//! `diarchy kv`: keys and values.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use diarchy::client::{Client, Error, KeyEvent, Keys};
use diarchy::json::text_or_hex;
use diarchy::protocol::Index;
use diarchy::service::kv::{Conditions, Fence, Item, KeyChange, Rejection, Version};
use serde::Serialize;

use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::printing::{Records, answer_no, note, printable};

/// Read and write keys, whatever the application does.
///
/// The exit code is 1 if there is no such key or a condition fails, and 3 if the cluster did not
/// answer, so that a write may or may not take effect.
#[derive(clap::Args)]
pub struct Kv {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a value, and print its version
    Put {
        #[command(flatten)]
        cluster: Cluster,
        /// The key
        key: String,
        #[arg(allow_negative_numbers = true)]
        /// The value
        value: OsString,
        #[command(flatten)]
        only: Only,
    },
    /// Print a value
    Get {
        #[command(flatten)]
        cluster: Cluster,
        /// The key
        key: String,
        /// Print an object with the version too, which carries any bytes
        #[arg(long)]
        json: bool,
    },
    /// Delete a key, if it is there
    Delete {
        #[command(flatten)]
        cluster: Cluster,
        /// The key
        key: String,
        #[command(flatten)]
        only: Only,
    },
    /// Print each key with its version and its value
    List {
        #[command(flatten)]
        cluster: Cluster,
        /// Only the keys that begin so
        #[arg(default_value = "", hide_default_value = true)]
        prefix: String,
        /// Then print each change, and never end
        #[arg(long, short)]
        follow: bool,
        /// Print an object a line, which carries any bytes
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
struct Cluster {
    /// The cluster folder; only cluster.toml and client.key are read
    dir: PathBuf,
    /// Give up after this long with no answer; `list --follow` only warns
    #[arg(long, value_name = "D", default_value = "10s", value_parser = duration::parse)]
    timeout: Duration,
}

#[derive(clap::Args)]
struct Only {
    /// Only if --token holds this lease
    #[arg(long, value_name = "NAME", requires = "token")]
    lease: Option<String>,
    /// The fencing token, which `elect` puts in DIARCHY_TOKEN
    #[arg(long, value_name = "N", requires = "lease")]
    token: Option<u64>,
    /// Only if the key has this version; 0 means that there is no such key
    #[arg(long, value_name = "N")]
    if_version: Option<u64>,
}

#[derive(Serialize)]
struct Record<'a> {
    key: &'a str,
    /// None if the key was deleted while changes were missed.
    version: Option<Version>,
    value: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hex: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    deleted: bool,
}

impl Kv {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let is_write = matches!(self.action, Action::Put { .. } | Action::Delete { .. });
        self.action.run().or_else(|error| {
            match error.downcast_ref() {
                Some(Error::Rejected(why @ Rejection::Forgotten)) => {
                    note(format_args!("error: {why}"))
                }
                Some(Error::Rejected(why)) => {
                    return answer_no(format!("nothing was changed: {why}"));
                }
                Some(Error::TimedOut(stall)) => {
                    let doubt =
                        if is_write { ", so the write may or may not take effect" } else { "" };
                    note(format_args!("error: {stall}{doubt}\n  remedy: see `diarchy status`"));
                }
                _ => return Err(error),
            }
            Ok(Outcome::CutOff)
        })
    }
}

impl Action {
    fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Put { cluster, key, value, only } => {
                let version = cluster.keys()?.put(&key, value.as_encoded_bytes(), only.into())?;
                writeln!(io::stdout(), "{version}")?;
            }
            Self::Get { cluster, key, json } => {
                let Some(item) = cluster.keys()?.get(&key)? else {
                    return answer_no(format!("there is no key {key:?}"));
                };
                let mut printer = Printer { out: Records::new(), json };
                if json {
                    printer.item(&item)?
                } else {
                    printer.out.whole(&item.value)?
                }
                printer.out.flush()?;
            }
            Self::Delete { cluster, key, only } => {
                if !cluster.keys()?.delete(&key, only.into())? {
                    note(format_args!("there was no key {key:?}"));
                }
            }
            Self::List { cluster, prefix, follow, json } => {
                let (keys, mut printer) = (cluster.keys()?, Printer { out: Records::new(), json });
                if follow {
                    return printer.follow(&keys, &prefix);
                }
                keys.list(&prefix)?.iter().try_for_each(|item| printer.item(item))?;
                printer.out.flush()?;
            }
        }
        Ok(Outcome::Yes)
    }
}

impl Cluster {
    fn keys(&self) -> Result<Keys, Error> {
        Client::connect(&self.dir)?.with_timeout(self.timeout).keys()
    }
}

impl From<Only> for Conditions {
    fn from(Only { lease, token, if_version }: Only) -> Self {
        let fence = lease.zip(token).map(|(lease, token)| Fence { lease, token: Index(token) });
        Self { fence, if_version: if_version.map(Index) }
    }
}

struct Printer {
    out: Records,
    json: bool,
}

impl Printer {
    fn item(&mut self, item: &Item) -> io::Result<()> {
        self.line(&item.key, Some(item.version), Some(&item.value))
    }

    fn line(
        &mut self,
        key: &str,
        version: Option<Version>,
        bytes: Option<&[u8]>,
    ) -> io::Result<()> {
        if self.json {
            let (value, hex) = bytes.map(text_or_hex).unwrap_or_default();
            return self.out.json(&Record { key, version, value, hex, deleted: bytes.is_none() });
        }
        let key = if self.out.is_terminal() { &printable(key.as_bytes()) } else { key };
        match version.zip(bytes) {
            Some((version, bytes)) => self.out.text(format_args!("{key}\t{version}"), bytes),
            None => self.out.text(key, b"deleted"),
        }
    }

    fn follow(&mut self, keys: &Keys, prefix: &str) -> anyhow::Result<Outcome> {
        let (mut watch, mut has_warned) = (keys.follow(prefix)?, false);
        let mut known: Option<BTreeSet<String>> = None;
        super::tail::end_with_the_pipe()?;
        loop {
            let event = match watch.next_event() {
                Err(Error::TimedOut(stall)) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        note(format_args!("still waiting: {stall}"));
                    }
                    continue;
                }
                event => event?,
            };
            has_warned = false;
            match event {
                KeyEvent::Listed(items) => {
                    let listed: BTreeSet<_> = items.iter().map(|item| item.key.clone()).collect();
                    if let Some(before) = &known {
                        self.say_missed()?;
                        before
                            .difference(&listed)
                            .try_for_each(|key| self.line(key, None, None))?;
                    }
                    items.iter().try_for_each(|item| self.item(item))?;
                    known = Some(listed);
                }
                KeyEvent::Changed(KeyChange { key, value, version }) => {
                    self.line(&key, Some(version), value.as_deref())?;
                    let known = known.get_or_insert_default();
                    let _ = if value.is_some() { known.insert(key) } else { known.remove(&key) };
                }
            }
            if !watch.is_ready() {
                self.out.flush()?;
            }
        }
    }

    fn say_missed(&mut self) -> io::Result<()> {
        note("warning: some changes are no longer kept, so the keys follow as they are now");
        if self.json { self.out.json(&serde_json::json!({ "missed": true })) } else { Ok(()) }
    }
}
