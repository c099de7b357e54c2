//! The hand-off's steps and states in words.

use itertools::{Itertools, iproduct};

use super::state::{Action, OUTPUTS, State, read};
use super::{DOWNSTREAM, HandOff, UPSTREAM};
use crate::models::{About, Choice, Letter, NodeView, Property, Step, StepKind, Violation};
use crate::service::Internal;
use crate::{
    models::model::{Narrated, Space},
    protocol::Term,
};

fn letter(state: &State, down: usize, up: usize) -> Option<Letter> {
    let (stream, page) = state.links[down][up].in_flight.as_ref()?;
    let (kind, label) = match page.as_ref().map(|page| page.outputs().next()) {
        Ok(Some(output)) => ("Outputs", format!("Output {}", output.position)),
        Ok(None) => ("Outputs", "No output yet".into()),
        Err(_) => ("TailEnded", "Gone".into()),
    };
    let words = format!("\"{label}\" on stream {stream}");
    Some(Letter { from: UPSTREAM[up].into(), to: DOWNSTREAM[down].into(), kind, label, words })
}

fn entry(bytes: &[u8]) -> String {
    match read(bytes).0 {
        Internal::Take { after, at } => format!("output {at}, after {after}"),
        _ => "the stage's beginning".into(),
    }
}

fn taken(state: &State) -> String {
    format!("[{}]", state.taken.iter().map(|bytes| bytes.escape_ascii()).join(", "))
}

impl Narrated for HandOff {
    fn about(&self) -> &About {
        &self.about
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
                format!("commits entry {}", next.produced),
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
                (sequencer, StepKind::Local, "append".into(), format!("appends {appended}"))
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
                    format!("becomes the sequencer, with {kept} of {all} uncommitted entries");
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
            outcomes: Vec::from_iter(is_given.then(|| format!("has now taken {}", taken(&next)))),
        }
    }

    fn nodes(&self, state: &State) -> Vec<NodeView> {
        let upstream = (0..).zip(UPSTREAM).map(|(up, name)| NodeView {
            name: name.into(),
            role: if up < state.processor { "down" } else { "follower" },
            processor: up == state.processor,
            term: Term(state.processor as u64 + 1),
            flushed: state.produced,
            commit: state.produced,
            notes: vec![
                ("noted as consumed", state.consumers.stages().values().join(", ")),
                ("dropped up to entry", state.dropped.to_string()),
            ],
            ..NodeView::default()
        });
        let downstream = (0..).zip(DOWNSTREAM).map(|(down, name)| NodeView {
            name: name.into(),
            role: if down == state.sequencer() { "sequencer" } else { "follower" },
            term: state.term,
            notes: vec![
                ("taken", taken(state)),
                ("uncommitted", state.uncommitted.iter().map(|it| entry(it)).join("; ")),
            ],
            ..NodeView::default()
        });
        upstream.chain(downstream).collect()
    }

    fn violation(&self, state: &State, property: Property) -> Violation {
        let (taken, due) = (taken(state), OUTPUTS.iter().map(|(_, text)| text).join(", "));
        let sentence = match property {
            Property::ExactlyOnce => {
                format!("the stage has taken {taken}, and the outputs are [{due}]")
            }
            _ => {
                format!("all is at rest with {taken} of [{due}] taken, or with the last not noted")
            }
        };
        Violation { property, sentence, blame: vec![DOWNSTREAM[state.sequencer()].into()] }
    }
}
