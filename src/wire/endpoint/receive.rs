//! Takes datagrams in.

use std::mem;
use std::net::SocketAddr;
use std::time::Duration;

use super::Endpoint;
use super::paths::nodes;
use crate::wire::counters::Dropped;
use crate::wire::frame::Body;
use crate::wire::header::{Header, SessionId};
use crate::wire::session::{self, Opened};
use crate::wire::superseded_proof::Challenge;
use crate::wire::{Identity, Peer, SupersededProof};

impl Endpoint {
    /// Takes one datagram. One that cannot be used is counted and dropped.
    pub fn receive(&mut self, now: Duration, from: SocketAddr, datagram: &[u8]) {
        self.counters.datagrams_received += 1;
        self.counters.bytes_received += datagram.len() as u64;
        if let Err(dropped) = self.dispatch(now, from, datagram) {
            self.counters.count(dropped);
            self.note_mismatch(now, from, dropped);
            let reply_of = |it: &SupersededProof| it.reply_to(datagram, &self.options.identity);
            if let Some(reply) = self.options.supersedes.iter().find_map(reply_of) {
                self.post(from, reply);
            }
        }
    }

    fn dispatch(
        &mut self,
        now: Duration,
        from: SocketAddr,
        datagram: &[u8],
    ) -> Result<(), Dropped> {
        let (header, body) = Header::read(self.handshaker.tag, datagram)?;
        match header {
            Header::MemberCall { .. } | Header::ClientCall { .. } | Header::NamedCall { .. } => {
                self.on_call(now, from, header, body)
            }
            Header::Answer { session } => self.on_answer(now, from, session, body),
            Header::Unknown { session } => self.on_unknown(session),
            Header::Superseded => self.on_superseded(from, body),
            Header::Challenge => Err(Dropped::Garbage),
            Header::Confirmation => {
                let is_proven = self.challenge.as_mut().is_some_and(|it| it.is_confirmed_by(body));
                self.is_superseded |= is_proven;
                is_proven.then_some(()).ok_or(Dropped::Garbage)
            }
            Header::Data { session, packet } => {
                let mut plain = mem::take(&mut self.plain);
                let opened = self.open_data(now, from, (session, packet), datagram, &mut plain);
                let result =
                    opened.and_then(|(peer, opened)| self.on_data(now, peer, from, &opened));
                self.plain = plain;
                if result == Err(Dropped::Stale) {
                    self.post(from, Header::Unknown { session }.to_vec(self.handshaker.tag));
                }
                result
            }
        }
    }

    fn on_superseded(&mut self, from: SocketAddr, proofs: &[u8]) -> Result<(), Dropped> {
        let (cluster, identity) = (self.options.cluster, &self.options.identity);
        let Identity::Client { nodes: public, .. } = identity else {
            let is_proven = SupersededProof::is_proven(proofs, cluster, identity);
            self.is_superseded |= is_proven;
            return is_proven.then_some(()).ok_or(Dropped::WrongKey);
        };
        // A node with several addresses may reply from another than the one that it was called at.
        let wanted = nodes().filter_map(|peer| self.links.get(&peer)?.wanted);
        let (known, others): (Vec<_>, Vec<_>) = wanted.partition(|&address| address == from);
        let challenge =
            self.challenge.take().map_or_else(|| Challenge::new(cluster, public), Ok)?;
        for address in if known.is_empty() { others } else { known } {
            self.post(address, challenge.datagram.clone());
        }
        self.challenge = Some(challenge);
        Ok(())
    }

    fn open_data<'a>(
        &mut self,
        now: Duration,
        from: SocketAddr,
        (id, packet): (SessionId, u64),
        datagram: &[u8],
        plain: &'a mut [u8],
    ) -> Result<(Peer, Opened<'a>), Dropped> {
        if let Some(&peer) = self.sessions.get(&id) {
            let session = self.session(peer).filter(|session| session.local == id);
            let cipher = session.ok_or(Dropped::Garbage)?.cipher();
            return Ok((peer, session::open(cipher, packet, datagram, plain)?));
        }
        let answered = self.openings.get(id).ok_or(Dropped::Stale)?;
        let opened = session::open(&answered.agreed.cipher, packet, datagram, plain)?;
        Ok((self.confirm(now, from, id)?, opened))
    }

    fn on_data(
        &mut self,
        now: Duration,
        peer: Peer,
        from: SocketAddr,
        opened: &Opened<'_>,
    ) -> Result<(), Dropped> {
        let link = self.links.get_mut(&peer).ok_or(Dropped::Stale)?;
        let session = link.session.as_mut().ok_or(Dropped::Stale)?;
        session.receive(now, (peer, from), opened, &mut self.budget, &self.options)?;
        if matches!(opened.body, Body::Close) {
            self.reset(peer);
        } else if session.incoming.is_broken() {
            self.close(peer);
        } else {
            if link.doubted {
                self.stop_dialling(peer);
            }
            self.touch(peer);
        }
        Ok(())
    }

    /// The hint is not authentic, so the session stays. We test it, and call beside it.
    fn on_unknown(&mut self, remote: SessionId) -> Result<(), Dropped> {
        let peer = nodes()
            .find(|&peer| self.session(peer).is_some_and(|session| session.remote == remote));
        let peer = peer.ok_or(Dropped::Stale)?;
        if let Some(link) = self.links.get_mut(&peer)
            && let Some(session) = &mut link.session
            && !mem::replace(&mut link.doubted, true)
        {
            session.outgoing.ping();
        }
        self.touch(peer);
        Ok(())
    }
}
