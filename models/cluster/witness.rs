//! The witnesses that tie what a node did to the input that made it, which the monitor cannot see.

use itertools::Itertools;

use super::world::{asks_for_resend, delivered};
use super::{Cause, Host, Outcome, Parcel};
use crate::models::{Properties, Property};
use crate::protocol::{Effect, Entry, Event, Kind, Message, Node, NodeId, NodeSet, Role, Term};

/// Those of `expected` that this step reaches. An input that is rightly ignored may reach one too.
pub fn witnesses(
    expected: Properties,
    before: &Host,
    cause: &Cause,
    outcome: &Outcome,
) -> Properties {
    let step = Step { before, cause, outcome, old: &before.node, new: &outcome.host.node };
    expected.iter().filter(|&witness| step.reaches(witness)).collect()
}

struct Step<'a> {
    before: &'a Host,
    cause: &'a Cause,
    outcome: &'a Outcome,
    old: &'a Node,
    new: &'a Node,
}

impl Step<'_> {
    fn reaches(&self, witness: Property) -> bool {
        let Self { before, cause, outcome, old, new } = *self;
        let is_sequencer = old.role() == Role::Sequencer;
        match (witness, delivered(cause)) {
            (Property::EntriesResent, _) => {
                let is_load = matches!(cause, Cause::Load(..)) && is_sequencer;
                (is_load || asks_for_resend(before, cause)) && !outcome.packets.is_empty()
            }
            (Property::HandedOver, Some(Message::Handover { .. })) => new.term() > old.term(),
            (Property::CopiedFromPeer, Some(Message::Copy { .. })) => {
                new.log().last() != old.log().last()
            }
            (Property::OldEntryAcknowledged, Some(&Message::Ack { term, index, .. })) => {
                let is_old = old.log().txid(index).is_some_and(|txid| txid.term < term);
                is_sequencer && term == old.term() && is_old && index > old.commit()
            }
            (Property::StaleAckArrives, Some(&Message::Ack { term, index, .. })) => {
                let is_in_sync = cause.sender().is_some_and(|it| old.roster().in_sync.contains(it));
                let would_commit = old.commit() < index && index <= old.log().last().index;
                is_sequencer && term < old.term() && is_in_sync && would_commit
            }
            (Property::RivalChanges, Some(Message::Sync { term, slice }))
                if *term >= old.term() =>
            {
                let own = old.roster().voters;
                let mut sent = slice.entries.iter().filter_map(voters);
                sent.any(|(_, sent)| !sent.includes(own) && !own.includes(sent))
            }
            (Property::EndorsedAfterChanges, Some(&Message::Endorse { round, .. })) => {
                let of_round = before.log().filter_map(voters).filter(|&(term, _)| term == round);
                old.term() == round && old.ballot().vote.is_none() && of_round.dedup().count() > 2
            }
            (Property::SnapshotCrossesTerm, _) => outcome
                .effects
                .iter()
                .any(|effect| matches!(effect, Effect::Restore(it) if it.last.term != old.term())),
            (Property::SnapshotOutrun, _) => {
                let unapplied = old.commit().0 + 1..old.log().last().index.0;
                matches!(cause, Cause::Deliver(Parcel::Snapshot(_, entries))
                    if unapplied.contains(&(entries.len() as u64)))
            }
            (Property::WaiverEnds, _) => {
                let min_sites = |node: &Node| node.log().checkpoint().roster.min_sites;
                new.commit() > old.commit() && min_sites(new) > min_sites(old)
            }
            (Property::RelayEndorsed, _) => {
                new.round().is_some()
                    && self.endorsed().any(|it| !new.heard_in_round().contains(it))
            }
            (Property::RepairedFromPeer, Some(Message::Copy { .. })) => {
                old.ballot().lost.is_some() && new.ballot().lost.is_none()
            }
            (Property::DoubtEnds, _) => outcome.effects.iter().any(|effect| {
                matches!(effect, Effect::Report(Event::DoubtEnded { on_trust: false, .. }))
            }),
            _ => false,
        }
    }

    /// Whom the step sends an `Endorse` for the round that the node is in.
    fn endorsed(&self) -> impl Iterator<Item = NodeId> {
        self.outcome.packets.iter().filter_map(|packet| match &packet.parcel {
            Parcel::Mail(mail) => {
                matches!(mail.message, Message::Endorse { round, .. } if Some(round) == self.new.round())
                    .then_some(packet.to)
            }
            Parcel::Snapshot(..) => None,
        })
    }
}

fn voters(entry: &Entry) -> Option<(Term, NodeSet)> {
    match &entry.kind {
        Kind::Roster(roster) => Some((entry.term, roster.voters)),
        Kind::Command(_) => None,
    }
}
