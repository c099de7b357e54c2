//! Which part takes each event.

use bytes::Bytes;

use super::Driver;
use crate::client::Feeder;
use crate::protocol::{Credential, Effect, Input, NodeId};
use crate::server::observe::logging;
use crate::server::{Done, Environment, Error, Job};
use crate::service::Request;
use crate::service::access::Need;
use crate::wire::{Key, LinkId, Peer, PublicKey};

impl<E: Environment + 'static> Driver<E> {
    /// A client's `hello` is its [`crate::service::ClientId`], and `key` is a named client's.
    pub fn on_opened(&mut self, peer: Peer, hello: &[u8], key: Option<PublicKey>) {
        let Self { cx, peers, clients, state, disk, .. } = self;
        match peer {
            Peer::Client(link) => clients.on_opened(cx, state, link, hello, key),
            Peer::Node(node) => {
                cx.set_linked(node, true);
                peers.on_opened(cx, state, node);
                state.greet(cx, node);
                disk.greet(cx, node);
            }
        }
    }

    pub fn on_closed(&mut self, peer: Peer) {
        let Self { cx, peers, clients, state, disk, .. } = self;
        match peer {
            Peer::Client(link) => clients.on_closed(cx, state, link),
            Peer::Node(node) => {
                cx.set_linked(node, false);
                peers.on_closed(node);
                disk.on_peer_space(cx, node, false);
            }
        }
    }

    pub fn on_message(&mut self, peer: Peer, message: &Bytes) -> Result<(), Error> {
        let Self { cx, peers, clients, state, disk, .. } = self;
        match peer {
            Peer::Node(_) if clients.is_taking_over() || cx.node().is_frozen() => {}
            Peer::Node(node) => peers.on_message(cx, state, disk, node, message)?,
            Peer::Client(link) => self.on_request(link, message)?,
        }
        self.route_effects()
    }

    fn on_request(&mut self, link: LinkId, message: &Bytes) -> Result<(), Error> {
        let Self { cx, peers, clients, state, pipeline, .. } = self;
        let Some(request) = clients.admit(cx, state, link, message) else { return Ok(()) };
        let response = match request {
            Request::Status | Request::Details => {
                let shows_settings = clients.meets(state, link, Need::ReadAll);
                self.describe(&request, shows_settings)
            }
            request => {
                match request {
                    Request::Consumed { stage, through } => {
                        pipeline.on_progress(cx, state, link, (&stage, through), &[]);
                    }
                    Request::Progress { stage, through, tokens } => {
                        pipeline.on_progress(cx, state, link, (&stage, through), &tokens);
                    }
                    Request::Detach(stage) => pipeline.on_detach(cx, state, link, &stage),
                    Request::Receipt(sealed) => {
                        let recollection = clients.on_receipt(cx, link, sealed);
                        recollection.into_iter().for_each(|it| peers.on_reminder(cx, it));
                    }
                    request => clients.on_request(cx, state, link, request, message)?,
                }
                return Ok(());
            }
        };
        self.cx.respond(link, &response);
        Ok(())
    }

    pub fn on_done(&mut self, done: Done) -> Result<(), Error> {
        let Self { cx, peers, clients, state, disk, metering, .. } = self;
        match done {
            Done::Nothing => {}
            Done::Continue(job) => cx.submit(Job::Background(job)),
            Done::Disk(done) => {
                metering.on_disk_done(cx.now(), &done);
                disk.on_done(cx, state, done);
            }
            Done::State(done) => state.on_done(cx, clients.answers(), done),
            Done::Queried { index, found, is_lost } => {
                state.on_queried(cx, is_lost);
                clients.on_queried(index, found);
            }
            Done::TailRead { link, stream, page } => {
                if page.is_err() {
                    disk.scrub_now();
                }
                clients.tails().on_read(cx, state, (link, stream), page);
            }
            Done::OutputsRead { peer, after, page } => {
                peers.uploads().on_outputs_read(cx, state, peer, after, page);
            }
            Done::ChunkRead { peer, index, offset, chunk } => {
                peers.uploads().on_chunk_read(cx, peer, (index, offset), chunk);
            }
            Done::ChunkStored => peers.downloads().on_stored(),
            Done::Rebuilt(lost) => {
                peers.downloads().on_stored();
                disk.on_lost_outputs(lost);
            }
            Done::SnapshotReceived(outline) => {
                if let Some(outline) = peers.downloads().on_received(cx, state, outline) {
                    cx.step(Input::Fetched(outline.checkpoint().clone()));
                    state.on_fetched(outline);
                }
            }
            Done::Captured { link, copy } => clients.admin().on_captured(cx, link, copy),
            Done::Copied { link, reader, part } => {
                clients.admin().on_copied(cx, link, reader, part)
            }
        }
        self.route_effects()
    }

    pub(super) fn route_effects(&mut self) -> Result<(), Error> {
        let Self { cx, peers, clients, state, disk, metering, reasons, effects, .. } = self;
        cx.take_effects(effects);
        for effect in effects.drain(..) {
            match effect {
                Effect::Send { to, message } => peers.send(cx, state, to, message),
                Effect::Flush(write) => {
                    metering.on_flush(cx.now());
                    disk.journal().flush(cx, write);
                }
                Effect::SetTimer(timer, after) => {
                    reasons.on_timer_set(cx, timer);
                    cx.set_timer(timer, after);
                }
                Effect::Apply { first, entries } => {
                    metering.time_commits(cx, &entries);
                    disk.journal().on_applied(cx);
                    state.on_committed(cx, clients.answers(), first, entries)?;
                }
                Effect::Load { peer, first, last, weight } => {
                    disk.journal().load(cx, peer, first..=last, weight);
                }
                Effect::FetchSnapshot(peer) if !disk.is_short() => {
                    peers.downloads().fetch_snapshot(cx, state, peer);
                }
                Effect::FetchSnapshot(_) => {}
                Effect::Restore(_) => state.restore_fetched(),
                Effect::Report(event) => {
                    logging::event(&event, cx.node().roster());
                    metering.count(&event);
                    reasons.on_event(cx, &event);
                    disk.on_event(cx, &event);
                }
            }
        }
        Ok(())
    }

    /// The caller has authenticated it. None withdraws the peer's earlier one.
    pub fn on_relayed(
        &mut self,
        from: NodeId,
        credential: Option<Credential>,
    ) -> Result<(), Error> {
        self.metering.count_relayed(credential.is_some());
        self.peers.on_relayed(&mut self.cx, from, credential);
        self.route_effects()
    }

    pub fn on_zookeeper_session_lost(&mut self) {
        self.metering.count_lost_session();
        self.disk.add_fault(self.cx.clock());
    }

    /// Without the key, no receipt is given or heeded.
    pub fn seal_receipts_with(&mut self, node_key: &Key, cluster: &[u8]) {
        self.clients.seal_receipts_with(node_key, cluster);
    }

    /// What this node has to say to its upstream, if it has one. The environment carries it as it
    /// would any client's: it delivers before [`Self::end_turn`], and takes the requests after.
    pub fn upstream(&mut self) -> Option<&mut Feeder> {
        self.pipeline.feeder()
    }

    pub fn environment_mut(&mut self) -> &mut E {
        self.cx.environment_mut()
    }
}
