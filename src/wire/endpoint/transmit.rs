//! Acts on deadlines, and gives datagrams out.

use std::ops::ControlFlow;
use std::time::Duration;

use super::{Endpoint, enlist};
use crate::wire::frame::SEALING;
use crate::wire::{Counters, Peer, Run};

/// The most bytes in a run: the kernel takes no more than 64 KiB at once, headers included.
const MAX_RUN: usize = 64_000;

impl Endpoint {
    /// Gives `sink` all that is due. The sink always takes the run, but may `Break` to say that it
    /// can take no more; the rest then waits for the next call. It may make events.
    pub fn transmit(&mut self, now: Duration, mut sink: impl FnMut(Run<'_>) -> ControlFlow<()>) {
        while let Some(&(at, peer)) = self.deadlines.first()
            && at <= now
        {
            self.deadlines.pop_first();
            self.expire(now, peer);
        }
        while self.emit_loose(&mut sink).is_continue()
            && let Some(peer) = self.active.pop_front()
        {
            if self.serve(now, peer, &mut sink).is_break() {
                break;
            }
        }
    }

    fn expire(&mut self, now: Duration, peer: Peer) {
        let Some(link) = self.links.get_mut(&peer) else {
            return;
        };
        link.scheduled = None;
        let lives = match &mut link.session {
            Some(session) => session.expire(now, peer, &self.budget, &self.options),
            None => link.waiting_since.is_none_or(|since| now < since + self.options.give_up),
        };
        if lives {
            self.touch(peer);
        } else {
            self.close(peer);
        }
    }

    fn emit_loose(&mut self, sink: &mut impl FnMut(Run<'_>) -> ControlFlow<()>) -> ControlFlow<()> {
        while let Some((to, bytes)) = self.loose.pop_front() {
            emit(Run { to, bytes: &bytes, stride: bytes.len() }, &mut self.counters, sink)?;
        }
        ControlFlow::Continue(())
    }

    /// Sends one run for the link. If it may have more, it goes to the back of the list.
    fn serve(
        &mut self,
        now: Duration,
        peer: Peer,
        sink: &mut impl FnMut(Run<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if let Peer::Node(_) = peer {
            self.dial(now, peer);
        }
        if self.session(peer).is_some_and(|session| session.outgoing.mtu().has_shrunk()) {
            self.close(peer);
        }
        let Some(link) = self.links.get_mut(&peer) else {
            return ControlFlow::Continue(());
        };
        link.is_active = false;
        let (mut flow, mut has_more) = (ControlFlow::Continue(()), false);
        if let Some(session) = &mut link.session {
            let mut stride = session.outgoing.mtu().datagram();
            // A firewall may drop a run whole, and with it the small packet that tests the path.
            let most = if session.outgoing.mtu().is_suspected() { stride } else { MAX_RUN };
            let mut length = 0;
            // Only the last datagram of a run may be short.
            while length % stride == 0 && length + stride <= most {
                let (counters, frame) = (&mut self.counters, &mut self.frame);
                has_more = session.write(now, length == 0, &self.options, counters, frame);
                if !has_more {
                    break;
                }
                let datagram = SEALING + frame.len();
                if self.run.len() < length + datagram {
                    self.run.resize(length + datagram, 0);
                }
                length += session.seal(self.handshaker.tag, frame, &mut self.run[length..]);
                if datagram > stride {
                    // A probe goes alone.
                    stride = datagram;
                    break;
                }
            }
            if length > 0 {
                let (to, bytes) = (session.address, &self.run[..length]);
                flow = emit(Run { to, bytes, stride }, &mut self.counters, sink);
            }
        } else if link.waiting.weight() > 0 {
            link.waiting_since.get_or_insert(now);
        }
        if has_more {
            enlist(&mut self.active, &mut link.is_active, peer);
        } else {
            self.schedule(peer);
        }
        flow
    }

    fn schedule(&mut self, peer: Peer) {
        let Some(link) = self.links.get_mut(&peer) else {
            return;
        };
        let deadline = link.deadline(peer, &self.options);
        if deadline != link.scheduled {
            if let Some(old) = std::mem::replace(&mut link.scheduled, deadline) {
                self.deadlines.remove(&(old, peer));
            }
            self.deadlines.extend(deadline.map(|at| (at, peer)));
        }
        if link.is_spent() {
            self.links.remove(&peer);
        }
    }
}

fn emit(
    run: Run<'_>,
    counters: &mut Counters,
    sink: &mut impl FnMut(Run<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    counters.datagrams_sent += run.datagrams().len() as u64;
    counters.bytes_sent += run.bytes.len() as u64;
    sink(run)
}
