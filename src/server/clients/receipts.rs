//! What the processor has seen committed and acknowledged, given to clients to keep.
//!
//! A client shows its latest to each node that it reaches, so the evidence outlives the nodes that
//! had it. Only a holder of the node key can make one.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::protocol::{Incarnation, Index, Term, Txid};
use crate::server::Context;
use crate::service::{Condition, Response};
use crate::wire::{Key, LinkId, codec, sha256};

const ISSUE_EVERY: Duration = Duration::from_millis(250);

/// Half of the hash, so that it cannot be extended.
type Seal = [u8; 16];

#[derive(Serialize, Deserialize)]
struct Receipt {
    committed: Txid,
    recollections: Vec<(Incarnation, Term, Index)>,
}

#[derive(Default)]
pub(super) struct Receipts {
    /// Without it, none is given or heeded.
    secret: Option<[u8; 32]>,
    keepers: BTreeSet<LinkId>,
    /// The last entry that one covered, and when the next may be given.
    covered: Index,
    next_at: Duration,
    /// The furthest commit that one has shown, until this node has applied as much.
    unconfirmed: Option<Txid>,
    /// A commit that one has shown, and that the cluster's history lacks.
    lost: Option<Txid>,
}

impl Receipts {
    pub(super) fn sealed_with(node_key: &Key, cluster: &[u8]) -> Self {
        Self {
            secret: Some(sha256(&[b"diarchy receipt", &node_key.0, cluster])),
            ..Self::default()
        }
    }

    pub(super) fn end(&mut self, link: LinkId) {
        self.keepers.remove(&link);
    }

    pub(super) fn condition(&self) -> Option<Condition> {
        let cause =
            format!("lacks entry {}, which a client has proof of: commits were lost", self.lost?);
        let remedy = "start every node that is down, since one may hold them, and see \"Commits \
                      were lost\" in docs/runbook.md";
        Some(Condition::new("commits_lost", cause, remedy).stopping_commits())
    }

    fn seal(&self, body: &[u8]) -> Option<Seal> {
        sha256(&[&self.secret?, body]).first_chunk().copied()
    }

    /// Digests are compared, so the time taken says nothing of the right seal.
    fn open(&self, sealed: &[u8]) -> Option<Receipt> {
        let (seal, body): (&Seal, _) = sealed.split_first_chunk()?;
        (sha256(&[&self.seal(body)?]) == sha256(&[seal])).then(|| codec::decode(body).ok())?
    }

    pub(super) fn on_receipt(
        &mut self,
        cx: &Context,
        link: LinkId,
        sealed: &[u8],
    ) -> Option<(Term, Index)> {
        self.keepers.insert(link);
        let Receipt { committed, recollections } = self.open(sealed)?;
        self.unconfirmed = self.unconfirmed.max(Some(committed));
        let own = recollections.into_iter().find(|&(of, ..)| of == cx.node().incarnation());
        own.map(|(_, term, acked)| (term, acked))
    }

    pub(super) fn deadline(&self, cx: &Context) -> Option<Duration> {
        let has_news = cx.node().is_processor() && cx.log().applied() > self.covered;
        (has_news && !self.keepers.is_empty()).then_some(self.next_at)
    }

    pub(super) fn end_turn(&mut self, cx: &mut Context) {
        self.confirm(cx);
        if self.deadline(cx).is_none_or(|due| cx.now() < due) {
            return;
        }
        let (node, committed) = (cx.node(), cx.log().checkpoint().last);
        (self.covered, self.next_at) = (committed.index, cx.now() + ISSUE_EVERY);
        let recollections = node.roster().members.iter().filter_map(|member| {
            let (term, acked) = node.recollection_of(member.id)?;
            Some((member.incarnation?, term, acked))
        });
        let body = codec::encode(&Receipt { committed, recollections: recollections.collect() });
        let Some(seal) = self.seal(&body) else { return };
        let response = Response::Receipt(Bytes::from([&seal[..], &body].concat()));
        for &link in &self.keepers {
            // A client whose link is full keeps an older one.
            cx.offer(link, &response);
        }
    }

    fn confirm(&mut self, cx: &Context) {
        let Some(shown) = self.unconfirmed else { return };
        if cx.node().contradicts(shown) && self.lost.replace(shown).is_none() {
            tracing::error!(
                entry = %shown,
                "commits were lost: a client has proof that this entry committed, and this node's \
                 history lacks it; see \"Commits were lost\" in docs/runbook.md"
            );
        }
        self.unconfirmed.take_if(|shown| shown.index <= cx.node().commit());
    }
}
