//! The hand-off's steps and states in words.

use itertools::{Itertools, iproduct};
use serde_json::Value;

use super::state::{Action, OUTPUTS, State, read};
use super::{DOWNSTREAM, HandOff, UPSTREAM, guide};
use crate::models::model::{Narrated, Space};
use crate::models::view::listed;
use crate::models::{About, Choice, Guide, Letter, NodeView, Property, Step, StepKind, Violation};
use crate::protocol::{Index, Term};
use crate::service::{Internal, Position};

fn outputs_of(entry: Index) -> impl Iterator<Item = &'static str> {
    OUTPUTS.into_iter().filter(move |&(index, _)| index == entry).map(|(_, name)| name)
}

/// An output goes by its text alone, and never by its position.
fn output_at(position: Position) -> Option<&'static str> {
    outputs_of(position.index).nth(position.ordinal as usize)
}

pub fn output_in(entry: &[u8]) -> Option<&'static str> {
    let Internal::Take { at, .. } = read(entry).0 else { return None };
    output_at(at)
}

pub fn taken(state: &State) -> impl Iterator<Item = &str> {
    state.taken.iter().filter_map(|bytes| str::from_utf8(bytes).ok())
}

fn in_order<'a>(outputs: impl Iterator<Item = &'a str>) -> String {
    Some({ outputs }.join(", ")).filter(|it| !it.is_empty()).unwrap_or("nothing".into())
}

fn letter(state: &State, down: usize, up: usize) -> Option<Letter> {
    let (stream, page) = state.links[down][up].in_flight.as_ref()?;
    let first = page.as_ref().map(|page| output_at(page.outputs().next()?.position));
    let (kind, label) = match first {
        Ok(Some(output)) => ("Outputs", format!("Output {output}")),
        Ok(None) => ("Outputs", "No output yet".into()),
        Err(_) => ("TailEnded", "Gone".into()),
    };
    let words = format!("\"{label}\" on stream {stream}");
    Some(Letter { from: UPSTREAM[up].into(), to: DOWNSTREAM[down].into(), kind, label, words })
}

fn entry(bytes: &[u8]) -> String {
    output_in(bytes).map_or("the stage's start".into(), |output| format!("output {output}"))
}

impl Narrated for HandOff {
    fn about(&self) -> &About {
        &self.about
    }

    fn guide(&self) -> Guide {
        self.describe()
    }

    fn remark(&self, state: &State, action: &Action) -> Option<String> {
        self.remark_on(state, *action, &self.next(state, action))
    }

    fn picture(&self, state: &State) -> Option<Value> {
        Some(guide::draw(state))
    }

    fn step(&self, state: &State, action: &Action) -> Step {
        let next = self.next(state, action);
        let (processor, sequencer) = (UPSTREAM[state.processor], DOWNSTREAM[next.sequencer()]);
        let mut delivered = None;
        let (node, kind, name, does) = match *action {
            Action::Produce => (
                processor,
                StepKind::Proposal,
                "produce".into(),
                format!("puts out {}", listed(&outputs_of(next.produced).collect_vec())),
            ),
            Action::Deliver { down, up } => {
                let Letter { words, from, .. } =
                    delivered.insert(letter(state, down, up).expect("it is enabled"));
                (
                    DOWNSTREAM[down],
                    StepKind::Delivery,
                    format!("outputs.{from}"),
                    format!("gets {words} from {from}"),
                )
            }
            Action::Append => {
                let appended = entry(&next.uncommitted[state.uncommitted.len()]);
                (
                    sequencer,
                    StepKind::Local,
                    "append".into(),
                    format!("appends {appended} to its log"),
                )
            }
            Action::Commit => (
                sequencer,
                StepKind::Flush,
                "commit".into(),
                format!("commits {}", entry(&state.uncommitted[0])),
            ),
            Action::KillProcessor => (processor, StepKind::Crash, "crash".into(), "dies".into()),
            Action::BreakLink => (
                sequencer,
                StepKind::Timer,
                "relink".into(),
                format!("loses its link to {processor}, and opens another"),
            ),
            Action::FailOver(kept) => {
                let all = state.uncommitted.len();
                let does =
                    format!("becomes the sequencer, keeping {kept} of {all} uncommitted entries");
                (sequencer, StepKind::Timer, format!("elected.{kept}"), does)
            }
        };
        let sent = iproduct!(0..2, 0..2).filter_map(|(down, up)| {
            let is_gone = *action == Action::Deliver { down, up }
                || (*action == Action::BreakLink
                    && (down, up) == (state.sequencer(), state.processor));
            let before = letter(state, down, up).filter(|_| !is_gone);
            letter(&next, down, up).filter(|_| before.is_none())
        });
        let is_given = next.taken.len() > state.taken.len();
        Step {
            choice: Choice {
                name: format!("{node}.{name}"),
                node: node.into(),
                words: format!("{node} {does}"),
            },
            kind,
            delivered,
            sent: sent.collect(),
            outcomes: Vec::from_iter(
                is_given
                    .then(|| format!("has now given the application {}", in_order(taken(&next)))),
            ),
        }
    }

    fn nodes(&self, state: &State) -> Vec<NodeView> {
        let noted = state.consumers.stages().values().filter_map(|&position| output_at(position));
        let notes = vec![
            ("put out", in_order(Index(1).through(state.produced).flat_map(outputs_of))),
            ("knows taken up to", in_order(noted)),
        ];
        let upstream = (0..).zip(UPSTREAM).map(|(up, name)| NodeView {
            name: name.into(),
            role: if up < state.processor { "down" } else { "follower" },
            processor: up == state.processor,
            term: Term(up.min(state.processor) as u64 + 1),
            notes: notes.clone(),
            ..NodeView::default()
        });
        let waiting = state.uncommitted.iter().map(|it| output_in(it).unwrap_or("start"));
        let notes = vec![("uncommitted", in_order(waiting)), ("taken", in_order(taken(state)))];
        let downstream = (0..).zip(DOWNSTREAM).map(|(down, name)| NodeView {
            name: name.into(),
            role: if down == state.sequencer() { "sequencer" } else { "follower" },
            term: state.term,
            notes: notes.clone(),
            ..NodeView::default()
        });
        upstream.chain(downstream).collect()
    }

    fn violation(&self, state: &State, property: Property) -> Violation {
        let (taken, due) =
            (in_order(taken(state)), OUTPUTS.iter().map(|(_, text)| text).join(", "));
        let sentence = match property {
            Property::AllConsumed if taken == due => {
                "all is at rest, and the upstream does not know that its last output was taken"
                    .into()
            }
            Property::AllConsumed => {
                format!("all is at rest, with {taken} taken in place of {due}")
            }
            _ => format!("the downstream has taken {taken}, but the outputs are {due}"),
        };
        Violation { property, sentence, blame: vec![DOWNSTREAM[state.sequencer()].into()] }
    }
}
