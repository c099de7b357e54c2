//! The least that this machine can take for a replicated, flushed write.

use std::fs::{self, File};
use std::net::UdpSocket;
use std::os::unix::fs::FileExt;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use crate::report::median;
use crate::servers::scratch;

const ROUNDS: usize = 2000;
const WRITE: [u8; 256] = [1; 256];

/// In microseconds: three threads flush at once, each into a file already filled with zeros, and
/// the round lasts until the last is done.
pub fn concurrent_flushes() -> Result<f64> {
    let (folder, together) = (scratch()?, Barrier::new(3));
    let prepare = |number: usize| {
        let path = folder.path().join(number.to_string());
        fs::write(&path, vec![0; ROUNDS * WRITE.len()])?;
        let file = File::options().write(true).open(path)?;
        file.sync_all().map(|()| file)
    };
    let flush = |file: &File, round: usize| {
        together.wait();
        let start = Instant::now();
        file.write_all_at(&WRITE, (round * WRITE.len()) as u64).expect("the disk takes a write");
        file.sync_data().expect("the disk flushes");
        (start, Instant::now())
    };
    let files: Vec<File> = (0..3).map(prepare).try_collect()?;
    let spans = thread::scope(|scope| {
        let run =
            |file| scope.spawn(move || (0..ROUNDS).map(|round| flush(file, round)).collect_vec());
        let threads = files.iter().map(run).collect_vec();
        threads.into_iter().map(|thread| thread.join().expect("a flush failed")).collect_vec()
    });
    Ok(median((0..ROUNDS).map(|round| {
        let spans = spans.iter().map(|spans| spans[round]);
        let whole = spans.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
        whole.map_or(0.0, |(start, end)| micros(end - start))
    })))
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
