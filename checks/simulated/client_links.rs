//! One node on a simulated disk, whose client's links open and close in a chosen order.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use diarchy::protocol::{Role, Roster, Settings, Time};
use diarchy::server::{self, Clock, Driver, Environment, Job, Workers};
use diarchy::service::{ClientId, Command, Operation, Request, Response, Which};
use diarchy::simulation::{ClusterPlan, SimDisk, Workload};
use diarchy::wire::{Class, LinkId, Peer, codec};

#[derive(Default)]
struct Port {
    jobs: VecDeque<Job>,
    answered: Vec<Peer>,
}

impl Environment for Port {
    fn send(&mut self, peer: Peer, _: Class, message: Bytes) -> bool {
        if let Ok(Response::Answers(_)) = codec::decode(&message) {
            self.answered.push(peer);
        }
        true
    }

    fn room(&self, _: Peer, _: Class) -> usize {
        1 << 20
    }

    fn close(&mut self, _: Peer) {}

    fn set_members(&mut self, _: &Roster) {}

    fn submit(&mut self, job: Job) {
        self.jobs.push_back(job);
    }
}

fn settle(node: &mut Driver<Port>, workers: &mut Workers<SimDisk>, clock: Clock) {
    node.begin_turn(clock);
    node.end_turn().unwrap();
    while let Some(job) = node.environment_mut().jobs.pop_front() {
        node.on_done(workers.perform(job, || false).unwrap()).unwrap();
        node.end_turn().unwrap();
    }
}

#[test]
fn a_call_that_was_given_up_and_comes_late_does_not_take_the_answers_away_for_good() {
    let settings = Settings { min_sites: 1, ..Settings::default() };
    let setup = ClusterPlan::new(&[1], 0, settings, &Workload::default()).setup;
    let (started, mut workers) =
        server::start(setup, SimDisk::new(0), Box::new(diarchy::apps::Log)).unwrap();
    let mut clock = Clock { now: Duration::ZERO, epoch: Time::ZERO };
    let mut node = started.launch(Port::default(), clock).unwrap();
    for _ in 0..3 {
        clock.now += Settings::default().timeout;
        settle(&mut node, &mut workers, clock);
    }
    assert_eq!(node.node().role(), Role::Sequencer);

    let client = ClientId([1; 8]);
    let [live, late] = [1, 2].map(|number| Peer::Client(LinkId { number, operator: false }));
    node.on_opened(live, &client.0, None);
    node.on_opened(late, &client.0, None);
    node.on_closed(late);

    let operation = Operation::Open { tag: 1, which: Which::New, expiry: Duration::from_secs(60) };
    let commands = vec![Command { client, operation, payload: &[] }.encode()];
    node.on_message(live, &codec::encode(&Request::Propose { attempt: 0, commands })).unwrap();
    settle(&mut node, &mut workers, clock);
    assert_eq!(node.environment_mut().answered, [live]);
}
