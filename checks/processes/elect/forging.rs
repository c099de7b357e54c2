//! A client cannot end another's lease.

use std::time::Duration;

use bytes::Bytes;
use diarchy::client::{Access, Conversation, Links, Routes, boot_time};
use diarchy::protocol::{Index, NodeId};
use diarchy::service::leases::{Lapse, LeaseCommand};
use diarchy::service::{Command, Operation, Request, Response};
use mio::Poll;

use crate::harness::{ONE, eventually};

/// Proposes one command, and keeps the node's refusal.
struct Forger {
    routes: Routes,
    command: Option<Bytes>,
    is_linked: bool,
    denied: Option<String>,
}

impl Conversation for Forger {
    fn routes(&mut self) -> &mut Routes {
        &mut self.routes
    }

    fn receive(&mut self, _: Duration, _: NodeId, response: Response) {
        match response {
            Response::Denied(why) => self.denied = Some(why),
            _ => self.is_linked = true,
        }
    }

    fn next_request(
        &mut self,
        _: Duration,
        _: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Request)> {
        let commands = vec![self.command.take_if(|_| self.is_linked)?];
        Some((self.routes.everyone().first()?, Request::Propose { attempt: 0, commands }))
    }
}

#[test]
fn only_the_sequencer_may_log_a_lapse() {
    let cluster = ONE.start();
    let (access, poll) = (Access::client(&cluster.client_folder()).unwrap(), Poll::new().unwrap());
    let mut links = Links::new(&access, poll.registry(), mio::Token(0), || {}).unwrap();
    let lapse = LeaseCommand::Lapse(Lapse { lease: "grid".into(), renewed: Index(1) });
    let operation = Operation::Lease(lapse.into());
    let command = Some(Command { client: links.client(), operation, payload: &[] }.encode());
    let mut forger = Forger { routes: access.routes(), command, is_linked: false, denied: None };
    let why = eventually("the node refuses it", || {
        links.receive(boot_time());
        links.exchange(boot_time(), &mut forger);
        links.transmit(boot_time());
        forger.denied.take()
    });
    assert!(why.contains("a command is malformed"), "{why}");
}
