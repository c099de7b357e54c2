//! Many sessions against the real service, while roles move and commands and answers are lost.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use diarchy::apps::Log;
use diarchy::client::{Conversation, Event, Handle, SessionState};
use diarchy::protocol::{Entry, Index, Kind, Term, Time};
use diarchy::service::{Answer, Busy, ClientId, Outputs, Request, Response, Service, Which};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::nodes::{NODES, T, announce, requests, routes, view};

const SESSIONS: usize = 8;
const MESSAGES: u64 = 100;

struct World {
    random: ChaCha8Rng,
    now: Duration,
    client: SessionState,
    service: Service,
    outputs: Outputs,
    index: Index,
    term: u64,
    refused_attempt: Option<u64>,
    commands: VecDeque<Bytes>,
    answers: VecDeque<Answer>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut world = Self {
            random: ChaCha8Rng::seed_from_u64(seed),
            now: Duration::ZERO,
            client: SessionState::new(ClientId([1; 8]), routes(), T),
            service: Service::new(Box::new(Log)),
            outputs: Outputs::default(),
            index: Index::ZERO,
            term: 0,
            refused_attempt: None,
            commands: VecDeque::new(),
            answers: VecDeque::new(),
        };
        world.elect();
        world
    }

    /// Some last commands and answers are lost with the old holders.
    fn elect(&mut self) {
        self.term += 1;
        self.commands.truncate(self.random.random_range(0..=self.commands.len()));
        self.answers.truncate(self.random.random_range(0..=self.answers.len()));
        announce(
            &mut self.client,
            self.now,
            &view((Term(self.term), Index(1)), NODES[0], NODES[1]),
        );
    }

    fn step(&mut self) {
        self.now += Duration::from_millis(5);
        for (node, request) in requests(&mut self.client, self.now) {
            let Request::Propose { attempt, commands } = request else { panic!("{request:?}") };
            if self.random.random_ratio(1, 30) {
                self.refused_attempt = Some(attempt);
                self.client.receive(
                    self.now,
                    node,
                    Response::Refused { attempt, why: Busy::Overloaded },
                );
            } else if self.refused_attempt != Some(attempt) {
                self.commands.extend(commands);
            }
        }
        match self.random.random_range(0..100) {
            0 => self.elect(),
            1 => drop(self.commands.pop_front()),
            2 => drop(self.answers.pop_front()),
            3..50 => self.commit(),
            _ => {
                let count = self.random.random_range(0..=self.answers.len());
                let answers = Response::Answers(self.answers.drain(..count).collect());
                self.client.receive(self.now, NODES[1], answers);
            }
        }
    }

    fn commit(&mut self) {
        for command in self.commands.drain(..self.random.random_range(0..=self.commands.len())) {
            self.index += 1;
            let entry =
                Entry { term: Term(self.term), time: Time::ZERO, kind: Kind::Command(command) };
            let answer = self.service.apply(self.index, &entry, &mut self.outputs).unwrap();
            self.answers.extend(answer.map(|(_, answer)| answer));
        }
    }
}

fn message(session: Handle, number: u64) -> Bytes {
    format!("{session:?} {number}").into()
}

fn run(seed: u64) {
    let mut world = World::new(seed);
    for _ in 0..SESSIONS {
        world.client.open(Which::New, 1000 * T).unwrap();
    }
    // For each open session, how many messages it has sent, and how many are answered.
    let mut counts = BTreeMap::<Handle, (u64, u64)>::new();
    let mut told = BTreeMap::new();
    while told.len() < SESSIONS * MESSAGES as usize {
        assert!(world.now < 2000 * T, "seed {seed} is stuck");
        world.step();
        while let Some(event) = world.client.next_event() {
            match event {
                Event::Opened(session, _) => assert_eq!(counts.insert(session, (0, 0)), None),
                Event::Committed { session, number, reply: Some(reply) } => {
                    let (_, answered) = counts.get_mut(&session).unwrap();
                    *answered += 1;
                    assert_eq!(number, *answered, "seed {seed}");
                    told.insert(reply.index, message(session, number));
                }
                other => panic!("seed {seed}: {other:?}"),
            }
        }
        for (&session, (sent, _)) in &mut counts {
            if *sent < MESSAGES && world.random.random_ratio(1, 4) {
                *sent = world.client.submit(session, &message(session, *sent + 1)).unwrap();
            }
        }
    }
    let page = world.outputs.take(world.index);
    let applied: BTreeMap<_, _> = page.outputs().map(|it| (it.position.index, it.bytes)).collect();
    assert_eq!(applied, told, "seed {seed}");
}

#[test]
fn each_message_is_applied_once_where_its_reply_says() {
    (0..200).for_each(run);
}
