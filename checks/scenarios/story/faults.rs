//! What can go wrong in a story. Each `names` is a list such as `"a1 b2"`.

use std::mem::take;
use std::time::Duration;

use diarchy::protocol::{Incarnation, Message, NodeSet, Txid};

use super::disk::Disk;
use super::world::{Host, Trap};
use super::{HOP, Story};

impl Story {
    /// The nodes lose all that they have not flushed.
    pub fn crash(&mut self, names: &str) {
        for id in self.ids(names).iter() {
            let host = self.host_mut(id);
            (host.node, host.flush, host.fetch) = (None, None, None);
            host.timers.clear();
        }
    }

    pub fn restart(&mut self, names: &str) {
        self.ids(names).iter().for_each(|id| self.boot(id));
    }

    /// The node comes back at once, with an empty data folder.
    pub fn wipe(&mut self, name: &str) {
        self.crash(name);
        let disk = Disk::new(self.founding.clone());
        let host = self.host_mut(self.id(name));
        (host.disk, host.incarnation) = (disk, Incarnation(host.incarnation.0 + 100));
        self.restart(name);
    }

    /// The node comes back at once, and finds that the last `lost` entries of its log are damaged.
    pub fn damage(&mut self, name: &str, lost: u64) {
        self.crash(name);
        let disk = &mut self.host_mut(self.id(name)).disk;
        let highest = disk.last();
        disk.cut_after(highest.index - lost);
        disk.ballot = disk.ballot.after_damage(highest, disk.last());
        self.restart(name);
    }

    /// The node comes back at once with the folder that it had in `earlier`, and can tell that it
    /// is a copy.
    pub fn put_back(&mut self, name: &str, earlier: &Self) {
        self.crash(name);
        let id = self.id(name);
        let mut disk = earlier.hosts[&id].disk.clone();
        disk.ballot.lost = Some(Txid::UNKNOWN);
        self.host_mut(id).disk = disk;
        self.restart(name);
    }

    /// Brings in the node as it is in a story that went another way. The monitor, which would
    /// rightly object, no longer watches it.
    pub fn transplant(&mut self, name: &str, other: &Self) {
        let id = self.id(name);
        self.hosts.insert(id, Host { is_judged: false, ..other.hosts[&id].clone() });
    }

    pub fn slow_flushes(&mut self, names: &str, time: Duration) {
        self.ids(names).iter().for_each(|id| self.host_mut(id).flush_time = time);
    }

    pub fn hold_flushes(&mut self, names: &str) {
        self.slow_flushes(names, Duration::MAX);
    }

    pub fn release_flushes(&mut self, names: &str) {
        self.slow_flushes(names, HOP);
    }

    /// Adds to the round trip between this node and every other.
    pub fn move_away(&mut self, name: &str, round_trip: Duration) {
        self.host_mut(self.id(name)).distance = round_trip / 2;
    }

    pub fn cut_one_way(&mut self, from: &str, to: &str) {
        let (from, to) = (self.ids(from), self.ids(to));
        self.cuts.extend(from.iter().flat_map(|from| to.iter().map(move |to| (from, to))));
    }

    pub fn cut(&mut self, these: &str, those: &str) {
        self.cut_one_way(these, those);
        self.cut_one_way(those, these);
    }

    /// Cuts the nodes off from all the others, but not from each other.
    pub fn isolate(&mut self, names: &str) {
        let everyone: NodeSet = self.hosts.keys().copied().collect();
        let others = self.names(everyone.minus(self.ids(names)));
        self.cut(names, &others);
    }

    /// Keeps back the messages that pass `test`, until [`Self::deliver_trapped`].
    pub fn trap(&mut self, from: &str, to: &str, test: fn(&Message) -> bool) {
        self.traps.push(Trap { from: self.ids(from), to: self.ids(to), test });
    }

    /// Mends every link, and removes every trap.
    pub fn heal(&mut self) {
        self.cuts.clear();
        self.traps.clear();
    }

    pub fn deliver_trapped(&mut self) {
        take(&mut self.trapped).into_iter().for_each(|letter| self.deliver(letter));
    }

    /// Delivers a second copy of every message that was ever sent.
    pub fn replay_everything(&mut self) {
        self.transcript.clone().into_iter().for_each(|letter| self.deliver(letter));
    }
}
