//! The least that this machine can take for a replicated, flushed write.

use std::fs::{self, File};
use std::net::UdpSocket;
use std::os::unix::fs::FileExt;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use itertools::Itertools;
use tempfile::TempDir;

use super::report::median;
use super::run::full_or_quick;
use super::servers::DISK;

const ROUNDS: usize = 2000;
const WRITE: [u8; 256] = [1; 256];

/// When a flush began, and when it ended.
type Span = (Instant, Instant);

/// In microseconds: three threads flush at once, and the round lasts until the last is done.
pub fn concurrent_flushes() -> Result<f64> {
    let together = Barrier::new(3);
    let threads = flush_thrice(&WRITE, ROUNDS, ROUNDS, || _ = together.wait())?;
    Ok(median((0..ROUNDS).map(|round| {
        let spans = threads.iter().map(|spans| spans[round]);
        let whole = spans.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
        whole.map_or(0.0, |(start, end)| micros(end - start))
    })))
}

/// In microseconds: while three threads flush back to back, the 99th percentile of the time from
/// any moment until each has made a whole flush.
pub fn flush_tail() -> Result<f64> {
    let threads = flush_thrice(&WRITE, 5 * ROUNDS, 5 * ROUNDS, || ())?;
    let covered = |moment: Instant| {
        let next =
            |spans: &Vec<Span>| spans.get(spans.partition_point(|span| span.0 < moment)).copied();
        let ends: Vec<Span> = threads.iter().map(next).collect::<Option<_>>()?;
        ends.into_iter().map(|(_, end)| end - moment).max()
    };
    let moments = (0..).map(|step| threads[0][0].0 + Duration::from_micros(100 * step));
    let waits = moments.map_while(covered).sorted().collect_vec();
    Ok(micros(waits[waits.len() * 99 / 100]))
}

/// In MB a second, over three threads that each append and flush 1 MiB at a time.
pub fn bandwidth() -> Result<f64> {
    let block = vec![1; 1 << 20];
    let spans = flush_thrice(&block, full_or_quick(400, 10), 0, || ())?.concat();
    let moments = spans.iter().flat_map(|&(start, end)| [start, end]);
    let (start, end) = moments.minmax().into_option().context("nothing was flushed")?;
    Ok((spans.len() * block.len()) as f64 / micros(end - start))
}

/// Each of three threads flushes `bytes` again and again, along a file that has zeros ready for
/// the first `zeroed` rounds.
fn flush_thrice(
    bytes: &[u8],
    rounds: usize,
    zeroed: usize,
    wait: impl Fn() + Sync,
) -> Result<Vec<Vec<Span>>> {
    let folder = TempDir::new_in(DISK)?;
    let prepare = |number: usize| {
        let path = folder.path().join(number.to_string());
        fs::write(&path, vec![0; zeroed * bytes.len()])?;
        let file = File::options().write(true).open(path)?;
        file.sync_all().map(|()| file)
    };
    let flush = |file: &File, round: usize| {
        wait();
        let start = Instant::now();
        file.write_all_at(bytes, (round * bytes.len()) as u64).expect("the disk takes a write");
        file.sync_data().expect("the disk flushes");
        (start, Instant::now())
    };
    let files: Vec<File> = (0..3).map(prepare).try_collect()?;
    Ok(thread::scope(|scope| {
        let run =
            |file| scope.spawn(move || (0..rounds).map(|round| flush(file, round)).collect_vec());
        let threads = files.iter().map(run).collect_vec();
        threads.into_iter().map(|thread| thread.join().expect("a flush failed")).collect()
    }))
}

/// In microseconds, between two threads that sleep while they wait.
pub fn round_trip() -> Result<f64> {
    let [near, far] = [UdpSocket::bind("127.0.0.1:0")?, UdpSocket::bind("127.0.0.1:0")?];
    for (socket, other) in [(&near, &far), (&far, &near)] {
        socket.connect(other.local_addr()?)?;
        socket.set_read_timeout(Some(Duration::from_secs(5)))?;
    }
    thread::spawn(move || {
        let mut buffer = WRITE;
        (0..ROUNDS)
            .try_for_each(|_| far.recv(&mut buffer).and_then(|_| far.send(&buffer)).map(drop))
    });
    let mut buffer = WRITE;
    let ping = |_| {
        let start = Instant::now();
        near.send(&buffer).and_then(|_| near.recv(&mut buffer)).map(|_| micros(start.elapsed()))
    };
    let times: Vec<f64> = (0..ROUNDS).map(ping).try_collect()?;
    Ok(median(times))
}

pub fn micros(span: Duration) -> f64 {
    span.as_secs_f64() * 1e6
}
