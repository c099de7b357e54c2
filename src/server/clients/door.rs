//! The one place where a node checks who a client is, and whether it may make a request.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{answer_order, links};
use crate::protocol::Index;
use crate::server::Context;
use crate::server::admission::EntryClass;
use crate::server::state::State;
use crate::service::access::{AccessChange, AccessTable, Forbidden, GrantId, Need, OUT_OF_TOUCH};
use crate::service::{Internal, Request, Selection};
use crate::wire::{LinkId, PublicKey, codec};

/// For how many timeouts a node that has lost touch goes on serving readers. A failover fits.
const TRUSTED_TIMEOUTS: u32 = 4;

/// How long a revoked client's link stays open, for the refusal to reach it.
const REFUSAL_LINGER: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Door {
    admitted: BTreeMap<LinkId, Admitted>,
    /// When to close each link of a revoked client.
    refused: BTreeMap<LinkId, Duration>,
    /// The last change of access that the links have been held against.
    followed: Index,
    in_touch_at: Option<Duration>,
    /// A revocation may have committed that this node has not heard of.
    is_unsure: bool,
}

#[derive(Debug)]
struct Admitted {
    /// None for `default`, and for an operator, who submits as `default`.
    grant: Option<GrantId>,
    /// It has asked to read, so its link closes whenever the node starts or stops being unsure.
    is_reader: bool,
}

impl Door {
    /// `key` is a named client's. Gives the grant of a client that is let in.
    pub(super) fn on_opened(
        &mut self,
        cx: &mut Context,
        table: &AccessTable,
        link: LinkId,
        key: Option<PublicKey>,
    ) -> Option<Option<GrantId>> {
        let grant = match key {
            Some(PublicKey(key)) => table.grant_of(&key).map(Some),
            None => (link.operator || table.rights(None).is_some()).then_some(None),
        };
        if let Some(grant) = grant {
            self.admitted.insert(link, Admitted { grant, is_reader: false });
        } else {
            cx.deny(link, Forbidden::Revoked.to_string());
            self.refused.insert(link, cx.now() + REFUSAL_LINGER);
        }
        grant
    }

    pub(super) fn end(&mut self, link: LinkId) {
        self.admitted.remove(&link);
        self.refused.remove(&link);
    }

    /// If not, the client is told why.
    pub(super) fn lets_in(
        &mut self,
        cx: &mut Context,
        table: &AccessTable,
        link: LinkId,
        request: &Request<&[u8]>,
    ) -> bool {
        // A link whose grant has ended closes at the end of the turn.
        let is_live = |it: &&mut Admitted| link.operator || table.rights(it.grant).is_some();
        let Some(admitted) = self.admitted.get_mut(&link).filter(is_live) else { return false };
        let Some(need) = request.need() else { return true };
        if !admitted.meets(table, link, need) {
            cx.deny(link, Forbidden::Lacks(need).to_string());
            return false;
        }
        let is_reading = !link.operator && need.is_to_read();
        admitted.is_reader |= is_reading;
        if is_reading && self.is_unsure {
            cx.deny(link, OUT_OF_TOUCH);
        }
        !(is_reading && self.is_unsure)
    }

    pub(super) fn meets(&self, table: &AccessTable, link: LinkId, need: Need) -> bool {
        self.admitted.get(&link).is_some_and(|it| it.meets(table, link, need))
    }

    /// What the link may have of the outputs that it has asked for. If none, the client is told.
    pub(super) fn narrow(
        &self,
        cx: &mut Context,
        table: &AccessTable,
        link: LinkId,
        asked: Selection,
    ) -> Option<Selection> {
        if self.meets(table, link, Need::ReadAll) {
            return Some(asked);
        }
        let limit = table.rights(self.admitted.get(&link)?.grant)?.topic_limit()?;
        let allowed = asked.limited_to(&limit);
        if allowed.topics.as_ref().is_some_and(|it| it.prefixes().is_empty()) {
            cx.deny(link, Forbidden::OtherTopics.to_string());
            return None;
        }
        Some(allowed)
    }

    /// Closes the links that may not go on as they are. Call it before anything is sent to them.
    /// A client calls again, and is then judged afresh.
    pub(super) fn follow(&mut self, cx: &mut Context, state: &State) {
        let (table, now) = (state.coordination().access(), cx.now());
        self.refused.extract_if(.., |_, due| *due <= now).for_each(|(link, _)| cx.close(link));
        if links::is_current(cx) {
            self.in_touch_at = Some(now);
        }
        let is_recent = |at| now <= at + cx.timeout() * TRUSTED_TIMEOUTS;
        // A node that catches up copies outputs before the state that says who may read them.
        let has_later_outputs = state.outputs().through() > cx.log().applied();
        let is_unsure =
            table.is_in_use() && (has_later_outputs || !self.in_touch_at.is_some_and(is_recent));
        let has_turned = std::mem::replace(&mut self.is_unsure, is_unsure) != is_unsure;
        let has_changed = std::mem::replace(&mut self.followed, table.changed()) != table.changed();
        if has_changed {
            cx.environment_mut().set_named_clients(table.known_keys().map(PublicKey).collect());
        }
        if has_changed || has_turned {
            let must_close = |link: &LinkId, it: &mut Admitted| {
                !link.operator && (table.rights(it.grant).is_none() || (has_turned && it.is_reader))
            };
            self.admitted.extract_if(.., must_close).for_each(|(link, _)| cx.close(link));
        }
    }

    /// Links are numbered as they open, so the first is due first.
    pub(super) fn deadline(&self) -> Option<Duration> {
        self.refused.values().next().copied()
    }
}

impl Admitted {
    fn meets(&self, table: &AccessTable, link: LinkId, need: Need) -> bool {
        (link.operator && (need == Need::NodeKey || need.is_to_read()))
            || table.rights(self.grant).is_some_and(|rights| rights.meet(need))
    }
}

/// Takes an operator's grant or revocation.
pub(super) fn change(cx: &mut Context, state: &State, link: LinkId, change: &AccessChange) {
    let table = state.coordination().access();
    if let Err(why) = table.check(change) {
        return cx.deny(link, why.to_string());
    }
    // Once the log has one such entry every member reads them, and one that is down is no obstacle.
    if cx.is_sequencer() && !table.is_in_use() && !state.divergence().are_all_upgraded(cx) {
        let why = "the first change of access needs every member to be up, and on release 0.2.0 \
                   or later";
        return cx.deny(link, why);
    }
    let outcome = cx.propose(EntryClass::Upkeep, Internal::Access.encode(&codec::encode(change)));
    match change {
        _ if outcome.is_err() => {}
        AccessChange::Grant(it) => {
            tracing::info!(client = &*it.name, rights = %it.rights, "an operator granted access");
        }
        AccessChange::Revoke(client) => tracing::info!(client, "an operator revoked access"),
    }
    answer_order(cx, link, outcome);
}
