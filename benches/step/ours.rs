//! Three of our cores.

use std::{collections::VecDeque, hint::black_box, sync::Arc};

use bytes::Bytes;
use diarchy::protocol::{
    Durable, Effect, Envelope, Incarnation, Input, Member, Node, NodeId, Role, Roster, Settings,
    Timer,
};

pub struct Cluster {
    settings: Settings,
    nodes: Vec<Node>,
    inboxes: Vec<VecDeque<Input>>,
    effects: Vec<Effect>,
}

impl Cluster {
    /// Three nodes in three sites, of which the first is the sequencer and all are in sync.
    pub fn elected() -> Self {
        let member = |number: u8| Member {
            id: NodeId::new(number),
            name: format!("n{number}"),
            site: format!("s{number}"),
            address: format!("n{number}:7000"),
            standby: false,
            incarnation: None,
        };
        let founding = Arc::new(Roster::founding((0..3).map(member).collect(), 2, "s0".into()));
        let settings = Settings { min_sites: 2, ..Settings::default() };
        let start = |id| {
            let disk = Durable::new(founding.clone());
            Node::restart(id, Incarnation(0), disk, &settings, &mut Vec::new())
        };
        let nodes = founding.everyone().iter().map(start).collect();
        let inboxes = vec![[Input::Timer(Timer::NoSequencer)].into(); 3];
        let mut cluster = Self { settings, nodes, inboxes, effects: Vec::new() };
        cluster.settle();
        assert_eq!(cluster.nodes[0].role(), Role::Sequencer);
        assert_eq!(cluster.nodes[0].roster().in_sync.len(), 3);
        cluster
    }

    /// Each node in turn takes all that waits for it as one burst, until nothing does.
    fn settle(&mut self) {
        while self.inboxes.iter().any(|inbox| !inbox.is_empty()) {
            (0..self.nodes.len()).for_each(|at| self.burst(at));
        }
    }

    fn burst(&mut self, at: usize) {
        let node = &mut self.nodes[at];
        for input in self.inboxes[at].drain(..).chain([Input::BatchEnd]) {
            node.step(&self.settings, input, &mut self.effects);
        }
        for effect in self.effects.drain(..).map(black_box) {
            match effect {
                Effect::Send { to, message } => {
                    let mail =
                        Envelope { from: node.id(), incarnation: node.incarnation(), message };
                    for peer in to.iter() {
                        let inbox = &mut self.inboxes[usize::from(peer.number())];
                        inbox.push_back(Input::Message(mail.clone()));
                    }
                }
                Effect::Flush(_) => self.inboxes[at].push_back(Input::Flushed),
                _ => {}
            }
        }
    }

    pub fn commit(&mut self, payload: &Bytes, batch: u64) {
        let goal = self.nodes[0].log().applied() + batch;
        self.inboxes[0].extend((0..batch).map(|_| Input::Propose(payload.clone())));
        self.settle();
        assert!(self.nodes.iter().all(|node| node.log().applied() == goal));
    }
}
