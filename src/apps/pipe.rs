//! One end of a pipe, on which a read or a write waits only so long.

use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use mio::event::Source;
use mio::{Events, Interest, Poll, Token};

const NAP: Duration = Duration::from_micros(200);

pub(super) struct TimedPipe<P> {
    pipe: P,
    poll: Poll,
    events: Events,
    pub(super) timeout: Duration,
    /// Much is to come, so a wait begins with a sleep that nothing interrupts.
    pub(super) may_nap: bool,
}

impl<P: Source> TimedPipe<P> {
    /// `pipe` must not block.
    pub(super) fn new(mut pipe: P, interest: Interest) -> io::Result<Self> {
        let poll = Poll::new()?;
        poll.registry().register(&mut pipe, Token(0), interest)?;
        Ok(Self {
            pipe,
            poll,
            events: Events::with_capacity(1),
            timeout: Duration::ZERO,
            may_nap: false,
        })
    }

    fn when_ready(
        &mut self,
        mut call: impl FnMut(&mut P) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let mut since = None;
        loop {
            match call(&mut self.pipe) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
            if since.is_none() && self.may_nap {
                since = Some(Instant::now());
                std::thread::sleep(NAP);
                continue;
            }
            let waited = since.get_or_insert_with(Instant::now).elapsed();
            let left = self.timeout.checked_sub(waited).ok_or(ErrorKind::TimedOut)?;
            self.poll.poll(&mut self.events, Some(left))?;
        }
    }
}

impl<P: Source + Read> Read for TimedPipe<P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(|pipe| pipe.read(buffer))
    }
}

impl<P: Source + Write> Write for TimedPipe<P> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(|pipe| pipe.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
