//! How the sequencer works out the next roster: who is in sync, and who is the processor.

use alloc::{sync::Arc, vec::Vec};

use super::health::Health;
use super::node::{Node, RoleState, Step};
use super::progress::Progress;
use super::sequencer::{Replica, Sequencer};
use super::{Event, Incarnation, Kind, NodeId, NodeSet, Roster, RosterReason, Settings};

impl Roster {
    pub(super) fn record(&mut self, id: NodeId, incarnation: Incarnation) {
        if let Some(member) = self.members.iter_mut().find(|member| member.id == id) {
            member.incarnation.get_or_insert(incarnation);
        }
    }
}

impl Node {
    /// Appends the roster that the replicas' health calls for, if it differs. It need not wait for
    /// an earlier one, since every `in_sync` holds a quorum.
    pub(super) fn review_roster(&mut self, step: &mut Step) {
        let Ok(sequencer) = self.appending() else { return };
        if let Some((draft, why)) = self.resize(step.settings, sequencer)
            && let Some(roster) = self.complete(step.settings, sequencer, draft)
        {
            return self.append_roster(step, roster, why);
        }
        let present = self.roster();
        if let Some(roster) = self.complete(step.settings, sequencer, Roster::clone(present))
            && roster != **present
        {
            let left = present.in_sync.minus(roster.in_sync);
            let silent = left.intersection(sequencer.those(Health::is_silent));
            let lagging = left.intersection(sequencer.those(|health| health.lagging)).minus(silent);
            let joined = roster.in_sync.minus(present.in_sync);
            self.append_roster(step, roster, RosterReason::Review { silent, lagging, joined });
        }
    }

    /// Fills in all of `draft` but its members and voters, if those in touch are a quorum of it.
    pub(super) fn complete(
        &self,
        settings: &Settings,
        sequencer: &Sequencer,
        mut draft: Roster,
    ) -> Option<Roster> {
        for (&id, replica) in &sequencer.replicas {
            if let Some(incarnation) = replica.health.unrecorded {
                draft.record(id, incarnation);
            }
        }
        let in_sync = self.choose_in_sync(sequencer, &draft)?;
        let in_sync = self.with_standbys(settings, sequencer, &draft, in_sync).unwrap_or(in_sync);
        self.assign_roles(settings, &mut draft, in_sync);
        Some(draft)
    }

    /// `in_sync` with the standbys that make it span the `min_sites` of the settings, if there are
    /// such. No quorum needs them while a lower number is in force, so that would last for ever.
    fn with_standbys(
        &self,
        settings: &Settings,
        sequencer: &Sequencer,
        draft: &Roster,
        in_sync: NodeSet,
    ) -> Option<NodeSet> {
        let unfit =
            sequencer.those(|health| health.is_failing() || health.aside || health.penalised);
        let fit = self.up_to_date(sequencer).intersection(draft.standbys()).minus(unfit);
        fill_up(in_sync, fit.iter(), |nodes| draft.shortfall(nodes, settings.min_sites))
    }

    /// The replicas that are level, or that acknowledge each entry within T: under load, one whose
    /// round trip is longer than a heartbeat is never level. Either kind holds its own admission,
    /// which is the first entry that it owes.
    pub(super) fn up_to_date(&self, sequencer: &Sequencer) -> NodeSet {
        self.level(sequencer).union(sequencer.those(Health::is_keeping_up))
    }

    /// The replicas that have acknowledged all that was appended by the previous heartbeat.
    fn level(&self, sequencer: &Sequencer) -> NodeSet {
        let heard = sequencer.those(Health::is_heard).iter();
        heard.filter(|&replica| self.acknowledged_by(replica) >= sequencer.mark).collect()
    }

    fn choose_in_sync(&self, sequencer: &Sequencer, draft: &Roster) -> Option<NodeSet> {
        let present = self.roster().in_sync;
        let up_to_date = self.up_to_date(sequencer);
        let aside = sequencer.those(|health| health.aside);
        let joining = up_to_date.minus(sequencer.those(|health| health.penalised));
        let unwanted = sequencer.those(Health::is_failing).union(aside).union(draft.standbys());
        let wanted = present.union(joining).intersection(draft.voters).minus(unwanted);

        let mut reserves: Vec<_> = sequencer.those(Health::is_heard).iter().collect();
        let level = self.level(sequencer);
        reserves.sort_by_key(|&id| {
            (
                aside.contains(id),
                !up_to_date.contains(id),
                !present.contains(id),
                !level.contains(id),
            )
        });
        let shortfall = |nodes| draft.shortfall(nodes, self.min_sites());
        fill_up(wanted.with(self.id), reserves, shortfall)
    }

    /// Puts the sequencer and `in_sync` into `roster`, with the processor and site count to match.
    pub(super) fn assign_roles(&self, settings: &Settings, roster: &mut Roster, in_sync: NodeSet) {
        roster.in_sync = in_sync.with(self.id);
        roster.processor =
            if settings.classic_layout { self.id } else { self.choose_processor(roster) };
        // So a waiver outlives failovers, and ends by itself once the lost site has caught up.
        let sites = roster.sites(roster.in_sync.intersection(roster.voters));
        let spans_enough = sites >= usize::from(settings.min_sites);
        roster.min_sites = if spans_enough { settings.min_sites } else { self.min_sites() };
    }

    /// In another site above all: an entry then crosses once, and is committed where it arrives.
    fn choose_processor(&self, roster: &Roster) -> NodeId {
        let near = roster.neighbours(self.id);
        let aside =
            self.as_sequencer().map_or(NodeSet::EMPTY, |it| it.those(|health| health.aside));
        let standbys = roster.standbys();
        let present = (!self.roster().is_founding()).then_some(self.roster().processor);
        let unfitness = |&id: &NodeId| {
            let is_new = Some(id) != present;
            (near.contains(id), aside.contains(id), standbys.contains(id), is_new, id != self.id)
        };
        roster.in_sync.iter().min_by_key(unfitness).unwrap_or(self.id)
    }

    /// Appends `roster`, and starts or stops watching each replica that it affects.
    pub(super) fn append_roster(&mut self, step: &mut Step, mut roster: Roster, why: RosterReason) {
        let previous = self.log.last().index;
        let was_in_sync = self.roster().in_sync;
        let RoleState::Sequencer(sequencer) = &mut self.role_state else {
            return;
        };
        sequencer.replicas.retain(|&id, _| roster.member(id).is_some());
        let left = was_in_sync.minus(roster.in_sync);
        roster.dropped = left.intersection(sequencer.those(Health::is_failing));
        for id in roster.everyone().without(self.id).iter() {
            let is_new = !sequencer.replicas.contains_key(&id);
            if is_new {
                // A voter that lacked its own admission would take no part in elections.
                sequencer.mark = previous + 1;
            }
            let replica = sequencer.replicas.entry(id).or_insert_with(|| Replica {
                progress: Progress::after(previous),
                health: Health::watch(step, id, previous + 1),
            });
            if roster.dropped.contains(id) {
                replica.health.penalise(step, id);
            }
            if roster.in_sync.contains(id) && (is_new || !was_in_sync.contains(id)) {
                replica.health.start_probation(step, id);
            }
        }
        let roster = Arc::new(roster);
        step.report(Event::Roster { index: previous + 1, roster: roster.clone(), why });
        self.append_own(step, Kind::Roster(roster));
    }
}

/// Adds each reserve that lessens the shortfall. None if some is left.
fn fill_up(
    mut nodes: NodeSet,
    reserves: impl IntoIterator<Item = NodeId>,
    shortfall: impl Fn(NodeSet) -> usize,
) -> Option<NodeSet> {
    for reserve in reserves {
        if shortfall(nodes.with(reserve)) < shortfall(nodes) {
            nodes = nodes.with(reserve);
        }
    }
    (shortfall(nodes) == 0).then_some(nodes)
}
