//! Records runs of real cores, on a network that loses nothing.

use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use diarchy::models::{Happening, Moment, Recording};
use diarchy::protocol::{
    Durable, Effect, Envelope, Incarnation, Input, Member, Message, Node, NodeId, Roster, Settings,
    Timer,
};

pub struct Run {
    pub recording: Recording,
    nodes: Vec<Option<Node>>,
}

impl Run {
    /// Each node is (name, site). The first is elected.
    pub fn elect<const N: usize>(nodes: [(&str, &str); N]) -> Self {
        let member = |(number, (name, site)): (u8, (&str, &str))| Member {
            id: NodeId::new(number),
            name: name.into(),
            site: site.into(),
            address: String::new(),
            standby: false,
            incarnation: None,
        };
        let founding =
            Roster::founding((0..).zip(nodes).map(member).collect(), 2, nodes[0].1.into());
        let (disk, settings) = (Durable::new(Arc::new(founding.clone())), Settings::default());
        let settings = Settings { min_sites: 2, ..settings };
        let recording = Recording {
            title: "a run".into(),
            notes: Vec::new(),
            failure: None,
            founding,
            settings: settings.clone(),
            moments: Vec::new(),
        };
        let mut run = Self { recording, nodes: Vec::new() };
        for number in 0..N as u8 {
            let (id, incarnation) = (NodeId::new(number), Incarnation(1));
            let node = Node::restart(id, incarnation, disk.clone(), &settings, &mut Vec::new());
            run.nodes.push(Some(node));
            run.note(
                id,
                Happening::Start(incarnation, disk.clone().into(), settings.clone().into()),
            );
        }
        run.give(0, Input::Timer(Timer::NoSequencer));
        run
    }

    /// Gives the input, and lets all that follows from it happen.
    pub fn give(&mut self, number: u8, input: Input) {
        let mut waiting = VecDeque::from([(NodeId::new(number), input)]);
        while let Some((from, input)) = waiting.pop_front() {
            let mut effects = Vec::new();
            for input in [input, Input::BatchEnd] {
                let Some(node) = &mut self.nodes[usize::from(from.number())] else { break };
                node.step(&self.recording.settings, input.clone(), &mut effects);
                self.note(from, Happening::Input(input));
            }
            for effect in effects {
                match effect {
                    Effect::Send { to, message } => {
                        let mail = Envelope { from, incarnation: Incarnation(1), message };
                        waiting.extend(to.iter().map(|to| (to, Input::Message(mail.clone()))));
                    }
                    Effect::Flush(_) => waiting.push_back((from, Input::Flushed)),
                    _ => {}
                }
            }
        }
    }

    /// A message that its sender's core did not send.
    pub fn send(&mut self, from: u8, to: u8, message: Message) {
        let mail = Envelope { from: NodeId::new(from), incarnation: Incarnation(1), message };
        self.give(to, Input::Message(mail));
    }

    pub fn kill(&mut self, number: u8) {
        self.nodes[usize::from(number)] = None;
        self.note(NodeId::new(number), Happening::Stop);
    }

    /// It starts again, and its disk has forgotten everything.
    pub fn restart_empty(&mut self, number: u8) {
        let (disk, settings) =
            (Durable::new(self.recording.founding.clone().into()), self.recording.settings.clone());
        self.note(
            NodeId::new(number),
            Happening::Start(Incarnation(1), disk.into(), settings.into()),
        );
    }

    pub fn steps(&self) -> usize {
        self.recording.moments.len()
    }

    pub fn save(&self, folder: &Path) -> PathBuf {
        let path = folder.join("run.json");
        self.recording.write(File::create(&path).unwrap()).unwrap();
        path
    }

    /// A step takes a millisecond.
    fn note(&mut self, node: NodeId, what: Happening) {
        self.recording.moments.push(Moment { micros: 1000 * self.steps() as u64, node, what });
    }
}
