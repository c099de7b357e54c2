//! The lease model's steps and states in words.

use itertools::Itertools;

use super::rules::{Action, LeaseRules, State};
use super::{CLUSTER, CONTROLLERS};
use crate::models::model::{Narrated, Space};
use crate::models::{About, Choice, Letter, NodeView, Property, Step, StepKind, Violation};
use crate::service::leases::{Intent, LeaseAnswer, LeaseCommand, LeaseRequest, Standing};

impl Narrated for LeaseRules {
    fn about(&self) -> &About {
        &self.about
    }

    fn step(&self, state: &State, action: &Action) -> Step {
        let next = self.next(state, action);
        let mut step = begin(state, *action);
        for command in next.commands.iter().filter(|it| !state.commands.contains(it)) {
            match &**command {
                LeaseCommand::Request { request, .. } => step.sent.push(request_letter(request)),
                LeaseCommand::Lapse(lapse) => {
                    let outcome = format!("finds the renewal at {} a ttl old", lapse.renewed);
                    step.outcomes.push(outcome);
                }
            }
        }
        let answers = next.answers.iter().filter(|it| !state.answers.contains(it));
        step.sent.extend(answers.map(answer_letter));
        for (who, name) in CONTROLLERS.into_iter().enumerate() {
            step.outcomes.extend(match (self.token(state, who), self.token(&next, who)) {
                (before, after) if before == after => None,
                (_, Some(token)) => Some(format!("starts to act with token {token}")),
                (_, None) => Some(format!("ends the tenure of {name}")),
            });
        }
        step
    }

    fn nodes(&self, state: &State) -> Vec<NodeView> {
        let controller = |who: usize| {
            let token = self.token(state, who).map_or("none".into(), |token| token.to_string());
            let (name, notes) = (CONTROLLERS[who].into(), vec![("acts with token", token)]);
            NodeView { name, role: "follower", notes, ..NodeView::default() }
        };
        let leases = state.table.list(None).leases;
        let holder = leases.iter().flat_map(|lease| &lease.holder);
        let waiting = leases.iter().flat_map(|lease| &lease.waiting);
        let notes = vec![
            ("seconds passed", state.tick.to_string()),
            ("holder", holder.map(|(token, it)| format!("{} with token {token}", it.id)).join("")),
            ("waiting", waiting.map(|it| &it.id).join(", ")),
        ];
        let (name, commit) = (CLUSTER.into(), state.last);
        let cluster = NodeView {
            name,
            role: "sequencer",
            flushed: commit,
            commit,
            notes,
            ..NodeView::default()
        };
        vec![controller(0), cluster, controller(1)]
    }

    fn violation(&self, state: &State, property: Property) -> Violation {
        let [x, y] = CONTROLLERS;
        let sentence = match state.stale_tenure.filter(|_| property == Property::TokensRise) {
            Some((who, token)) => {
                let (name, newest) = (CONTROLLERS[who], state.newest);
                format!("{name} starts to act with token {token}, after a tenure with {newest}")
            }
            None => format!("{x} and {y} both act as the holder"),
        };
        Violation { property, sentence, blame: vec![x.into(), y.into()] }
    }
}

/// The step without what comes of it.
fn begin(state: &State, action: Action) -> Step {
    let step = |node: &str, kind, name: &str, words: String| Step {
        choice: Choice { name: format!("{node}.{name}"), node: node.into(), words },
        kind,
        delivered: None,
        sent: Vec::new(),
        outcomes: Vec::new(),
    };
    let delivery = |letter: Letter, name: String, more: &str| {
        let words = format!("{} gets {} from {}{more}", letter.to, letter.words, letter.from);
        let step = step(&letter.to, StepKind::Delivery, &name, words);
        Step { delivered: Some(letter), ..step }
    };
    let x = CONTROLLERS[0];
    match action {
        Action::Tick => step(CLUSTER, StepKind::Timer, "tick", "a second passes".into()),
        Action::Send(who) => {
            let name = CONTROLLERS[who];
            step(name, StepKind::Timer, "send", format!("{name} is due to make a request"))
        }
        Action::Log { command, repeats } => match &*state.commands[command] {
            LeaseCommand::Request { request, .. } => {
                let (copy, more) =
                    if repeats { (".copy", ", and a copy follows") } else { ("", "") };
                let name = format!("request.{}.{}{copy}", request.terms.id, request.number);
                delivery(request_letter(request), name, more)
            }
            LeaseCommand::Lapse(lapse) => {
                let words = format!("{CLUSTER} logs the lapse of the renewal at {}", lapse.renewed);
                step(CLUSTER, StepKind::Local, &format!("lapse.{}", lapse.renewed), words)
            }
        },
        Action::Answer(at) => {
            let answer = &state.answers[at];
            delivery(answer_letter(answer), format!("answer.{}", answer.index), "")
        }
        Action::Resign => step(x, StepKind::Local, "resign", format!("{x} resigns")),
        Action::Leave => step(x, StepKind::Local, "leave", format!("{x} leaves")),
        Action::Failover => {
            let words = format!("a node that has restarted takes over the {CLUSTER}");
            step(CLUSTER, StepKind::Crash, "failover", words)
        }
    }
}

fn request_letter(request: &LeaseRequest) -> Letter {
    let kind = if matches!(request.intent, Intent::Leave { .. }) { "Leave" } else { "Renew" };
    let words = format!("{kind} made at {}", seconds(request.number));
    Letter { from: request.terms.id.clone(), to: CLUSTER.into(), kind, label: kind.into(), words }
}

fn answer_letter(answer: &LeaseAnswer) -> Letter {
    let label = match answer.standing {
        Standing::Holding(token) => format!("Holding {token}"),
        other => format!("{other:?}"),
    };
    let words = format!("{label} at index {} for {}", answer.index, seconds(answer.number));
    let to = CONTROLLERS[answer.instance as usize].into();
    Letter { from: CLUSTER.into(), to, kind: "Answer", label, words }
}

fn seconds(micros: u64) -> String {
    format!("{:.6} s", micros as f64 / 1e6)
}
