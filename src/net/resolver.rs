//! Turns `HOST:PORT` into addresses, without making the caller wait.

use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

const RETRY: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_secs(3);

/// Looks a name up, and waits for the answer. Of several addresses it takes the lowest, IPv4 first,
/// so that a node listens where the others send.
pub fn resolve(name: &str) -> io::Result<SocketAddr> {
    let lowest = name.to_socket_addrs()?.min();
    lowest.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "the name has no address"))
}

type Lookup = dyn Fn(&str) -> io::Result<SocketAddr> + Send + Sync;
type Wake = dyn Fn() + Send + Sync;

/// The latest outcome that the caller has yet to see.
type News = Arc<Mutex<Option<io::Result<SocketAddr>>>>;

struct Watch {
    name: String,
    news: News,
    /// Dropping it ends the thread.
    _stop: Sender<()>,
}

/// Watches names, each on a thread of its own so that a lookup that hangs delays no other.
pub struct Resolver<K> {
    watches: BTreeMap<K, Watch>,
    lookup: Arc<Lookup>,
    wake: Arc<Wake>,
}

impl<K: Ord + Clone> Resolver<K> {
    /// `wake` is called, from any thread, when [`poll`](Self::poll) has news.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self::with_lookup(resolve, wake)
    }

    /// Uses `lookup` in place of the system's resolver.
    pub fn with_lookup(
        lookup: impl Fn(&str) -> io::Result<SocketAddr> + Send + Sync + 'static,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self { watches: BTreeMap::new(), lookup: Arc::new(lookup), wake: Arc::new(wake) }
    }

    /// Watches `name` under `key`, in place of any other. An IP address is ready to poll at once.
    pub fn watch(&mut self, key: K, name: &str) {
        if self.watches.get(&key).is_some_and(|watch| watch.name == name) {
            return;
        }
        let (stop, stopped) = mpsc::channel();
        let news = News::default();
        let outcome = name.parse().map(Ok).ok().or_else(|| {
            let (name, news) = (name.to_owned(), news.clone());
            let (lookup, wake) = (self.lookup.clone(), self.wake.clone());
            let work = move || follow(&name, &*lookup, &news, &*wake, &stopped);
            thread::Builder::new().name("resolver".into()).spawn(work).err().map(Err)
        });
        if let Some(outcome) = outcome {
            publish(&news, outcome, &*self.wake);
        }
        let name = name.to_owned();
        self.watches.insert(key, Watch { name, news, _stop: stop });
    }

    pub fn forget(&mut self, key: &K) {
        self.watches.remove(key);
    }

    /// A new address, or the first of a run of failures. Keep the last address through a failure.
    pub fn poll(&mut self) -> Option<(K, io::Result<SocketAddr>)> {
        self.watches.iter().find_map(|(key, watch)| {
            let mut news = watch.news.lock().unwrap_or_else(PoisonError::into_inner);
            Some((key.clone(), news.take()?))
        })
    }
}

fn follow(name: &str, lookup: &Lookup, news: &News, wake: &Wake, stopped: &Receiver<()>) {
    let mut reported = None;
    loop {
        let outcome = lookup(name);
        let address = outcome.as_ref().ok().copied();
        if reported.replace(address) != Some(address) {
            publish(news, outcome, wake);
        }
        let pause = if address.is_some() { REFRESH } else { RETRY };
        if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
            return;
        }
    }
}

fn publish(news: &News, outcome: io::Result<SocketAddr>, wake: &Wake) {
    let mut unseen = news.lock().unwrap_or_else(PoisonError::into_inner);
    // A failure must not hide an address that the caller has yet to see.
    if outcome.is_ok() || unseen.is_none() {
        *unseen = Some(outcome);
    }
    drop(unseen);
    wake();
}
