//! A writer and a reader that keep going through whatever a test does.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError::Timeout, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use diarchy::client::Caller;
use diarchy::service::KeyedOutcome;

use super::{Cluster, Process, numbered};

const PACE: Duration = Duration::from_millis(20);

pub struct Traffic {
    writer: Process,
    reader: Process,
    sent: Arc<AtomicUsize>,
    feeder: (Sender<()>, JoinHandle<()>),
}

impl Traffic {
    /// The cluster must have no outputs yet.
    #[track_caller]
    pub fn start(cluster: &Cluster) -> Self {
        Self::between(cluster.spawn("submit --timeout 10m"), cluster.spawn("tail --follow"))
    }

    /// Takes a `submit` and a `tail --follow` that have just been started.
    #[track_caller]
    pub fn between(mut writer: Process, reader: Process) -> Self {
        let mut input = writer.child.stdin.take().unwrap();
        let (sent, (stop, stopped)) = (Arc::new(AtomicUsize::new(0)), mpsc::channel());
        let count = Arc::clone(&sent);
        let feeder = thread::spawn(move || {
            while stopped.recv_timeout(PACE) == Err(Timeout)
                && input.write_all(numbered([count.fetch_add(1, SeqCst)]).as_bytes()).is_ok()
            {
            }
        });

        let traffic = Self { writer, reader, sent, feeder: (stop, feeder) };
        traffic.await_commit();
        traffic
    }

    /// Waits until a message that is sent after this call has committed.
    #[track_caller]
    pub fn await_commit(&self) {
        self.writer.await_lines(self.sent.load(SeqCst) + 1);
    }

    /// Every message is there once and in order: for the reader, and on every running node.
    #[track_caller]
    pub fn assert_nothing_lost(self, cluster: &Cluster) -> String {
        self.await_commit();
        let Self { mut writer, mut reader, sent, feeder: (stop, feeder) } = self;
        drop(stop);
        feeder.join().unwrap();
        let (answered, lines) = (writer.finish().exits(0).labels(), numbered(0..sent.load(SeqCst)));
        reader.await_lines(answered.len());
        reader.child.kill().unwrap();
        let read = reader.finish();
        assert!(read.bodies() == lines.as_bytes(), "the reader got other outputs");
        let positions: Vec<_> = answered.iter().map(|index| format!("{index}.0")).collect();
        assert!(read.labels() == positions, "the writer was told other indexes");
        cluster.assert_outputs(&lines);
        lines
    }
}

/// An empty message under each number as its key, a thousand at a time.
pub fn submit_with_keys(caller: &Caller, keys: Range<usize>) -> Vec<KeyedOutcome> {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let start = |&key: &usize| {
        let caller = caller.clone();
        runtime.spawn(async move { caller.submit_once_async(&key.to_le_bytes(), b"").await })
    };
    let keys = Vec::from_iter(keys);
    let calls = keys.chunks(1000).flat_map(|keys| Vec::from_iter(keys.iter().map(start)));
    calls.map(|call| runtime.block_on(call).unwrap().unwrap()).collect()
}
