//! Loads a peer as diarchy is loaded: from one thread, with many writes in flight.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use hdrhistogram::Histogram;
use tokio::sync::mpsc;
use tokio::task::{JoinSet, LocalSet};

use crate::support::work::{Figures, Work};

/// One connection. Each client writes to a key of its own.
pub trait Connection: Clone + 'static {
    async fn write(&mut self, client: usize, value: Bytes) -> Result<()>;
}

pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, future)
}

#[derive(Clone)]
struct Stopwatch(Rc<RefCell<Histogram<u64>>>);

impl Stopwatch {
    async fn time(&self, due: Instant, write: impl Future<Output = Result<()>>) -> Result<()> {
        write.await?;
        Ok(self.0.borrow_mut().record(due.elapsed().as_micros() as u64)?)
    }
}

pub fn load<C: Connection>(work: Work, connect: impl AsyncFn() -> Result<C>) -> Result<Figures> {
    block_on(async {
        let mut connections = Vec::new();
        for _ in 0..work.connections {
            connections.push(connect().await?);
        }
        let clients = (0..work.in_flight).zip(connections.iter().cloned().cycle());
        let value = Bytes::from(vec![b'x'; work.size]);
        let stopwatch = Stopwatch(Rc::new(RefCell::new(Histogram::new(3)?)));
        let (mut tasks, start) = (JoinSet::new(), Instant::now());
        let length = work.length();
        if let Some(rate) = work.rate {
            let (mut dues, mut clients) = (pace(start, rate, length), clients.cycle());
            while let Some((due, (client, mut connection))) = dues.recv().await.zip(clients.next())
            {
                let (stopwatch, value) = (stopwatch.clone(), value.clone());
                let write =
                    async move { stopwatch.time(due, connection.write(client, value)).await };
                tasks.spawn_local(write);
            }
        } else {
            for (client, mut connection) in clients {
                let (stopwatch, value) = (stopwatch.clone(), value.clone());
                tasks.spawn_local(async move {
                    while start.elapsed() < length {
                        let write = connection.write(client, value.clone());
                        stopwatch.time(Instant::now(), write).await?;
                    }
                    Ok(())
                });
            }
        }
        while let Some(outcome) = tasks.join_next().await {
            outcome??;
        }
        let latencies = stopwatch.0.borrow();
        Ok(Figures {
            ops: latencies.len(),
            ops_per_second: latencies.len() as f64 / start.elapsed().as_secs_f64(),
            p50_us: latencies.value_at_quantile(0.5) as f64,
            p99_us: latencies.value_at_quantile(0.99) as f64,
        })
    })
}

/// A thread keeps the time, since the runtime's timers would add up to a millisecond to each write.
fn pace(start: Instant, rate: f64, length: Duration) -> mpsc::UnboundedReceiver<Instant> {
    let (sender, dues) = mpsc::unbounded_channel();
    thread::spawn(move || {
        (0..(rate * length.as_secs_f64()) as u64).try_for_each(|number| {
            let due = start + Duration::from_secs_f64(number as f64 / rate);
            thread::sleep(due.saturating_duration_since(Instant::now()));
            sender.send(due)
        })
    });
    dues
}
