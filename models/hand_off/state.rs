//! The two stages and the links between them, and what can happen there.

use std::time::Duration;

use bytes::Bytes;
use itertools::iproduct;

use super::UPSTREAM;
use crate::client::{Conversation, Feeder, Routes, Source};
use crate::protocol::{Index, NodeId, Term, Time};
use crate::service::{
    Command, Consumers, Intake, Internal, Operation, Outputs, Page, Position, Request, Response,
    TailEnd, View,
};

/// The upstream's outputs, each with its entry. A stage may stop between two of one entry.
pub const OUTPUTS: [(Index, &str); 3] = [(Index(1), "x"), (Index(1), "y"), (Index(2), "z")];
const LAST_ENTRY: Index = Index(2);
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct State {
    /// The upstream's last committed entry.
    pub produced: Index,
    /// The nodes before it are dead.
    pub processor: usize,
    pub consumers: Consumers,
    /// The outputs up to this entry are gone.
    pub dropped: Index,
    /// By downstream node, and then by upstream node.
    pub links: [[Link; 2]; 2],
    may_break_link: bool,
    feeders: [Feeder; 2],
    /// The downstream's. Its nodes take turns as the sequencer.
    pub term: Term,
    pub uncommitted: Vec<Bytes>,
    pub intake: Intake,
    /// What the downstream's application has been given.
    pub taken: Vec<Bytes>,
    pub has_dropped: bool,
}

/// Requests arrive at once, and one response at a time is on its way.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Link {
    stream: Option<Stream>,
    /// With its stream's number.
    pub in_flight: Option<(u64, Result<Page, TailEnd>)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Stream {
    number: u64,
    after: Position,
    has_begun: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Produce,
    Deliver {
        down: usize,
        up: usize,
    },
    Append,
    Commit,
    KillProcessor,
    BreakLink,
    /// The new sequencer holds this many of the uncommitted entries.
    FailOver(usize),
}

fn id(up: usize) -> NodeId {
    NodeId::new(up as u8)
}

/// The stage's command in an entry, and its payload.
pub fn read(entry: &[u8]) -> (Internal<'_>, &[u8]) {
    match Command::decode(entry) {
        Some(Command { operation: Operation::Internal(command), payload, .. }) => {
            (command, payload)
        }
        _ => unreachable!("only the feeder proposes"),
    }
}

impl State {
    pub fn new() -> Self {
        let routes = Routes::new(members());
        let source = Source {
            routes,
            timeout: TIMEOUT,
            after: Position::START,
            stage: "s".into(),
            tokens: vec![[0; 16]],
        };
        let mut state = Self {
            produced: Index::ZERO,
            processor: 0,
            consumers: Consumers::default(),
            dropped: Index::ZERO,
            links: Default::default(),
            may_break_link: true,
            feeders: [source.clone(), source].map(Feeder::new),
            term: Term(1),
            uncommitted: Vec::new(),
            intake: Intake::default(),
            taken: Vec::new(),
            has_dropped: false,
        };
        iproduct!(0..2, 0..2).for_each(|(down, up)| state.tell_view(down, up));
        state.settle();
        state
    }

    pub fn sequencer(&self) -> usize {
        (self.term.0 as usize - 1) % 2
    }

    /// T passes with each output taken, so that each can be noted upstream.
    fn now(&self) -> Duration {
        TIMEOUT * self.taken.len() as u32
    }

    pub fn is_all_noted(&self) -> bool {
        self.consumers.stages().values().copied().eq(self.intake.consumed())
    }

    pub fn progress(&self) -> impl Iterator<Item = Action> {
        let busy =
            iproduct!(0..2, 0..2).filter(|&(down, up)| self.links[down][up].in_flight.is_some());
        let own = [
            (self.produced < LAST_ENTRY, Action::Produce),
            (self.feeders[self.sequencer()].has_command(), Action::Append),
            (!self.uncommitted.is_empty(), Action::Commit),
        ];
        enabled(own).chain(busy.map(|(down, up)| Action::Deliver { down, up }))
    }

    pub fn faults(&self, last_term: Term) -> impl Iterator<Item = Action> {
        let cuts = (0..=self.uncommitted.len()).filter(move |_| self.term < last_term);
        let own = [
            (self.processor == 0, Action::KillProcessor),
            (self.may_break_link, Action::BreakLink),
        ];
        enabled(own).chain(cuts.map(Action::FailOver))
    }

    pub fn take(&mut self, action: Action, is_unguarded: bool) {
        let (now, sequencer) = (self.now(), self.sequencer());
        match action {
            Action::Produce => self.produced += 1,
            Action::Deliver { down, up } => {
                let response = match self.links[down][up].in_flight.take().expect("it is enabled") {
                    (stream, Ok(page)) => Response::Outputs { stream, page, at_end: true },
                    (stream, Err(why)) => Response::TailEnded { stream, why },
                };
                self.feeders[down].receive(now, id(up), response);
            }
            Action::Append => {
                self.uncommitted.extend(self.feeders[sequencer].next_command(now, true))
            }
            Action::Commit => {
                let entry = self.uncommitted.remove(0);
                let (command, payload) = read(&entry);
                let is_output = matches!(command, Internal::Take { .. });
                if self.intake.apply(command) || (is_unguarded && is_output) {
                    self.taken.push(entry.slice_ref(payload));
                } else {
                    self.has_dropped |= is_output;
                }
            }
            Action::KillProcessor => {
                self.processor = 1;
                for down in 0..2 {
                    self.reset(down, 0);
                    self.tell_view(down, 1);
                }
            }
            Action::BreakLink => {
                self.may_break_link = false;
                self.reset(sequencer, self.processor);
                self.tell_view(sequencer, self.processor);
            }
            Action::FailOver(kept) => {
                self.term += 1;
                self.uncommitted.truncate(kept);
            }
        }
        self.settle();
    }

    fn reset(&mut self, down: usize, up: usize) {
        self.links[down][up] = Link::default();
        self.feeders[down].link_reset(id(up));
    }

    fn tell_view(&mut self, down: usize, up: usize) {
        let (now, holder, term) = (self.now(), Some(id(self.processor)), self.processor as u64 + 1);
        let view = View {
            term: Term(term),
            roster: Index(term),
            sequencer: holder,
            processor: holder,
            current: true,
            members: members(),
            voters: <_>::default(),
            born: Some(Time(1)),
        };
        self.feeders[down].receive(now, id(up), Response::View(view));
    }

    /// Ends each node's turn, and lets the upstream answer.
    fn settle(&mut self) {
        for down in 0..2 {
            let (now, term) = (self.now(), (down == self.sequencer()).then_some(self.term));
            self.feeders[down].observe(now, term, &self.intake);
            while let Some((up, request)) = self.feeders[down].next_request(now, &|_| true) {
                self.on_request(down, up.number().into(), request);
            }
        }
        if !self.consumers.stages().is_empty() {
            self.dropped = self.consumers.keep_after().min(self.produced);
        }
        iproduct!(0..2, 0..2).for_each(|(down, up)| self.send_page(down, up));
    }

    fn on_request(&mut self, down: usize, up: usize, request: Request) {
        match request {
            Request::Tail { stream: number, after, .. } => {
                let after = after.expect("a stage names its position");
                self.links[down][up].stream = Some(Stream { number, after, has_begun: false });
            }
            Request::EndTail => self.links[down][up].stream = None,
            Request::Progress { stage, through, .. } => {
                self.consumers.apply(Internal::Consumed { stage: &stage, through });
            }
            // Credit never runs out here, and a status is only for placement.
            _ => {}
        }
    }

    /// One output a page, so that a stream can end between any two.
    fn send_page(&mut self, down: usize, up: usize) {
        let Link { stream: open, in_flight: in_flight @ None } = &mut self.links[down][up] else {
            return;
        };
        let Some(stream) = open else { return };
        if stream.after.whole_through() < self.dropped {
            *in_flight = Some((stream.number, Err(TailEnd::Gone { through: self.dropped })));
            *open = None;
            return;
        }
        let page = outputs_through(self.produced).after(stream.after).up_to(1);
        if !std::mem::replace(&mut stream.has_begun, true) || !page.records.is_empty() {
            stream.after = page.reached;
            *in_flight = Some((stream.number, Ok(page)));
        }
    }
}

fn enabled<const N: usize>(actions: [(bool, Action); N]) -> impl Iterator<Item = Action> {
    actions.into_iter().filter_map(|(is_enabled, action)| is_enabled.then_some(action))
}

fn members() -> Vec<(NodeId, String, String)> {
    (0..).zip(UPSTREAM).map(|(up, name)| (id(up), name.into(), String::new())).collect()
}

fn outputs_through(last: Index) -> Page {
    let mut outputs = Outputs::default();
    for entry in Index(1).through(last) {
        outputs.begin(entry);
        OUTPUTS
            .iter()
            .filter(|(index, _)| *index == entry)
            .for_each(|(_, text)| outputs.push(text));
    }
    outputs.take(last)
}
