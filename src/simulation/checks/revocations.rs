//! `revoked-stays-out`: nothing that a client sends after its revocation in the log takes effect,
//! and it is sent no later output.
//!
//! It goes by who really holds each connection, not by what the nodes wrote in the log.

use std::collections::BTreeMap;

use crate::protocol::Index;
use crate::service::access::AccessChange;
use crate::service::{Answer, ClientId, Command, Internal, Operation, Response};
use crate::simulation::Failure;
use crate::wire::{PublicKey, codec};

#[derive(Default)]
pub struct Revocations {
    holders: BTreeMap<ClientId, PublicKey>,
    granted: BTreeMap<String, PublicKey>,
    revoked_at: BTreeMap<PublicKey, Index>,
}

impl Revocations {
    pub fn introduce(&mut self, client: ClientId, key: PublicKey) {
        self.holders.insert(client, key);
    }

    pub fn count(&self) -> u64 {
        self.revoked_at.len() as u64
    }

    fn revoked_at(&self, client: ClientId) -> Option<Index> {
        self.revoked_at.get(self.holders.get(&client)?).copied()
    }

    /// Takes a committed command, and its answer. Says whether a revoked client had sent it.
    pub fn committed(
        &mut self,
        index: Index,
        command: &Command,
        answer: Option<&Answer>,
    ) -> Result<bool, Failure> {
        if command.operation == Operation::Internal(Internal::Access) {
            match codec::decode(command.payload).expect("a node has encoded it") {
                AccessChange::Grant(it) => {
                    self.granted.insert(it.name.to_string(), PublicKey(it.key));
                }
                AccessChange::Revoke(name) => {
                    self.granted.get(&name).map(|&key| self.revoked_at.entry(key).or_insert(index));
                }
            }
        }
        match (self.revoked_at(command.client), answer) {
            (Some(revoked), Some(answer)) if !matches!(answer, Answer::Marked { .. }) => {
                Err(broken(format!(
                    "entry {index} takes effect, though its client was revoked at {revoked}"
                )))
            }
            (revoked, _) => Ok(revoked.is_some()),
        }
    }

    pub fn received(&self, client: ClientId, response: &Response) -> Result<(), Failure> {
        let (Some(revoked), Response::Outputs { page, .. }) = (self.revoked_at(client), response)
        else {
            return Ok(());
        };
        page.outputs().map(|it| it.position).find(|it| it.index > revoked).map_or(Ok(()), |late| {
            Err(broken(format!("a client that was revoked at {revoked} is sent the output {late}")))
        })
    }
}

fn broken(sentence: String) -> Failure {
    Failure::new("revoked-stays-out", sentence)
}
