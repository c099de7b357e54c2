//! Checks the `zookeeper` settings.

use std::time::Duration;

use itertools::Itertools;
use toml::{Spanned, Value};

use super::address::Address;
use super::error::Mistake;
use super::file::duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ensemble {
    /// `HOST:PORT`, with commas between.
    pub servers: String,
    /// Empty for the root; otherwise it starts with a slash, and ends with none.
    pub path: String,
    pub session_timeout: Duration,
}

impl Ensemble {
    pub(super) fn check(
        text: Option<Spanned<String>>,
        timeout: Option<Spanned<Value>>,
    ) -> Result<Option<Self>, Mistake> {
        let timeouts = Duration::from_millis(100)..=Duration::from_secs(3600);
        let session_timeout =
            duration("zookeeper_timeout", timeout, timeouts)?.unwrap_or(Duration::from_secs(10));
        let Some(text) = text else { return Ok(None) };
        let mistake = |cause: String| {
            let remedy = "write HOST:PORT[,...][/PATH], as in zk1:2181,zk2:2181/diarchy/prod";
            Mistake::new(text.span(), cause, remedy)
        };
        let whole = text.get_ref().trim().trim_end_matches('/');
        let (servers, path) = whole.split_at(whole.find('/').unwrap_or(whole.len()));
        // Said without quoting it, since what comes before the sign may be a password.
        if servers.contains('@') {
            let remedy = "put USER:PASSWORD in the secret file zookeeper.auth, beside this one";
            return Err(Mistake::new(text.span(), "zookeeper cannot hold credentials", remedy));
        }
        let servers = servers.split(',').map(str::trim).collect_vec();
        for server in &servers {
            Address::parse(server)
                .map_err(|fault| mistake(format!("the ZooKeeper server {server:?} {fault}")))?;
        }
        let is_allowed = |c| matches!(c, ' '..='~' | '\u{a0}'..='\u{d7ff}');
        let is_name = |part: &str| !matches!(part, "" | "." | "..") && part.chars().all(is_allowed);
        if !path.split('/').skip(1).all(is_name) || path.split('/').nth(1) == Some("zookeeper") {
            return Err(mistake(format!("ZooKeeper does not allow the path {path:?}")));
        }
        Ok(Some(Self { servers: servers.iter().join(","), path: path.into(), session_timeout }))
    }
}
