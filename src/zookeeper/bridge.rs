//! The node's end: the thread, and what passes to and from it.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use super::Login;
use super::connection::stay_connected;
use crate::protocol::{Credential, NodeId, Roster, Term};

const QUEUE: usize = 64;

/// Lets the session's close be sent, so that the node's znode goes now and not at the timeout.
const GOODBYE: Duration = Duration::from_millis(100);

/// All that the node has to publish. Each replaces the one before.
#[derive(Clone, Debug)]
pub struct Bulletin {
    pub id: NodeId,
    pub roster: Arc<Roster>,
    pub term: Term,
    pub has_sequencer: bool,
    pub faults: u32,
    pub credential: Option<Credential>,
    /// Only the sequencer has one.
    pub office: Option<Office>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Office {
    /// The holder's id, for each lease that has one.
    pub holders: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    /// A peer's credential, whose seal is good; None once it has none.
    Relayed(NodeId, Option<Credential>),
    SessionLost,
}

/// Runs until it is dropped.
pub struct Bridge {
    running: Option<(mpsc::Sender<Bulletin>, JoinHandle<()>)>,
    news: Receiver<News>,
}

impl Bridge {
    /// `wake` is called when there is news.
    pub fn start(login: Login, wake: impl Fn() + Send + 'static) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (bulletins, mut arriving) = mpsc::channel(QUEUE);
        let (sender, news) = sync_channel(QUEUE);
        // News affects rank alone, so what a stuck node has no room for may be dropped.
        let tell = move |news| sender.try_send(news).into_iter().for_each(|()| wake());
        let thread = thread::Builder::new().name("zookeeper".into()).spawn(move || {
            runtime.block_on(async {
                let Some(first) = arriving.recv().await else { return };
                // The queue is emptied however long ZooKeeper takes, and only the latest is kept.
                let (latest, reader) = watch::channel(first);
                let keep_latest = async {
                    while let Some(bulletin) = arriving.recv().await {
                        latest.send_replace(bulletin);
                    }
                };
                tokio::select! {
                    () = keep_latest => {}
                    () = stay_connected(&login, reader, &tell) => {}
                }
                tokio::time::sleep(GOODBYE).await;
            });
            runtime.shutdown_background();
        })?;
        Ok(Self { running: Some((bulletins, thread)), news })
    }

    /// Whether there was room. The bulletin is made only if there is.
    pub fn offer(&self, bulletin: impl FnOnce() -> Bulletin) -> bool {
        let place = self.running.as_ref().and_then(|(queue, _)| queue.try_reserve().ok());
        place.map(|place| place.send(bulletin())).is_some()
    }

    pub fn poll(&self) -> Option<News> {
        self.news.try_recv().ok()
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        if let Some((bulletins, thread)) = self.running.take() {
            drop(bulletins);
            // A panic there has been printed, and is no reason for the node to fail.
            let _ = thread.join();
        }
    }
}
