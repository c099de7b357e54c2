//! Keeps a session open, and opens another when it is lost.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use zookeeper_client::{Client, Error, SessionState};

use super::mirror::Mirror;
use super::tree::Tree;
use super::{Bulletin, News, Seal};
use crate::config::{self, Cluster, Ensemble};

/// After any failure.
const PAUSE: Duration = Duration::from_millis(500);

/// Where to connect, and with which secrets.
pub struct Login {
    ensemble: Ensemble,
    digest: Option<String>,
    seal: Seal,
}

impl Login {
    pub fn new(cluster: &Cluster, ensemble: &Ensemble) -> Result<Self, config::Error> {
        let (digest, seal) = (cluster.zookeeper_digest()?, Seal::new(cluster)?);
        Ok(Self { ensemble: ensemble.clone(), digest, seal })
    }

    async fn connect(&self) -> Result<Client, Error> {
        let Ensemble { servers, session_timeout, .. } = &self.ensemble;
        let mut connector =
            Client::connector().with_session_timeout(*session_timeout).with_fail_eagerly();
        if let Some(digest) = &self.digest {
            connector = connector.with_auth("digest", digest.as_bytes());
        }
        timeout(*session_timeout * 2, connector.connect(servers)).await.or(Err(Error::Timeout))?
    }
}

/// Logs each outage once, however many attempts it takes.
#[derive(Default)]
pub(super) struct Outage {
    /// Whether it is a refusal, which is worth telling even after a loss of contact.
    reported: Option<bool>,
    has_worked: bool,
}

impl Outage {
    fn begin(&mut self, error: &Error) {
        let remedy = match error {
            Error::NoAuth | Error::AuthFailed | Error::InvalidAcl => {
                Some("give every node the same zookeeper.auth, for a user who may write the path")
            }
            Error::NotEmpty => Some("the path is in use by something else; choose another"),
            Error::Unimplemented => Some("use ZooKeeper 3.6 or later"),
            _ => None,
        };
        if self.reported < Some(remedy.is_some()) {
            self.reported = Some(remedy.is_some());
            tracing::warn!(%error, remedy, "cannot use ZooKeeper; the cluster goes on without it");
        }
    }

    pub(super) fn end(&mut self) {
        if self.reported.take().is_some() || !self.has_worked {
            tracing::info!("registered with ZooKeeper");
        }
        self.has_worked = true;
    }
}

pub(super) async fn stay_connected(
    login: &Login,
    mut bulletins: watch::Receiver<Bulletin>,
    tell: &impl Fn(News),
) {
    let mut outage = Outage::default();
    loop {
        match login.connect().await {
            Err(error) => outage.begin(&error),
            Ok(client) => {
                let tree = Tree::new(&client, &login.ensemble.path, login.digest.is_some());
                let mut mirror = Mirror::new(&tree, &login.seal, tell);
                while !client.state().is_terminated() {
                    let Err(error) = mirror.run(&mut bulletins, &mut outage).await;
                    outage.begin(&error);
                    mirror.withdraw_credentials();
                    sleep(PAUSE).await;
                }
                if client.state() != SessionState::AuthFailed {
                    tracing::warn!("the ZooKeeper session is lost, which counts as a fault");
                    tell(News::SessionLost);
                }
            }
        }
        sleep(PAUSE).await;
    }
}
