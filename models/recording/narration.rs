//! A recording in words, for the explorer.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::review::parting;
use super::stored::Stored;
use super::{Happening, Moment, Playback, Recording};
use crate::models::{
    About, Choice, Finding, Lane, Narrator, NodeView, Properties, Property, Step, StepKind,
    TraceError,
};
use crate::protocol::{Effect, Entry, Event, Kind, Member, NodeId, Roster};

/// How much of the end of each log is shown.
const ENTRIES_SHOWN: u64 = 12;

/// One moment, with all that it changed.
pub struct Told {
    pub micros: u64,
    pub step: Step,
    /// The node that it happened to.
    pub node: NodeView,
    /// Empty unless a property has just been broken.
    pub findings: Vec<Finding>,
}

/// Gives a [`Told`] for each moment of a recording.
pub struct Narration<'a> {
    pub about: About,
    /// Before the first moment.
    pub nodes: Vec<NodeView>,
    pub findings: Vec<Finding>,
    /// See [`super::Review::parted_at`].
    pub parted_at: Option<usize>,
    stored: BTreeMap<NodeId, Stored>,
    playback: Playback<'a>,
    /// The founding roster, with every later member too.
    everyone: Roster,
}

impl Recording {
    /// # Errors
    /// If the core cannot take some moment.
    pub fn narrate(&self) -> Result<Narration<'_>, TraceError> {
        let (mut everyone, mut playback) = (self.founding.clone(), Playback::new(self));
        let findings = findings(&playback);
        while let Some(moment) = playback.advance()? {
            let appended = playback.effects().iter().filter_map(|effect| match effect {
                Effect::Report(Event::Roster { roster, .. }) => Some(roster),
                Effect::Apply { entries, .. } => entries.iter().rev().find_map(roster_in),
                _ => None,
            });
            for roster in appended.chain(playback.node(moment.node).map(|node| node.roster())) {
                // A number that an uncommitted roster gave out may be given again.
                for member in &roster.members {
                    match everyone.members.iter_mut().find(|known| known.id == member.id) {
                        Some(known) if known.name == member.name => {}
                        Some(known) if self.founding.member(known.id).is_none() => {
                            *known = member.clone()
                        }
                        Some(_) => {}
                        None => everyone.members.push(member.clone()),
                    }
                }
            }
        }
        for at in 1..everyone.members.len() {
            let (earlier, later) = everyone.members.split_at_mut(at);
            // A replacement may take the name of the member that it replaces.
            if earlier.iter().any(|member| member.name == later[0].name) {
                later[0].name += &format!("-{}", later[0].id.number());
            }
        }
        let lane = |it: &Member| Lane {
            name: it.name.clone(),
            site: it.site.clone(),
            standby: it.standby,
        };
        let ending = self.failure.iter().map(|failure| format!("It fails {failure}"));
        let about = About {
            name: self.title.clone(),
            scope: ending.chain(self.notes.iter().cloned()).map(|it| it + ".").join(" "),
            changed_bounds: Vec::new(),
            nodes: everyone.members.iter().map(lane).collect(),
            properties: Properties::SAFETY,
            breaks: Properties::NONE,
            quick: false,
        };
        let before = |member: &Member| {
            let first = self.moments.iter().find(|moment| moment.node == member.id);
            let starts = first.is_some_and(|it| matches!(it.what, Happening::Start(..)));
            let role = if starts { "down" } else { "unrecorded" };
            NodeView { name: member.name.clone(), role, ..NodeView::default() }
        };
        Ok(Narration {
            about,
            nodes: everyone.members.iter().map(before).collect(),
            findings,
            parted_at: parting(self, &playback)?,
            stored: BTreeMap::new(),
            playback: Playback::new(self),
            everyone,
        })
    }
}

fn roster_in(entry: &Entry) -> Option<&std::sync::Arc<Roster>> {
    match &entry.kind {
        Kind::Roster(roster) => Some(roster),
        Kind::Command(_) => None,
    }
}

fn findings(playback: &Playback) -> Vec<Finding> {
    let finding = |property: Property| {
        let violation =
            playback.invariants().violations().iter().find(|it| it.property == property);
        let (expectation, says) = (property.expectation(), property.says());
        Finding {
            property,
            expectation,
            says,
            is_true: violation.is_none(),
            violation: violation.cloned(),
        }
    };
    Properties::SAFETY.iter().map(finding).collect()
}

impl Iterator for Narration<'_> {
    type Item = Told;

    fn next(&mut self) -> Option<Told> {
        let playback = &mut self.playback;
        let broken = playback.invariants().violations().len();
        let &Moment { micros, node: id, ref what } = playback.advance().ok()??;
        let narrator = Narrator(&self.everyone);
        let name = narrator.name(id);
        let other = |kind, slug: &str, words: &str| {
            let (node, words) = (name.clone(), format!("{name} {words}"));
            let choice = Choice { name: format!("{name}.{slug}"), node, words };
            narrator.happening(id, kind, choice, playback.effects())
        };
        let step = match what {
            Happening::Input(input) => narrator.step(id, input, playback.effects()),
            Happening::Start(..) => other(StepKind::Local, "start", "starts from its disk"),
            Happening::Resume(..) => other(StepKind::Local, "resume", "is recorded from here on"),
            Happening::Stop => other(StepKind::Crash, "stop", "goes down"),
            Happening::Unrecorded => {
                other(StepKind::Crash, "unrecorded", "stops, or is not recorded from here on")
            }
        };
        let stored = self.stored.entry(id).or_default();
        let node = match playback.node(id) {
            Some(node) => {
                stored.follow(what, node, playback.effects(), ENTRIES_SHOWN as usize);
                narrator.node(node, ENTRIES_SHOWN)
            }
            None if *what == Happening::Stop => stored.view(narrator, name),
            None => NodeView { role: "unrecorded", ..stored.view(narrator, name) },
        };
        let is_news = playback.invariants().violations().len() > broken;
        Some(Told {
            micros,
            step,
            node,
            findings: if is_news { findings(playback) } else { Vec::new() },
        })
    }
}
