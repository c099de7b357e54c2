//! A ZooKeeper that every node reaches whatever the partitions, and that is often late or wrong.

use super::machine::Arrival;
use super::world::{Event, World};
use crate::protocol::{Credential, Txid};

/// One run in this many has it.
const EVERY: u64 = 3;

impl World<'_> {
    /// Passes a node's new credential to its peers.
    pub fn relay_credential(&mut self, at: usize) {
        let machine = &mut self.machines[at];
        let has_zookeeper = self.plan.seed.is_multiple_of(EVERY);
        let Some(process) = machine.process.as_mut().filter(|_| has_zookeeper) else { return };
        let current = process.driver.credential();
        let before = std::mem::replace(&mut process.registered, current);
        let Some(credential) = current.filter(|_| current != before) else { return };
        let (cluster, dice) = (&self.clusters[machine.cluster], &mut machine.dice);
        let timeout = cluster.plan.timeout();
        let members: Vec<_> = cluster.machines.keys().copied().collect();
        for &peer in cluster.machines.values().filter(|&&peer| peer != at) {
            let relayed =
                |from, credential| Event::Arrive(peer, Arrival::Relayed(from, credential));
            self.agenda.after(dice.up_to(timeout / 8), relayed(machine.id, credential));
            if dice.percent(30) {
                self.agenda.after(dice.up_to(timeout * 10), relayed(machine.id, credential));
            }
            // The best claim that there can be, for any node, dead or alive.
            if dice.percent(10) {
                let txid = Txid { index: credential.txid.index + 1000, ..credential.txid };
                let round = credential.round + dice.below(3);
                let wrong = Credential { round, txid, backed: true, ..credential };
                self.agenda.after(dice.up_to(timeout / 8), relayed(dice.pick(&members), wrong));
            }
        }
    }
}
