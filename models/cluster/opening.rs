//! Plays a scope's opening on the real core, to get its first state.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::Itertools;

use super::{Act, Bounds, Cause, Flaw, Host, Outcome, Packet, Parcel, Scope, World};
use crate::models::invariants::History;
use crate::protocol::{Envelope, Incarnation, Message, NodeId, Term};

/// A model's first state.
#[derive(Default)]
pub struct Start {
    pub hosts: Vec<Host>,
    pub packets: Vec<Packet>,
    pub history: History,
}

/// An opening that has not settled after this many steps never will.
const PATIENCE: usize = 100_000;

impl World {
    /// The world of `scope`, and its first state.
    pub fn open(scope: Scope) -> (Self, Start) {
        let mut world = Self::new(scope);
        let mut unbounded = world.clone();
        unbounded.scope.bounds = Bounds::none();
        unbounded.scope.dead.clear();
        unbounded.scope.flaw = None;
        let mut play = Play { world: &unbounded, start: Start::default(), unread: VecDeque::new() };
        play.cold_start();
        world.scope.opening.iter().for_each(|act| play.act(act));

        let mut start = play.start;
        start.packets.retain(|packet| match &packet.parcel {
            Parcel::Mail(Envelope { message, .. }) => matches!(
                message,
                Message::Sync { .. } | Message::Ack { .. } | Message::Commit { .. }
            ),
            Parcel::Snapshot(..) => true,
        });
        world.opening_term =
            start.hosts.iter().map(|host| host.node.term()).min().unwrap_or(Term::ZERO);
        world.opening_disks = start.hosts.iter().map(|host| host.disk.clone()).collect();
        world.opening_commit = start.history.committed();
        start.packets.retain(|packet| !world.is_lost_echo(packet));
        if let Some(Flaw::Forged { from, to, message }) = world.scope.flaw.clone() {
            let parcel = Parcel::Mail(Envelope { from, incarnation: FIRST, message });
            start.packets.push(Packet { to, parcel });
        }
        start.history.begin_here();
        let most = |count: fn(&Host) -> usize| start.hosts.iter().map(count).max().unwrap_or(0);
        world.opening_counts = (most(Host::commands), most(Host::later_rosters));
        (world, start)
    }
}

const FIRST: Incarnation = Incarnation(1);

struct Play<'a> {
    world: &'a World,
    start: Start,
    unread: VecDeque<Packet>,
}

impl Play<'_> {
    fn cold_start(&mut self) {
        let cluster = (&self.world.founding, &self.world.scope.settings);
        for id in self.world.nodes() {
            let mut outcome = Outcome::start((id, FIRST), Arc::default(), <_>::default(), cluster);
            self.world.drop_idle_timers(&mut outcome.host);
            self.start.hosts.push(outcome.host);
        }
    }

    fn act(&mut self, act: &Act) {
        match act {
            Act::Give(node, input) => self.take(*node, &Cause::Give(input.clone())),
            Act::Propose(node) => self.take(*node, &Cause::Propose),
            Act::Endorse(node, choice) => self.take(*node, &Cause::Endorse(*choice)),
            Act::Crash(node) => self.take(*node, &Cause::Crash),
            Act::Settle(nodes) => self.settle(nodes, |_| false),
            Act::SettleWithout(nodes, is_delayed) => self.settle(nodes, *is_delayed),
            Act::Lose => {
                self.start.packets.clear();
                self.unread.clear();
            }
        }
    }

    fn settle(&mut self, nodes: &[NodeId], is_delayed: fn(&Message) -> bool) {
        for _ in 0..PATIENCE {
            let flushing = self.start.hosts.iter().filter(|host| host.write.is_some());
            if let Some(node) = flushing.map(|host| host.node.id()).find(|id| nodes.contains(id)) {
                self.take(node, &Cause::Flush);
            } else if let Some(Packet { to, parcel }) = self.unread.pop_front() {
                let waits = matches!(&parcel, Parcel::Mail(mail) if is_delayed(&mail.message));
                if nodes.contains(&to) && !waits {
                    self.take(to, &Cause::Deliver(parcel));
                }
            } else {
                return;
            }
        }
        panic!("nodes {} never stop talking", nodes.iter().map(|id| id.number()).join(", "));
    }

    fn take(&mut self, node: NodeId, cause: &Cause) {
        let host = &mut self.start.hosts[usize::from(node.number())];
        let Some(outcome) = self.world.step(host, cause) else {
            return;
        };
        *host = outcome.host;
        for fact in &outcome.facts {
            self.start.history.record(&self.world.charter, node, fact);
        }
        self.unread.extend(outcome.packets.iter().cloned());
        self.start.packets.extend(outcome.packets);
    }
}
