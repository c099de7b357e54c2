//! The `forget` reduction: messages that can no longer matter leave the network.
//!
//! A node's term on disk never falls, so it can never again be in an earlier term, or in a round
//! that such a term would lead to. A message that it ignores in all the terms left to it gives no
//! step, and two states that differ only in such messages have the same futures. A few stale
//! messages do get an answer, but one that depends only on their kind and sender; each of those is
//! replaced by one stand-in for all its like. A node that may lose its term forgets nothing.
//!
//! That the core treats stale messages so is a premise, and a bug could make it false. [`heeded`]
//! tries it on the real core after the search, which is run again without forgetting what fails.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::plain::{Plain, place};
use crate::models::cluster::{Cause, Host, Parcel, World};
use crate::models::model::Space;
use crate::models::{Budget, Control};
use crate::protocol::{Credential, Envelope, Index, LogSlice, Message, Role, Term, Txid};

/// The earliest that a node can ever be again, in each respect.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Floor {
    term: Term,
    round: Term,
    /// The first term in which it has not voted, and so may yet stand.
    standing: Term,
    /// The first term in which it may be counting votes.
    counting: Term,
    /// The first term in which it may be a sequencer that heeds a `Reject`.
    resending: Term,
    /// It may be damaged, and then takes a `Fetch` or a `Copy` whatever its own round.
    repairs: bool,
}

pub enum Fate {
    Live,
    Dead,
    Like(Message),
}

/// Kinds of message.
pub type Kinds = AHashSet<Discriminant<Message>>;

/// The kinds of message, besides `kept`, of which some node does not treat a stale one as its
/// [`Fate`] says. It tries each message that was sent in each state that its receiver was in, and
/// gives `None` if it is cut off.
pub fn heeded(plain: &Plain, kept: &Kinds, control: &Control) -> Option<Kinds> {
    let (start, tables, world) = (plain.start(), plain.tables(), &plain.world);
    let first = world.nodes().flat_map(|to| {
        tables.inboxes[start.inboxes[place(to)]].iter().map(move |&cause| (to, cause))
    });
    let later = tables.outputs.values().flat_map(|output| output.post.iter().copied());
    let sent: AHashSet<_> = first.chain(later).collect();
    let stale_for = |node, floor: Floor| -> Vec<_> {
        let causes = sent.iter().filter(|it| it.0 == node).map(|it| &*tables.causes[it.1]);
        let stale = causes.filter_map(|cause| {
            let Cause::Deliver(Parcel::Mail(mail)) = cause else { return None };
            let stand_in = match floor.fate(&mail.message) {
                Fate::Live => return None,
                Fate::Dead => None,
                Fate::Like(message) => {
                    Some(Cause::Deliver(Parcel::Mail(Envelope { message, ..*mail })))
                }
            };
            Some((discriminant(&mail.message), cause, stand_in))
        });
        stale.filter(|(kind, ..)| !kept.contains(kind)).collect()
    };
    let (mut stale, mut heeded) = (AHashMap::new(), Kinds::new());
    for host in tables.hosts.values() {
        if control.is_over() {
            return None;
        }
        let (node, floor) = (host.node.id(), Floor::of(world, host));
        let step = |cause| world.step(host, cause).map(|it| (it.host, it.packets, it.facts));
        for (kind, cause, stand_in) in
            &*stale.entry((node, floor)).or_insert_with(|| stale_for(node, floor))
        {
            if step(cause) != stand_in.as_ref().and_then(step) {
                heeded.insert(*kind);
            }
        }
    }
    Some(heeded)
}

impl Floor {
    pub fn of(world: &World, host: &Host) -> Self {
        if world.scope.dead.contains(&host.node.id()) {
            let never = Term::MAX;
            return Self {
                term: never,
                round: never,
                standing: never,
                counting: never,
                resending: never,
                repairs: false,
            };
        }
        let repairs = world
            .scope
            .damaged
            .iter()
            .chain(&world.scope.rolled_back)
            .any(|&id| id == host.node.id());
        if world.may_forget_term(host) {
            return Self { repairs, ..Self::default() };
        }
        let (node, ballot) = (&host.node, host.disk.ballot);
        let standing = ballot.term + u64::from(ballot.vote.is_some());
        let candidacy = (node.role() == Role::Candidate).then(|| node.term());
        let own_term = (node.role() != Role::Follower).then(|| node.term());
        let may_resend = world.scope.bounds.resends != Budget::Most(host.used.resends);
        Self {
            term: ballot.term,
            round: node.round().unwrap_or(Term::MAX).min(ballot.term + 1),
            standing,
            repairs,
            counting: candidacy.unwrap_or(Term::MAX).min(standing),
            resending: if may_resend {
                own_term.unwrap_or(Term::MAX).min(standing)
            } else {
                Term::MAX
            },
        }
    }

    pub fn lowest(self, other: Self) -> Self {
        Self {
            term: self.term.min(other.term),
            round: self.round.min(other.round),
            standing: self.standing.min(other.standing),
            counting: self.counting.min(other.counting),
            resending: self.resending.min(other.resending),
            repairs: self.repairs || other.repairs,
        }
    }

    /// A dead node gets nothing.
    pub fn is_deaf(self) -> bool {
        self.term == Term::MAX
    }

    pub fn fate(self, message: &Message) -> Fate {
        let dead_if = |is_dead| if is_dead { Fate::Dead } else { Fate::Live };
        match *message {
            // Its sender is told the later term.
            Message::Sync { term, .. } | Message::Offer { term, .. } if term < self.term => {
                let slice = LogSlice {
                    previous: Txid::default(),
                    entries: Arc::new([]),
                    commit: Index::ZERO,
                };
                Fate::Like(Message::Sync { term: Term::ZERO, slice })
            }
            Message::Credential { .. } | Message::Fetch { .. } | Message::Copy { .. }
                if self.repairs =>
            {
                Fate::Live
            }
            // It is not counted, but may start a round and get a reply.
            Message::Credential { credential, reply } if credential.round < self.round => {
                let credential = Credential {
                    round: Term::ZERO,
                    txid: Txid::default(),
                    backed: false,
                    standby: false,
                    faults: 0,
                    preferred: false,
                };
                Fate::Like(Message::Credential { credential, reply })
            }
            // If it can cause no resend, all that is left of it is its term.
            Message::Reject { term, .. } if term < self.resending && term <= self.term => {
                Fate::Dead
            }
            Message::Reject { term, .. } if term < self.resending => {
                Fate::Like(Message::Reject { term, hint: Index::ZERO })
            }
            Message::Endorse { round, .. } => dead_if(round < self.standing),
            Message::Vote { term, .. } => dead_if(term < self.counting),
            Message::Handover { term, .. } | Message::Copy { round: term, .. } => {
                dead_if(term < self.term)
            }
            Message::Fetch { round, .. } => dead_if(round < self.round),
            _ => dead_if(message.term().is_some_and(|term| term < self.term)),
        }
    }
}
