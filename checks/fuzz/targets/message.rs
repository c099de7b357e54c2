//! Any bytes decode or are refused, and no run of requests from a client stops a node.
#![no_main]

#[allow(dead_code)]
#[path = "../../../src/simulation/engine/disk.rs"]
mod disk;

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use diarchy::config::{self, Spec};
use diarchy::protocol::{Incarnation, Index, Role, Roster, Time};
use diarchy::server::{self, Clock, Driver, Environment, Job, Setup, Workers};
use diarchy::service::{Request, Response};
use diarchy::wire::{Class, LinkId, Peer, codec};
use diarchy::{apps, storage};
use libfuzzer_sys::arbitrary::{self, Arbitrary};

const CLIENT: Peer = Peer::Client(LinkId { number: 1, operator: false });

static SETUP: LazyLock<Setup> = LazyLock::new(|| {
    let (folder, mut spec) = (tempfile::tempdir().unwrap(), Spec::default());
    let id = spec.add_node("a1", "a", "127.0.0.1:1").id;
    let setup = Setup::new(&config::create(&folder, &spec).unwrap(), id, Incarnation(1)).unwrap();
    Setup { storage: storage::Options::TINY, snapshot_every: 1024, ..setup }
});

#[derive(Arbitrary, Debug)]
enum Step<'a> {
    Bytes(&'a [u8]),
    /// What follows the client's own id in a command.
    Command(&'a [u8]),
    Wait(u16),
}

#[derive(Default)]
struct Jobs(VecDeque<Job>);

impl Environment for Jobs {
    fn send(&mut self, _: Peer, _: Class, message: Bytes) -> bool {
        codec::decode::<Response>(&message).expect("a client can read what it is sent");
        true
    }

    fn room(&self, _: Peer, _: Class) -> usize {
        1 << 20
    }

    fn close(&mut self, _: Peer) {}

    fn set_members(&mut self, _: &Roster) {}

    fn submit(&mut self, job: Job) {
        self.0.push_back(job);
    }
}

fn settle(driver: &mut Driver<Jobs>, workers: &mut Workers<disk::SimDisk>, now: Duration) {
    driver.begin_turn(Clock { now, epoch: Time::ZERO });
    driver.end_turn().unwrap();
    while let Some(job) = driver.environment_mut().0.pop_front() {
        driver.on_done(workers.perform(job, || false).unwrap()).unwrap();
        driver.end_turn().unwrap();
    }
    assert_eq!(driver.application_failure(), None);
}

fn decode_as_others_would(bytes: &Bytes) {
    if let Ok(envelope) = codec::decode_envelope(bytes) {
        assert_eq!(codec::decode_envelope(&codec::encode_envelope(&envelope)), Ok(envelope));
    }
    if let Ok(Response::Outputs { page, .. }) = codec::decode(bytes) {
        assert!(page.after(page.reached).up_to(9).outputs().count() <= page.outputs().count());
    }
}

libfuzzer_sys::fuzz_target!(|steps: Vec<Step>| {
    let (disk, clock) = (disk::SimDisk::new(0), Clock { now: Duration::ZERO, epoch: Time::ZERO });
    let start = || server::start(SETUP.clone(), disk.clone(), Box::new(apps::Log)).unwrap();
    let (started, mut workers) = start();
    let mut node = started.launch(Jobs::default(), clock).unwrap();
    let mut now = Duration::ZERO;
    while node.node().role() != Role::Sequencer {
        now += SETUP.settings.timeout;
        settle(&mut node, &mut workers, now);
    }
    node.on_opened(CLIENT, &[1; 8], None);
    for (attempt, step) in (0..).zip(steps) {
        match step {
            Step::Bytes(bytes) => {
                let bytes = Bytes::copy_from_slice(bytes);
                decode_as_others_would(&bytes);
                node.on_message(CLIENT, &bytes).unwrap();
            }
            Step::Command(bytes) => {
                let commands = vec![Bytes::from([&[1; 8], bytes].concat())];
                let request = codec::encode(&Request::Propose { attempt, commands });
                node.on_message(CLIENT, &request).unwrap();
            }
            Step::Wait(millis) => now += Duration::from_millis(millis.into()),
        }
        settle(&mut node, &mut workers, now);
    }
    // Nothing that got into the log or a snapshot may keep the node from starting again.
    drop((node, workers));
    start();
});
