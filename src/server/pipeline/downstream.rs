//! Notes in the log how far the stages downstream have read.
//!
//! The log knows a stage as `NAME#DIGEST`, where the digest is of the stage's token. So whoever
//! lacks the token cannot name the subscription, and cannot have its outputs dropped.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::server::Context;
use crate::server::admission::EntryClass;
use crate::server::clients::answer_order;
use crate::service::{
    Consumers, Coordination, DownstreamStatus, Internal, MAX_STAGES, Position, StageToken,
};
use crate::wire::{LinkId, sha256};

const LONGEST_NAME: usize = 128;
const MOST_TOKENS: usize = 8;

/// The progress that stages have reported, until the core has room for it, each with the
/// subscription that it replaces. A stage reports again to each new sequencer, so none need last.
#[derive(Debug, Default)]
pub(super) struct Downstream(BTreeMap<String, (Position, Option<String>)>);

impl Downstream {
    /// A stage moves to its first token from any other that it holds, or from having none.
    pub(super) fn on_progress(
        &mut self,
        state: &Coordination,
        (stage, through): (&str, Position),
        tokens: &[StageToken],
    ) -> Result<(), String> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if !(1..=LONGEST_NAME).contains(&stage.len()) || !stage.chars().all(is_plain) {
            return Err("a stage's name is at most 128 bytes of letters, digits, - _ and .".into());
        }
        let signed =
            |token: &StageToken| format!("{stage}#{}", hex::encode(&sha256(&[token])[..16]));
        let own = tokens.iter().take(MOST_TOKENS).map(signed).chain([stage.into()]).collect_vec();
        let held = subscriptions_of(state, stage);
        if !held.is_empty() && !held.iter().any(|it| own.contains(it)) {
            let why =
                "another stage, with another node key, has this name; if it is gone, detach it";
            return Err(why.into());
        } else if held.is_empty() && !state.subscriptions().has_room_for(&own[0]) {
            return Err(format!("the upstream has {MAX_STAGES} stages already; detach one"));
        } else if self.0.len() < 2 * MAX_STAGES || held.contains(&own[0]) {
            let replaces = held.into_iter().find(|it| own[1..].contains(it));
            let (reported, _) = self.0.entry(own[0].clone()).or_insert((through, replaces));
            *reported = through.max(*reported);
        }
        Ok(())
    }

    pub(super) fn propose(&mut self, cx: &mut Context) {
        if !cx.is_sequencer() {
            self.0.clear();
        }
        while cx.may_propose(EntryClass::Upkeep).is_ok()
            && let Some((stage, (through, replaces))) = self.0.pop_first()
        {
            let note = Internal::Consumed { stage: &stage, through }.encode(&[]);
            cx.propose_own(EntryClass::Upkeep, note.clone());
            if let Some(replaced) = replaces {
                cx.propose_own(EntryClass::Upkeep, Internal::Detach(&replaced).encode(&[]));
                // With as many stages as there may be, the first note found no room.
                cx.propose_own(EntryClass::Upkeep, note);
            }
        }
    }

    pub(super) fn on_detach(
        &mut self,
        cx: &mut Context,
        state: &Coordination,
        link: LinkId,
        stage: &str,
    ) {
        if stage.len() > LONGEST_NAME {
            return cx.deny(link, "no stage has so long a name");
        }
        tracing::info!(stage, "an operator detached a stage");
        self.0.retain(|it, _| name_in(it) != stage);
        let mut all = subscriptions_of(state, stage).into_iter().chain([stage.into()]).unique();
        let outcome = all
            .try_for_each(|it| cx.propose(EntryClass::Upkeep, Internal::Detach(&it).encode(&[])));
        answer_order(cx, link, outcome);
    }
}

pub(super) fn status(state: &Coordination, produced: &Consumers) -> Vec<DownstreamStatus> {
    let of_stage = |(name, &consumed): (&String, _)| DownstreamStatus {
        name: name_in(name).into(),
        consumed,
        backlog: produced.backlog_after(consumed),
    };
    state.subscriptions().stages().iter().map(of_stage).collect()
}

fn name_in(subscription: &str) -> &str {
    subscription.split_once('#').map_or(subscription, |(name, _)| name)
}

fn subscriptions_of(state: &Coordination, stage: &str) -> Vec<String> {
    state.subscriptions().stages().keys().filter(|it| name_in(it) == stage).cloned().collect()
}
