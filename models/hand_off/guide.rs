//! What the hand-off models show, and the two stages as the explorer draws them.

use itertools::Itertools;
use serde_json::{Value, json};

use super::narration::{output_in, taken};
use super::state::{Action, OUTPUTS, State};
use super::{DOWNSTREAM, HandOff};
use crate::models::Guide;

impl HandOff {
    pub(super) fn describe(&self) -> Guide {
        let failovers = match self.last_term.0 - 1 {
            1 => "one failover".into(),
            count => format!("{count} failovers"),
        };
        let failovers = format!("{failovers} downstream, losing any of the uncommitted entries");
        let guide = Guide::new(
            &[
                "three outputs",
                "the death of the upstream's processor",
                "one broken link",
                &failovers,
            ],
            &["each stage's own elections: it is one log here", "flow control", "a third stage"],
        );
        if !self.is_unguarded {
            return guide;
        }
        guide.flawed(
            "After a failover an output reaches the downstream's log twice, and nothing drops the repeat",
            "In a real stage each entry names the output that it follows, and any other than the next is dropped.",
        )
    }

    pub(super) fn remark_on(&self, state: &State, action: Action, next: &State) -> Option<String> {
        let sequencer = DOWNSTREAM[next.sequencer()];
        let waiting = || state.uncommitted.iter().filter_map(|entry| output_in(entry));
        match action {
            _ if !self.is_unguarded => None,
            Action::FailOver(_) => {
                let kept = next.uncommitted.iter().filter_map(|entry| output_in(entry)).join(", ");
                (!kept.is_empty()).then(|| {
                    format!("{sequencer} takes over with {kept} in its log, uncommitted, and so asks for it again")
                })
            }
            Action::Append => {
                let output = output_in(next.uncommitted.last()?)?;
                waiting()
                    .chain(taken(state))
                    .contains(&output)
                    .then(|| format!("{sequencer} appends {output} a second time"))
            }
            _ => None,
        }
    }
}

/// An entry that carries no output is `null`.
pub fn draw(state: &State) -> Value {
    let output = |&(entry, name): &(_, &str)| json!({"name": name, "made": entry <= state.produced, "dropped": entry <= state.dropped});
    json!({
        "kind": "hand-off",
        "outputs": OUTPUTS.iter().map(output).collect_vec(),
        "uncommitted": state.uncommitted.iter().map(|entry| output_in(entry)).collect_vec(),
        "taken": taken(state).collect_vec(),
    })
}
