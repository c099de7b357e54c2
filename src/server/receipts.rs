//! What the processor has seen committed and acknowledged, given to clients to keep.
//!
//! A client shows its latest to each node that it reaches, so the evidence outlives the nodes that
//! had it. Only a holder of the node key can make one.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Driver, Error, World};
use crate::protocol::{Incarnation, Index, Term, Txid};
use crate::service::Response;
use crate::wire::{Key, LinkId, Peer, codec, sha256};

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

    pub(super) fn lost(&self) -> Option<Txid> {
        self.lost
    }

    fn seal(&self, body: &[u8]) -> Option<Seal> {
        sha256(&[&self.secret?, body]).first_chunk().copied()
    }

    /// Digests are compared, so the time taken says nothing of the right seal.
    fn open(&self, sealed: &[u8]) -> Option<Receipt> {
        let (seal, body): (&Seal, _) = sealed.split_first_chunk()?;
        (sha256(&[&self.seal(body)?]) == sha256(&[seal])).then(|| codec::decode(body).ok())?
    }
}

impl<W: World> Driver<W> {
    pub(super) fn on_receipt(&mut self, link: LinkId, sealed: &[u8]) -> Result<(), Error> {
        self.receipts.keepers.insert(link);
        let Some(Receipt { committed, recollections }) = self.receipts.open(sealed) else {
            return Ok(());
        };
        self.receipts.unconfirmed = self.receipts.unconfirmed.max(Some(committed));
        match recollections.into_iter().find(|&(of, ..)| of == self.node.incarnation()) {
            Some((_, term, acked)) => self.on_reminder(term, acked),
            None => Ok(()),
        }
    }

    pub(super) fn receipts_deadline(&self) -> Option<Duration> {
        let has_news =
            self.node.is_processor() && self.node.log().applied() > self.receipts.covered;
        (has_news && !self.receipts.keepers.is_empty()).then_some(self.receipts.next_at)
    }

    pub(super) fn keep_receipts(&mut self) {
        self.confirm_receipt();
        if self.receipts_deadline().is_none_or(|due| self.clock.now < due) {
            return;
        }
        let (node, committed) = (&self.node, self.node.log().checkpoint().last);
        (self.receipts.covered, self.receipts.next_at) =
            (committed.index, self.clock.now + ISSUE_EVERY);
        let recollections = node.roster().members.iter().filter_map(|member| {
            let (term, acked) = node.recollection_of(member.id)?;
            Some((member.incarnation?, term, acked))
        });
        let body = codec::encode(&Receipt { committed, recollections: recollections.collect() });
        let Some(seal) = self.receipts.seal(&body) else { return };
        let sealed = Bytes::from([&seal[..], &body].concat());
        let response = codec::encode(&Response::Receipt(sealed));
        for &link in &self.receipts.keepers {
            // A client whose link is full keeps an older one.
            self.world.send(Peer::Client(link), response.clone());
        }
    }

    fn confirm_receipt(&mut self) {
        let Some(shown) = self.receipts.unconfirmed else { return };
        if self.node.contradicts(shown) && self.receipts.lost.replace(shown).is_none() {
            tracing::error!(
                entry = %shown,
                "commits were lost: a client has proof that this entry committed, and this node's \
                 history lacks it; see \"Commits were lost\" in docs/runbook.md"
            );
        }
        self.receipts.unconfirmed.take_if(|shown| shown.index <= self.node.commit());
    }
}
