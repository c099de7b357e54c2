//! What the lease models show, and the clocks and deadlines that explain them.

use std::time::Duration;

use serde_json::{Value, json};

use super::CONTROLLERS;
use super::narration::seconds;
use super::rules::{Action, Flaw, LeaseRules, State, TICK, TICKS};
use crate::client::DRIFT_PERCENT;
use crate::models::Guide;
use crate::service::leases::{LeaseCommand, Standing};

impl LeaseRules {
    pub(super) fn describe(&self) -> Guide {
        let (slowness, [x, y]) = (self.slowness(), self.bounds.requests);
        let time = format!("{TICKS} seconds, in steps of one second");
        let clocks = format!("controllers' clocks that run {slowness}% slow");
        let requests = format!("up to {x} renewals by x, and {y} by y");
        let mut guide = Guide::new(
            &[&time, &clocks, &requests, "every loss, delay and reordering of messages"],
            &["a third controller", "the cluster's own elections: it is one log here"],
        );
        let fault = "one repeated request, resignation, departure or failover".into();
        let list = if self.bounds.allows_fault { &mut guide.covers } else { &mut guide.leaves_out };
        list.push(fault);
        match self.flaw {
            None => guide,
            Some(Flaw::CountsFromAnswer) => guide.flawed(
                "x counts its lease from a late answer, so it still acts after the cluster has given the lease to y",
                "A real holder counts from when it made the request, which is before the cluster starts to count.",
            ),
            Some(Flaw::SlowClock) => guide.flawed(
                format!("x's clock runs {slowness}% slow, so it still acts after the cluster has given the lease to y"),
                &format!("A holder stops {DRIFT_PERCENT}% before the ttl ends, which covers a clock that is up to {DRIFT_PERCENT}% slow and no more."),
            ),
            Some(Flaw::SameToken) => guide.flawed(
                "Every holder gets the same fencing token, so a device cannot tell the new holder from the old",
                "A real token is the log index of the grant, so each is greater than the last.",
            ),
        }
    }

    pub(super) fn remark_on(&self, state: &State, action: Action, next: &State) -> Option<String> {
        let flaw = self.flaw?;
        match action {
            Action::Answer(at) if flaw == Flaw::CountsFromAnswer => {
                let answer = state.answers[at];
                let (who, made) = (answer.instance as usize, Duration::from_micros(answer.number));
                let (name, now) = (CONTROLLERS[who], self.clock(state, who));
                let is_late =
                    matches!(answer.standing, Standing::Holding(_)) && now > made + TICK / 2;
                let until = seconds(self.grant(next, who).filter(|_| is_late && who == 0)?.until);
                let (now, made) = (seconds(now), seconds(made));
                Some(format!(
                    "{name} counts from the answer at {now} instead of its request at {made}, and will act until {until}"
                ))
            }
            Action::Tick if flaw == Flaw::SlowClock && next.tick >= self.bounds.ttls[0] => {
                let (until, clock) =
                    (seconds(self.grant(next, 0)?.until), seconds(self.clock(next, 0)));
                let now = seconds(TICK * next.tick);
                Some(format!(
                    "{now} have passed, but x's clock shows {clock}, short of its deadline of {until}"
                ))
            }
            Action::Log { command, .. }
                if matches!(*state.commands[command], LeaseCommand::Lapse(_)) =>
            {
                let (name, token) = state.holder().filter(|_| next.holder().is_none())?;
                let now = seconds(TICK * state.tick);
                Some(match flaw {
                    Flaw::SameToken => format!(
                        "the cluster ends {name}'s lease, which {name} had used with token {}",
                        state.newest
                    ),
                    _ => format!(
                        "the cluster ends {name}'s lease (token {token}) at {now}, a whole ttl after its last renewal"
                    ),
                })
            }
            _ => None,
        }
    }

    /// Times are in seconds. A controller's are on its own clock, which runs at `rate`.
    pub(super) fn draw(&self, state: &State) -> Value {
        let controller = |(who, name): (usize, &&str)| {
            let grant = self.grant(state, who);
            json!({
                "name": name,
                "ttl": self.bounds.ttls[who],
                "token": grant.map(|it| it.token),
                "until": grant.map(|it| it.until.as_secs_f64()),
            })
        };
        json!({
            "kind": "lease",
            "now": state.tick,
            "end": TICKS + 1,
            "rate": f64::from(100 - self.slowness()) / 100.0,
            "controllers": Vec::from_iter(CONTROLLERS.iter().enumerate().map(controller)),
            "holder": state.holder().map(|(name, _)| name),
            "lapses": state.lapse_tick(),
        })
    }
}
