//! The lease model's steps and states in words.

use std::time::Duration;

use serde_json::Value;

use super::rules::{Action, LeaseRules, OPENING, State, TICK};
use super::{CLUSTER, CONTROLLERS};
use crate::models::model::{Narrated, Space};
use crate::models::{About, Choice, Guide, Letter, NodeView, Property, Step, StepKind, Violation};
use crate::service::leases::{Intent, LeaseAnswer, LeaseCommand, LeaseRequest, Standing};

impl Narrated for LeaseRules {
    fn about(&self) -> &About {
        &self.about
    }

    fn guide(&self) -> Guide {
        self.describe()
    }

    fn step(&self, state: &State, action: &Action) -> Step {
        let next = self.next(state, action);
        let mut step = begin(state, *action);
        for command in next.commands.iter().filter(|it| !state.commands.contains(it)) {
            match &**command {
                LeaseCommand::Request { request, .. } => step.sent.push(request_letter(request)),
                LeaseCommand::Lapse(lapse) => step
                    .outcomes
                    .push(format!("finds a renewal (index {}) a ttl old", lapse.renewed)),
            }
        }
        let answers = next.answers.iter().filter(|it| !state.answers.contains(it));
        step.sent.extend(answers.map(answer_letter));
        step.outcomes.extend(match (state.holder(), next.holder()) {
            (before, after) if before == after => None,
            (_, Some((name, _))) => Some(format!("gives the lease to {name}")),
            (before, None) => before.map(|(name, _)| format!("takes the lease from {name}")),
        });
        for (who, name) in CONTROLLERS.into_iter().enumerate() {
            step.outcomes.extend(match (self.grant(state, who), self.grant(&next, who)) {
                (before, after) if before == after => None,
                (_, Some(grant)) => Some(format!(
                    "may act with token {} until its clock shows {}",
                    grant.token,
                    seconds(grant.until)
                )),
                (_, None) if step.choice.node == name => Some("stops acting".into()),
                (_, None) => Some(format!("passes the deadline of {name}")),
            });
        }
        step
    }

    fn remark(&self, state: &State, action: &Action) -> Option<String> {
        self.remark_on(state, *action, &self.next(state, action))
    }

    fn picture(&self, state: &State) -> Option<Value> {
        Some(self.draw(state))
    }

    fn nodes(&self, state: &State) -> Vec<NodeView> {
        let controller = |who: usize| {
            let grant = self.grant(state, who);
            let mut notes = vec![
                ("clock", seconds(self.clock(state, who))),
                ("ttl", format!("{} s", self.bounds.ttls[who])),
            ];
            notes.extend(grant.map(|grant| ("deadline", seconds(grant.until))));
            notes.extend(grant.map(|grant| ("token", grant.token.to_string())));
            let role = if grant.is_some() { "acting" } else { "waiting" };
            NodeView { name: CONTROLLERS[who].into(), role, notes, ..NodeView::default() }
        };
        let holder = state.holder().map_or("nobody".into(), |(name, _)| name);
        let notes = vec![("clock", seconds(TICK * state.tick)), ("holder", holder)];
        let cluster = NodeView { name: CLUSTER.into(), role: "log", notes, ..NodeView::default() };
        vec![controller(0), cluster, controller(1)]
    }

    fn violation(&self, state: &State, property: Property) -> Violation {
        let [x, y] = CONTROLLERS;
        let sentence = match state.stale_tenure.filter(|_| property == Property::TokensRise) {
            Some((who, token)) => {
                let (name, newest) = (CONTROLLERS[who], state.newest);
                format!(
                    "{name} starts to act with token {token}, after a holder with token {newest}"
                )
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
        Action::Tick => {
            let words =
                format!("a second passes, and the {CLUSTER}'s clock shows {} s", state.tick + 1);
            step(CLUSTER, StepKind::Timer, "tick", words)
        }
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
                let words =
                    format!("{CLUSTER} logs that the renewal (index {}) has lapsed", lapse.renewed);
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
    let label = format!("{kind} {}", ordinal(request.number));
    let words = format!("{label} (made at {})", seconds(Duration::from_micros(request.number)));
    Letter { from: request.terms.id.clone(), to: CLUSTER.into(), kind, label, words }
}

fn answer_letter(answer: &LeaseAnswer) -> Letter {
    let label = match answer.standing {
        Standing::Holding(_) => "Granted".into(),
        other => format!("{other:?}"),
    };
    let words =
        format!("{label} (for request {}, at index {})", ordinal(answer.number), answer.index);
    let to = CONTROLLERS[answer.instance as usize].into();
    Letter { from: CLUSTER.into(), to, kind: "Answer", label, words }
}

/// Which of its controller's requests it is, from the first state on. Each takes a microsecond.
fn ordinal(number: u64) -> u64 {
    (number % 1000).saturating_sub(OPENING.into())
}

pub fn seconds(time: Duration) -> String {
    format!("{:.2} s", time.as_secs_f64())
}
