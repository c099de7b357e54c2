//! What a story can ask. Sets of nodes and lists of commands come as words: `"a1 b2"`.

use std::time::Duration;

use diarchy::protocol::{
    Entry, Event, Fault, Kind, Message, Node, NodeId, NodeSet, Role, Roster, RosterReason, Term,
};

use super::Story;

fn commands(entries: &[Entry]) -> String {
    let words = entries.iter().filter_map(|entry| match &entry.kind {
        Kind::Command(word) => Some(str::from_utf8(word).unwrap()),
        Kind::Roster(_) => None,
    });
    words.collect::<Vec<_>>().join(" ")
}

impl Story {
    pub fn id(&self, name: &str) -> NodeId {
        *self.hosts.iter().rfind(|(_, host)| host.name == name).expect("no such node").0
    }

    pub fn ids(&self, names: &str) -> NodeSet {
        names.split_whitespace().map(|name| self.id(name)).collect()
    }

    pub fn names(&self, nodes: NodeSet) -> String {
        let name = |id| self.hosts.get(&id).map_or("?", |host| host.name.as_str());
        nodes.iter().map(name).collect::<Vec<_>>().join(" ")
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.hosts[&self.id(name)].node.is_some()
    }

    pub fn node(&self, name: &str) -> &Node {
        self.hosts[&self.id(name)].node.as_ref().expect("the node is down")
    }

    /// The running sequencer of the latest term.
    fn leader(&self) -> Option<&Node> {
        let running = self.hosts.values().filter_map(|host| host.node.as_ref());
        running.filter(|node| node.role() == Role::Sequencer).max_by_key(|node| node.term())
    }

    pub fn has_sequencer(&self) -> bool {
        self.leader().is_some()
    }

    /// Whether there is a sequencer, and it has committed an entry of its own term.
    pub fn is_led(&self) -> bool {
        let commit = |node: &Node| node.log().txid(node.commit()).unwrap();
        self.leader().is_some_and(|node| commit(node).term == node.term())
    }

    #[track_caller]
    pub fn sequencer(&self) -> &str {
        &self.hosts[&self.leader().expect("there is no sequencer").id()].name
    }

    /// The sequencer's term, and likewise for the questions about its roster.
    #[track_caller]
    pub fn term(&self) -> Term {
        self.leader().expect("there is no sequencer").term()
    }

    #[track_caller]
    pub fn roster(&self) -> &Roster {
        self.leader().expect("there is no sequencer").roster()
    }

    #[track_caller]
    pub fn processor(&self) -> &str {
        &self.hosts[&self.roster().processor].name
    }

    #[track_caller]
    pub fn in_sync(&self) -> String {
        self.names(self.roster().in_sync)
    }

    #[track_caller]
    pub fn voters(&self) -> String {
        self.names(self.roster().voters)
    }

    /// Why the sequencer appended each of its rosters.
    pub fn reasons(&self) -> Vec<RosterReason> {
        let reason = |event: &Event| match event {
            Event::Roster { why, .. } => Some(*why),
            _ => None,
        };
        self.events(self.sequencer()).iter().filter_map(reason).collect()
    }

    /// The commands that any node has applied.
    pub fn committed(&self) -> String {
        commands(&self.invariants.history)
    }

    pub fn applied(&self, name: &str) -> String {
        commands(&self.invariants.history[..self.hosts[&self.id(name)].applied.0 as usize])
    }

    /// Whether every running node has applied exactly these commands.
    pub fn all_applied(&self, words: &str) -> bool {
        let mut running = self.hosts.values().filter(|host| host.node.is_some());
        running.all(|host| self.applied(&host.name) == words)
    }

    /// All that the node has reported, through any restarts.
    pub fn events(&self, name: &str) -> &[Event] {
        &self.hosts[&self.id(name)].events
    }

    pub fn faults(&self, name: &str) -> Vec<Fault> {
        let fault = |event: &Event| match event {
            Event::Fault(fault) => Some(*fault),
            _ => None,
        };
        self.events(name).iter().filter_map(fault).collect()
    }

    /// To whom the node has sent each message that passes `test`, from `since` on.
    pub fn sent(&self, name: &str, since: Duration, test: fn(&Message) -> bool) -> Vec<String> {
        let from = self.id(name);
        let recent = self.transcript.iter().filter(|it| it.at >= since && it.envelope.from == from);
        recent.filter(|it| test(&it.envelope.message)).map(|it| self.names(it.to)).collect()
    }
}
